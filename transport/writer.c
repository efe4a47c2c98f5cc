#include "transport/writer.h"

#include "base/assert.h"
#include "transport/engine.h"
#include "transport/linger.h"
#include "transport/pacing.h"

/* A batch of requests is small, and its answers need not be. */
#define MAX_BATCH_WEIGHT ISO_MIB

struct iso_writer iso_writer_open(struct iso_lane *lane, int pe, unsigned flags)
{
    struct iso_writer writer = {lane, pe, flags};
    iso_biased_lock(&lane->lock);
    if (lane->open_count == 0 && !(flags & (ISO_NET_MORE | ISO_NET_UNTRACKED)))
        writer.is_alone = iso_pacing_begin(lane);
    return writer;
}

static bool leaves_at_once(const struct iso_writer *writer)
{
    return writer->is_alone || writer->is_awaited || (writer->flags & ISO_NET_UNTRACKED) ||
           !writer->lane->lanes->batching;
}

/* Needs the engine's lock. */
static void ship(const struct iso_writer *writer)
{
    iso_lane_ship(writer->lane, writer->channel,
                  !(writer->owns_batch && (writer->flags & ISO_NET_UNTRACKED)));
}

/* Needs the engine's lock. */
static void ship_at_once(const struct iso_writer *writer)
{
    ship(writer);
    /* Asking now saves a coming quiet its own message, but costs the peer one if none comes. */
    if (writer->is_alone && iso_pacing_expects_quiet())
        iso_stream_ask(writer->channel->stream, writer->channel->shipped);
}

/* With the engine's lock, which it gives up. Polling spares the progress thread a wake-up. */
static void transmit_and_poll(struct iso_writer *writer)
{
    struct iso_lane *lane = writer->lane;
    struct iso_engine *engine = lane->lanes->engine;
    iso_biased_unlock(&lane->lock);
    iso_engine_transmit(engine);
    iso_engine_unlock(engine);
    iso_engine_poll(engine, true);
    iso_biased_lock(&lane->lock);
    iso_pacing_note_shipment(lane);
    writer->owns_batch = false;
    writer->channel = NULL;
}

void iso_writer_ship(struct iso_writer *writer, bool is_last)
{
    iso_engine_lock(writer->lane->lanes->engine);
    (is_last ? ship_at_once : ship)(writer);
    transmit_and_poll(writer);
}

struct credit {
    struct iso_stream *stream;
    unsigned order;
};

static bool has_credit(void *subject)
{
    const struct credit *credit = subject;
    return iso_stream_claim_credit(credit->stream, credit->order);
}

/* Returns false if the lane's lock was dropped, and the channel must be found again. */
static bool make_room(struct iso_writer *writer, size_t room)
{
    struct iso_lane *lane = writer->lane;
    struct iso_channel *channel = writer->channel;
    struct iso_engine *engine = lane->lanes->engine;
    iso_engine_lock(engine);
    if (channel->batch) {
        if (channel->batch->weight > MAX_BATCH_WEIGHT ||
            !iso_lane_grow_batch(lane, channel, room)) {
            ship(writer);
            transmit_and_poll(writer);
            return false;
        }
    } else if (iso_lane_open_batch(lane, channel, room, leaves_at_once(writer))) {
        writer->owns_batch = writer->has_opened = true;
        iso_engine_transmit(engine); /* others may have had to make way */
    } else {
        struct credit credit = {channel->stream,
                                (unsigned)iso_max(iso_batch_order_for(room),
                                                  leaves_at_once(writer) ? 0 : channel->order)};
        iso_biased_unlock(&lane->lock);
        iso_engine_wait(engine, has_credit, &credit);
        iso_engine_unlock(engine);
        iso_biased_lock(&lane->lock);
        return false;
    }
    iso_engine_unlock(engine);
    return true;
}

static void find_channel(struct iso_writer *writer, unsigned region)
{
    struct iso_channel *previous = writer->channel;
    do {
        struct iso_route route = iso_routes_reach(writer->lane->lanes->routes, writer->pe, region);
        writer->channel = iso_lane_channel(writer->lane, route.path);
        writer->rank = route.rank;
        writer->owns_batch &= writer->channel == previous;
    } while (!writer->channel);
}

void iso_writer_reserve(struct iso_writer *writer, unsigned region, size_t room)
{
    do {
        find_channel(writer, region);
        const struct iso_channel *channel = writer->channel;
        if ((size_t)(channel->limit - channel->cursor) >= room &&
            channel->batch->weight <= MAX_BATCH_WEIGHT)
            return;
    } while (!make_room(writer, room));
}

bool iso_writer_may_lend(struct iso_writer *writer, unsigned region)
{
    struct iso_engine *engine = writer->lane->lanes->engine;
    find_channel(writer, region);
    iso_engine_lock(engine);
    bool is_proven = writer->channel->stream->is_proven;
    iso_engine_unlock(engine);
    return is_proven;
}

void iso_writer_cancel(struct iso_writer *writer)
{
    iso_biased_unlock(&writer->lane->lock);
}

static bool is_due(const struct iso_lane *lane)
{
    return __atomic_load_n(&lane->is_due, __ATOMIC_RELAXED);
}

void iso_writer_close(struct iso_writer *writer)
{
    struct iso_lane *lane = writer->lane;
    struct iso_engine *engine = lane->lanes->engine;
    bool is_untracked = writer->flags & ISO_NET_UNTRACKED;
    bool leaves = writer->channel && writer->channel->batch &&
                  (leaves_at_once(writer) || (!(writer->flags & ISO_NET_MORE) &&
                                              iso_pacing_is_urgent(lane, writer->is_signal)));
    if (leaves || writer->has_opened || is_due(lane)) {
        iso_engine_lock(engine);
        if (leaves)
            ship_at_once(writer);
        if (is_due(lane))
            iso_lane_ship_all(lane);
        iso_engine_transmit(engine);
        if (lane->open_count > 0)
            iso_engine_request_tick(engine);
        if (leaves && !is_untracked) {
            iso_pacing_note_shipment(lane); /* before an answer can be applied */
            iso_engine_end_polling(engine);
        }
        iso_engine_unlock(engine);
    }
    if (!is_untracked)
        iso_pacing_end(lane);
    bool is_step = leaves && !is_untracked && lane->open_count == 0;
    iso_biased_unlock(&lane->lock);
    if (is_step)
        iso_linger_after_step(engine);
}

void iso_writer_await_answers(struct iso_writer *writer)
{
    struct iso_lane *lane = writer->lane;
    struct iso_lanes *lanes = lane->lanes;
    ISO_ASSERT(writer->is_awaited && writer->channel);
    iso_engine_lock(lanes->engine);
    iso_lane_ship_all(lane);
    struct iso_stream *stream = writer->channel->stream;
    uint64_t number = writer->channel->shipped;
    iso_biased_unlock(&lane->lock);
    iso_engine_wait_for_batch(lanes->engine, stream, number);
    iso_engine_end_polling(lanes->engine);
    iso_engine_unlock(lanes->engine);
    iso_pacing_note_wait(false);
    iso_pacing_flush(lanes, true); /* a loop of gets may be waiting for what those would cause */
}
