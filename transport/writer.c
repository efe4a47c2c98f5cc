/* Writes an operation's records into its lane's batches, and then sends or holds them. */
#include "base/assert.h"
#include "transport/lane.h"
#include "transport/tuning.h"

#define RECORD_ROOM (ISO_WIRE_MAX_OVERHEAD + 1) /* writing a place stores one byte more */
#define REQUEST_ROOM (RECORD_ROOM + 2 * sizeof(struct iso_awaited))

struct writer {
    struct iso_lane *lane;
    struct iso_engine *engine;
    struct iso_operation *op;
    bool is_awaited; /* by the caller */
    bool has_opened; /* a batch */

    /* Of the latest record. */
    struct iso_channel *channel;
    unsigned rank;
    bool owns_batch; /* nothing else is in it */
};

/* ISO_REASONS if the operation's batch may wait for company. */
static enum iso_counter reason_to_leave(const struct writer *writer)
{
    const struct iso_operation *op = writer->op;
    if (op->flags & ISO_NET_UNTRACKED)
        return ISO_LEFT_LIBRARY;
    if (writer->is_awaited && !(op->flags & ISO_NET_IN_TASK))
        return ISO_LEFT_WAIT;
    if (op->is_alone || !writer->lane->lanes->batching)
        return ISO_LEFT_ALONE;
    return op->has_zero_copy && !(op->flags & ISO_NET_RECLAIMED) ? ISO_LEFT_FULL : ISO_REASONS;
}

/* Needs the engine's lock. */
static void ship(const struct writer *writer, enum iso_counter reason)
{
    iso_lane_ship(writer->lane, writer->channel, reason,
                  !(writer->owns_batch && (writer->op->flags & ISO_NET_UNTRACKED)));
}

static bool has_room(const struct writer *writer, size_t room, bool for_payload)
{
    const struct iso_channel *channel = writer->channel;
    return channel->batch && (size_t)(channel->limit - channel->cursor) >= room &&
           !iso_lane_asks_enough(writer->lane, channel) &&
           !(for_payload && iso_batch_payload(channel->batch) > 0);
}

/* Returns false if the lane's lock was dropped, and the channel must be found again. */
static bool grow_or_ship(struct writer *writer, size_t room, bool for_payload)
{
    struct iso_lane *lane = writer->lane;
    iso_engine_lock(writer->engine);
    if (has_room(writer, 0, for_payload) && iso_lane_grow_batch(lane, writer->channel, room)) {
        iso_engine_unlock(writer->engine);
        return true;
    }
    ship(writer, ISO_LEFT_FULL);
    writer->owns_batch = false;
    /* So that a long operation keeps neither other threads nor the timer from the lane. */
    iso_biased_unlock(&lane->lock);
    iso_engine_transmit(writer->engine);
    iso_engine_unlock(writer->engine);
    iso_engine_poll(writer->engine, true); /* which spares the progress thread a wake-up */
    iso_biased_lock(&lane->lock);
    iso_sender_note_shipment(&lane->sender);
    return false;
}

static bool open_batch(struct writer *writer, size_t room)
{
    struct iso_operation *op = writer->op;
    iso_engine_lock(writer->engine);
    bool has_credit = iso_lane_open_batch(writer->lane, writer->channel, room,
                                          reason_to_leave(writer) != ISO_REASONS);
    if (has_credit) {
        writer->owns_batch = writer->has_opened = true;
        iso_engine_transmit(writer->engine); /* others may have had to make way */
    } else {
        writer->engine->streams.counters.of[ISO_COUNT_CREDIT_STALLS] += !op->has_stalled;
        op->ticket = iso_engine_next_event(writer->engine, ISO_TICKET_ROOM, op->pe);
    }
    op->has_stalled = !has_credit;
    iso_engine_unlock(writer->engine);
    return has_credit;
}

/* Makes `channel` one that reaches the region, with that much room, or gives a ticket. */
static bool reserve(struct writer *writer, unsigned region, size_t room, bool for_payload)
{
    struct iso_channel *channel;
    do {
        struct iso_route route =
            iso_routes_reach(writer->lane->lanes->routes, writer->op->pe, region);
        channel = iso_lane_channel(writer->lane, route.path, &writer->op->ticket);
        writer->owns_batch &= channel == writer->channel;
        writer->channel = channel;
        writer->rank = route.rank;
    } while (channel && channel->batch && !has_room(writer, room, for_payload) &&
             !grow_or_ship(writer, room, for_payload));
    return channel && (channel->batch || open_batch(writer, room));
}

