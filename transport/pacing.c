#include "transport/pacing.h"

#include "transport/tuning.h"

static ISO_THREAD_LOCAL struct {
    bool has_issued;     /* an operation, since it last waited */
    bool last_was_quiet; /* the first wait after its last operation */
} thread;

static uint64_t arrivals_at(const struct iso_engine *engine)
{
    return __atomic_load_n(&engine->streams.arrivals, __ATOMIC_RELAXED);
}

bool iso_sender_begins_burst(struct iso_sender *sender)
{
    const struct iso_engine *engine = sender->pacing->engine;
    if (sender->open_count > 0)
        return false;
    if (thread.has_issued) {
        uint64_t gap = arrivals_at(engine) == sender->arrivals ? ISO_BURST_GAP : ISO_ANSWER_GAP;
        if (engine->now() - sender->last_shipped < gap)
            return false;
        thread.last_was_quiet = false; /* no wait at all followed the last burst */
    }
    __atomic_store_n(&sender->flags_left, ISO_FLAGS_PER_BURST, __ATOMIC_RELAXED);
    return true;
}

bool iso_sender_takes_flag(struct iso_sender *sender)
{
    if (sender->flags_left == 0)
        return false;
    __atomic_store_n(&sender->flags_left, sender->flags_left - 1, __ATOMIC_RELAXED);
    return true;
}

void iso_sender_note_shipment(struct iso_sender *sender)
{
    sender->last_shipped = sender->pacing->engine->now();
    sender->arrivals = arrivals_at(sender->pacing->engine);
}

void iso_sender_count_open(struct iso_sender *sender, bool opens)
{
    struct iso_pacing *pacing = sender->pacing;
    unsigned change = opens ? 1 : -1U;
    sender->open_count += change;
    if (sender->open_count != opens)
        return;
    if (opens)
        LIST_INSERT_HEAD(&pacing->holding, sender, entry);
    else
        LIST_REMOVE(sender, entry);
    sender->held_since = 0;
    __atomic_store_n(&sender->is_due, false, __ATOMIC_RELAXED);
    __atomic_store_n(&pacing->holding_count, pacing->holding_count + change, __ATOMIC_RELAXED);
}

void iso_sender_transmit(struct iso_sender *sender)
{
    if (iso_sender_is_due(sender))
        sender->ship_all(sender, ISO_LEFT_TIMER);
    iso_engine_transmit(sender->pacing->engine);
    if (sender->open_count > 0)
        iso_engine_request_tick(sender->pacing->engine);
}

void iso_pacing_note_operation(void)
{
    thread.has_issued = true;
}

void iso_pacing_note_wait(bool is_quiet)
{
    if (thread.has_issued || is_quiet)
        thread.last_was_quiet = is_quiet;
    thread.has_issued = false;
}

bool iso_pacing_expects_quiet(void)
{
    return thread.last_was_quiet;
}

/* It has the engine's lock, so it cannot wait for the sender's. */
static void ship_or_mark_due(struct iso_sender *sender, enum iso_counter reason, bool was_idle)
{
    if (!iso_biased_try_borrow(sender->lock)) {
        __atomic_store_n(&sender->is_due, true, __ATOMIC_RELAXED);
        return;
    }
    sender->ship_all(sender, reason);
    sender->last_shipped = was_idle ? 0 : sender->pacing->engine->now();
    iso_biased_give_back(sender->lock);
}

void iso_pacing_flush(struct iso_pacing *pacing, bool if_idle)
{
    if (!if_idle)
        iso_pacing_note_wait(false);
    if (__atomic_load_n(&pacing->holding_count, __ATOMIC_RELAXED) == 0)
        return;
    iso_engine_lock(pacing->engine);
    for (struct iso_sender *sender = LIST_FIRST(&pacing->holding), *next; sender; sender = next) {
        next = LIST_NEXT(sender, entry);
        if (iso_biased_is_used_here(sender->lock) &&
            !(if_idle && iso_biased_was_used(sender->lock, ISO_USE_SINCE_TEST))) {
            ship_or_mark_due(sender, ISO_LEFT_WAIT, false);
            iso_pacing_note_wait(false);
        }
    }
    iso_engine_transmit(pacing->engine);
    iso_engine_unlock(pacing->engine);
}

bool iso_pacing_ship_all(struct iso_pacing *pacing)
{
    for (struct iso_sender *sender = LIST_FIRST(&pacing->holding), *next; sender; sender = next) {
        next = LIST_NEXT(sender, entry);
        ship_or_mark_due(sender, ISO_LEFT_WAIT, false);
    }
    return LIST_EMPTY(&pacing->holding);
}

bool iso_pacing_tick(void *owner, uint64_t now)
{
    struct iso_pacing *pacing = owner;
    for (struct iso_sender *sender = LIST_FIRST(&pacing->holding), *next; sender; sender = next) {
        next = LIST_NEXT(sender, entry);
        if (!sender->held_since)
            sender->held_since = now;
        uint64_t hold =
            iso_min(ISO_SHORTEST_HOLD + sender->open_count * ISO_HOLD_PER_BATCH, ISO_LONGEST_HOLD);
        bool is_idle = !iso_biased_was_used(sender->lock, ISO_USE_SINCE_TICK);
        if (is_idle || now - sender->held_since >= hold || iso_sender_is_due(sender))
            ship_or_mark_due(sender, ISO_LEFT_TIMER, is_idle);
    }
    return !LIST_EMPTY(&pacing->holding);
}
