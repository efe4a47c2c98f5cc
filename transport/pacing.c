#include "transport/pacing.h"

#include "base/os.h"
#include "transport/engine.h"
#include "transport/linger.h"

/* After this long, an operation does not belong to the one before it. After the shorter time, it
 * does not if a peer's batch has come in between, which it probably answers. */
#define BURST_GAP (100 * ISO_US)
#define ANSWER_GAP (2 * ISO_US)

/* How many operations of one burst may leave at once as flags. A program that has let a batch wait
 * for the tick gets more, and its first few need not look like flags. It stays under suspicion for
 * about as many bursts as cost one such wait. */
#define URGENT 4
#define URGENT_IF_SPINNING 16
#define LEADING_IF_SPINNING 4
#define SPINNING_BURSTS 32

/* A busy lane's batches fill more slowly the more there are. */
#define SHORTEST_HOLD (2 * ISO_MS)
#define HOLD_PER_BATCH (50 * ISO_US)
#define LONGEST_HOLD (15 * ISO_MS)

static ISO_THREAD_LOCAL struct {
    bool has_issued;     /* an operation, since it last waited */
    bool last_was_quiet; /* the first wait after its last operation */
} thread;

static void set_urgent(struct iso_burst *burst, unsigned count)
{
    __atomic_store_n(&burst->urgent_left, count, __ATOMIC_RELAXED);
}

bool iso_pacing_begin(struct iso_lane *lane)
{
    struct iso_burst *burst = &lane->burst;
    const struct iso_engine *engine = lane->lanes->engine;
    if (!thread.has_issued) {
        burst->spinning -= burst->spinning > 0;
    } else {
        uint64_t gap = iso_engine_now(engine) - burst->last_shipped;
        if (gap < (iso_engine_arrivals(engine) == burst->arrivals ? BURST_GAP : ANSWER_GAP))
            return false;
        thread.last_was_quiet = false; /* no wait at all followed the last burst */
    }
    iso_linger_begin_turn(engine);
    set_urgent(burst, burst->spinning ? URGENT_IF_SPINNING : URGENT);
    burst->leading_left = burst->spinning ? LEADING_IF_SPINNING : 0;
    return true;
}

bool iso_pacing_is_urgent(struct iso_lane *lane, bool is_signal)
{
    struct iso_burst *burst = &lane->burst;
    if (burst->urgent_left == 0 || !(is_signal || burst->follows_fence || burst->leading_left))
        return false;
    set_urgent(burst, burst->urgent_left - 1);
    burst->leading_left -= burst->leading_left > 0;
    return true;
}

void iso_pacing_note_shipment(struct iso_lane *lane)
{
    lane->burst.last_shipped = iso_engine_now(lane->lanes->engine);
    lane->burst.arrivals = iso_engine_arrivals(lane->lanes->engine);
}

void iso_pacing_end(struct iso_lane *lane)
{
    thread.has_issued = true;
    lane->burst.follows_fence = false;
    lane->fast_paths = lane->channel_count;
}

void iso_pacing_note_fence(struct iso_lane *lane)
{
    if (__atomic_load_n(&lane->burst.urgent_left, __ATOMIC_RELAXED) == 0)
        return;
    iso_biased_lock(&lane->lock);
    lane->burst.follows_fence = true;
    lane->fast_paths = 0;
    iso_biased_unlock(&lane->lock);
}

void iso_pacing_note_wait(bool is_quiet)
{
    if (thread.has_issued || is_quiet)
        thread.last_was_quiet = is_quiet;
    thread.has_issued = false;
    if (!is_quiet)
        iso_linger_note_wait();
}

bool iso_pacing_expects_quiet(void)
{
    return thread.last_was_quiet;
}

/* Needs the engine's lock, so it cannot wait for the lane's. */
static void ship_or_mark_due(struct iso_lane *lane, bool was_left_waiting)
{
    if (!iso_biased_try_borrow(&lane->lock)) {
        __atomic_store_n(&lane->is_due, true, __ATOMIC_RELAXED);
        return;
    }
    iso_lane_ship_all(lane);
    if (was_left_waiting)
        lane->burst.spinning = SPINNING_BURSTS;
    lane->burst.last_shipped = was_left_waiting ? 0 : iso_engine_now(lane->lanes->engine);
    iso_biased_give_back(&lane->lock);
}

void iso_pacing_flush(struct iso_lanes *lanes, bool if_idle)
{
    if (__atomic_load_n(&lanes->holding_count, __ATOMIC_RELAXED) == 0)
        return;
    iso_engine_lock(lanes->engine);
    for (struct iso_lane *lane = LIST_FIRST(&lanes->holding), *next; lane; lane = next) {
        next = LIST_NEXT(lane, entry);
        if (!iso_biased_is_used_here(&lane->lock) ||
            (if_idle && iso_biased_was_used(&lane->lock, ISO_USE_SINCE_TEST)))
            continue;
        ship_or_mark_due(lane, false);
        if (if_idle)
            iso_pacing_note_wait(false);
    }
    iso_engine_transmit(lanes->engine);
    iso_engine_unlock(lanes->engine);
}

bool iso_pacing_ship_every_lane(struct iso_lanes *lanes)
{
    for (struct iso_lane *lane = LIST_FIRST(&lanes->holding), *next; lane; lane = next) {
        next = LIST_NEXT(lane, entry);
        ship_or_mark_due(lane, false);
    }
    return LIST_EMPTY(&lanes->holding);
}

bool iso_pacing_tick(void *owner, uint64_t now)
{
    struct iso_lanes *lanes = owner;
    for (struct iso_lane *lane = LIST_FIRST(&lanes->holding), *next; lane; lane = next) {
        next = LIST_NEXT(lane, entry);
        if (!lane->held_since)
            lane->held_since = now;
        uint64_t hold = iso_min(SHORTEST_HOLD + lane->open_count * HOLD_PER_BATCH, LONGEST_HOLD);
        bool is_idle = !iso_biased_was_used(&lane->lock, ISO_USE_SINCE_TICK);
        if (is_idle || now - lane->held_since >= hold ||
            __atomic_load_n(&lane->is_due, __ATOMIC_RELAXED))
            ship_or_mark_due(lane, is_idle);
    }
    return !LIST_EMPTY(&lanes->holding);
}