/* These return where the record goes on, or NULL. */

static char *start_word(struct writer *writer, unsigned kind, struct iso_place place, size_t width,
                        void *answer)
{
    if (!reserve(writer, place.region, answer ? REQUEST_ROOM : RECORD_ROOM, false))
        return NULL;
    if (answer)
        iso_channel_await(writer->channel, (struct iso_awaited){{answer}, (uint32_t)width, 0});
    return iso_wire_write_place(writer->channel->cursor, iso_wire_word_kind(kind, width),
                                writer->rank, place);
}

static char *start_range(struct writer *writer, unsigned kind, const struct iso_part *part,
                         size_t bytes, size_t room)
{
    const struct iso_strides *strides = writer->op->strides;
    if (!reserve(writer, part->remote.region, room,
                 kind == ISO_WIRE_PUT && part->way == ISO_BY_ZERO_COPY))
        return NULL;
    char *at =
        iso_wire_write_range(writer->channel->cursor, kind, writer->rank, part->remote, bytes);
    if (!strides)
        return at;
    struct iso_wire_stride far = {kind == ISO_WIRE_PUT_STRIDED ? strides->dest : strides->source,
                                  (uint32_t)strides->block};
    return iso_wire_write(at, &far, sizeof far);
}

/* These write one record, and return its end, or NULL. */

static char *write_atomic(struct writer *writer)
{
    const struct iso_operation *op = writer->op;
    const struct iso_atomic *atomic = op->atomic;
    unsigned kind = (op->fetched ? ISO_WIRE_FETCH : ISO_WIRE_UPDATE) + atomic->op;
    char *at = start_word(writer, kind, op->word, atomic->width, op->fetched);
    return at ? iso_wire_write_operands(at, atomic) : NULL;
}

/* A bad source should fault here, where a debugger shows it, and not fail the connection. */
static void touch_pages(const volatile char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 4 * ISO_KIB)
        (void)start[at];
    (void)start[bytes - 1];
}

static char *write_zero_copy(struct writer *writer, const struct iso_part *part, size_t bytes)
{
    struct iso_operation *op = writer->op;
    touch_pages(part->local, bytes);
    char *at = start_range(writer, ISO_WIRE_PUT, part, bytes, RECORD_ROOM);
    if (!at)
        return NULL;
    struct iso_batch *batch = writer->channel->batch;
    iso_batch_set_payload(batch, at, part->local, bytes);
    if (op->flags & ISO_NET_RECLAIMED)
        batch->sources = &writer->lane->sources;
    else if (!(op->flags & ISO_NET_NONBLOCKING))
        batch->sources = &op->sources;
    /* Only what follows this batch will be copied. */
    batch->asks = batch->sources && part->bytes > ISO_LONGEST_RECLAIM_COPY &&
                  part->bytes - bytes <= ISO_LONGEST_RECLAIM_COPY;
    op->has_zero_copy = true;
    return at;
}

static char *write_put(struct writer *writer, const struct iso_part *part, size_t bytes)
{
    const struct iso_strides *strides = writer->op->strides;
    if (part->way == ISO_BY_ZERO_COPY)
        return write_zero_copy(writer, part, bytes);
    char *at = !strides && iso_wire_is_word(bytes)
                   ? start_word(writer, ISO_WIRE_PUT_WORD, part->remote, bytes, NULL)
                   : start_range(writer, strides ? ISO_WIRE_PUT_STRIDED : ISO_WIRE_PUT, part, bytes,
                                 RECORD_ROOM + bytes);
    if (at && strides)
        iso_copy_strided(at, part->local,
                         &(struct iso_strides){strides->block, strides->source, strides->block,
                                               bytes / strides->block});
    else if (at)
        iso_copy(at, part->local, bytes);
    return at ? at + bytes : NULL;
}

static char *write_get(struct writer *writer, const struct iso_part *part, size_t bytes)
{
    const struct iso_strides *strides = writer->op->strides;
    if (!strides && iso_wire_is_word(bytes))
        return start_word(writer, ISO_WIRE_GET_WORD, part->remote, bytes, part->local);
    char *at = start_range(writer, strides ? ISO_WIRE_GET_STRIDED : ISO_WIRE_GET, part, bytes,
                           REQUEST_ROOM);
    if (!at)
        return NULL;
    struct iso_channel *channel = writer->channel;
    iso_channel_await(channel, (struct iso_awaited){{part->local},
                                                    (uint32_t)bytes,
                                                    strides ? (uint32_t)strides->block : 0});
    if (strides)
        iso_channel_await(channel, (struct iso_awaited){.stride = strides->dest});
    channel->batch->in_flight += (uint32_t)bytes;
    /* For a longer answer, the target needs only an empty batch. */
    channel->batch->answers +=
        bytes <= ISO_WIRE_MAX_DATA ? (uint32_t)bytes : 1U << ISO_BATCH_SMALLEST;
    return at;
}

static bool write_part(struct writer *writer, struct iso_part *part)
{
    const struct iso_strides *strides = writer->op->strides;
    bool is_put = writer->op->kind == ISO_OPERATION_PUT;
    size_t most = part->way == ISO_BY_ZERO_COPY
                      ? iso_min(writer->engine->link->limits.payload, ISO_WIRE_MAX_PAYLOAD)
                  : strides ? ISO_WIRE_MAX_DATA - ISO_WIRE_MAX_DATA % strides->block
                            : ISO_WIRE_MAX_DATA;
    while (part->bytes > 0) {
        size_t bytes = iso_min(part->bytes, most);
        char *end = is_put ? write_put(writer, part, bytes) : write_get(writer, part, bytes);
        if (!end)
            return false;
        writer->channel->cursor = end;
        size_t at_dest = strides ? bytes / strides->block * strides->dest : bytes;
        size_t at_source = strides ? bytes / strides->block * strides->source : bytes;
        part->remote.offset += is_put ? at_dest : at_source;
        part->local += is_put ? at_source : at_dest;
        part->bytes -= bytes;
    }
    return true;
}

static bool write_records(struct writer *writer)
{
    struct iso_operation *op = writer->op;
    for (size_t i = 0; i < ISO_MOST_PARTS; i++)
        if (op->parts[i].bytes > 0 && !write_part(writer, &op->parts[i]))
            return false;
    char *end = op->atomic ? write_atomic(writer) : NULL;
    if (end)
        writer->channel->cursor = end;
    return end || !op->atomic;
}

/* Needs the engine's lock. */
static void send_at_once(const struct writer *writer, enum iso_counter reason)
{
    const struct iso_channel *channel = writer->channel;
    ship(writer, reason);
    if (writer->is_awaited) {
        iso_lane_ship_all(writer->lane, reason);
        writer->op->ticket = iso_engine_await_batch(writer->engine, ISO_TICKET_ANSWER,
                                                    channel->stream, channel->shipped);
        writer->op->ticket.pe = writer->op->pe;
        return;
    }
    /* Asking now saves a coming quiet its own message, but costs the peer one if none comes. */
    if (reason == ISO_LEFT_ALONE && iso_pacing_expects_quiet())
        iso_stream_ask(channel->stream, channel->shipped);
    iso_sender_transmit(&writer->lane->sender);
    if (reason != ISO_LEFT_LIBRARY) {
        iso_sender_note_shipment(&writer->lane->sender);
        iso_engine_hand_back(writer->engine);
    }
}

bool iso_lane_write(struct iso_lane *lane, struct iso_operation *op)
{
    struct writer writer = {lane, lane->lanes->engine, op, iso_operation_is_awaited(op)};
    bool is_written = write_records(&writer);
    bool is_open = is_written && writer.channel;
    enum iso_counter reason = is_open ? reason_to_leave(&writer) : ISO_REASONS;
    if (is_open && reason == ISO_REASONS && !(op->flags & ISO_NET_MORE) &&
        ((op->flags & ISO_NET_SIGNAL) || lane->follows_fence) &&
        iso_sender_takes_flag(&lane->sender))
        reason = ISO_LEFT_FLAG;
    if (is_open && reason == ISO_REASONS && writer.is_awaited)
        op->ticket = iso_channel_ticket(writer.channel, op->pe);

    if (reason != ISO_REASONS || writer.has_opened || iso_sender_is_due(&lane->sender)) {
        iso_engine_lock(writer.engine);
        if (reason != ISO_REASONS)
            send_at_once(&writer, reason);
        else
            iso_sender_transmit(&lane->sender);
        iso_engine_unlock(writer.engine);
    } else if (op->is_alone) { /* it went by RMA */
        iso_sender_note_shipment(&lane->sender);
    }
    if (is_written && !(op->flags & ISO_NET_UNTRACKED)) {
        if (writer.is_awaited) /* by RMA, its wait is over already */
            iso_pacing_note_wait(false);
        else
            iso_pacing_note_operation();
        lane->follows_fence = false;
        lane->fast_paths = lane->channel_count;
    }
    return is_written;
}
