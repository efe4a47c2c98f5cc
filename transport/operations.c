/* Turns puts, gets and atomics into records, or hands them to RMA. */
#include "base/assert.h"
#include "transport/engine.h"
#include "transport/pacing.h"
#include "transport/rma.h"
#include "transport/writer.h"

#define RECORD_ROOM (ISO_WIRE_MAX_OVERHEAD + 1) /* writing a place stores one byte more */
#define REQUEST_ROOM (RECORD_ROOM + 2 * sizeof(struct iso_awaited))

/* Less is copied, so that the sender need not wait for the link, and can send it again. */
#define SHORTEST_LOAN (48 * ISO_KIB)

static bool is_word(size_t bytes)
{
    return bytes == 8 || bytes == 4;
}

/* The middle of a stream, for a thread that lacks the lane's bias. */
static bool try_word(struct iso_lane *lane, int pe, struct iso_place place, unsigned kind,
                     size_t width, uint64_t operand, void *answer)
{
    iso_biased_lock(&lane->lock);
    bool appended = !__atomic_load_n(&lane->is_due, __ATOMIC_RELAXED) &&
                    iso_lane_append_word(lane, lane->lanes->routes->table, pe, place, kind, width,
                                         operand, answer);
    iso_biased_unlock(&lane->lock);
    return appended;
}

static char *start_word(struct iso_writer *writer, unsigned kind, struct iso_place place,
                        size_t width, void *answer)
{
    iso_writer_reserve(writer, place.region, answer ? REQUEST_ROOM : RECORD_ROOM);
    if (answer)
        iso_channel_await(writer->channel, (struct iso_awaited){{answer}, (uint32_t)width, 0});
    return iso_wire_write_place(writer->channel->cursor, iso_wire_word_kind(kind, width),
                                writer->rank, place);
}

static char *start_range(struct iso_writer *writer, unsigned kind, struct iso_place place,
                         size_t bytes, size_t room)
{
    iso_writer_reserve(writer, place.region, room);
    return iso_wire_write_range(writer->channel->cursor, kind, writer->rank, place, bytes);
}

static void await_range(struct iso_writer *writer, void *dest, size_t bytes, size_t block)
{
    iso_channel_await(writer->channel,
                      (struct iso_awaited){{dest}, (uint32_t)bytes, (uint32_t)block});
    writer->channel->batch->weight += bytes;
}

static void add_atomic(struct iso_writer *writer, struct iso_place word,
                       const struct iso_atomic *atomic, void *fetched)
{
    unsigned kind = (fetched ? ISO_WIRE_FETCH : ISO_WIRE_UPDATE) + atomic->op;
    char *at = start_word(writer, kind, word, atomic->width, fetched);
    if (atomic->op != ISO_ATOMIC_FETCH)
        at = iso_wire_write_word(at, atomic->operand, atomic->width);
    if (atomic->op == ISO_ATOMIC_COMPARE_SWAP)
        at = iso_wire_write_word(at, atomic->expected, atomic->width);
    writer->channel->cursor = at;
}

static uint64_t word_from(const void *source, size_t width)
{
    uint64_t word;
    iso_copy(&word, source, width);
    return iso_wire_read_word((const char *)&word, width);
}

static void add_copy(struct iso_writer *writer, struct iso_place dest, const char *source,
                     size_t bytes)
{
    char *at = is_word(bytes) ? start_word(writer, ISO_WIRE_PUT_WORD, dest, bytes, NULL)
                              : start_range(writer, ISO_WIRE_PUT, dest, bytes, RECORD_ROOM + bytes);
    iso_copy(at, source, bytes);
    writer->channel->cursor = at + bytes;
}

/* A bad source should fault here, where a debugger shows it, and not fail the connection. */
static void touch_pages(const volatile char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 4 * ISO_KIB)
        (void)start[at];
    (void)start[bytes - 1];
}

static void add_loan(struct iso_writer *writer, struct iso_place dest, const char *source,
                     size_t bytes)
{
    touch_pages(source, bytes);
    iso_writer_reserve(writer, dest.region, RECORD_ROOM);
    while (iso_batch_lent_bytes(writer->channel->batch) > 0) {
        iso_writer_ship(writer, false);
        iso_writer_reserve(writer, dest.region, RECORD_ROOM);
    }
    struct iso_channel *channel = writer->channel;
    channel->cursor =
        iso_wire_write_range(channel->cursor, ISO_WIRE_PUT, writer->rank, dest, bytes);
    iso_batch_lend(channel->batch, channel->cursor, source, bytes);
    if (writer->flags & ISO_NET_RECLAIMED)
        channel->batch->loans = &writer->lane->loans;
    else if (!(writer->flags & ISO_NET_NONBLOCKING))
        channel->batch->loans = &writer->loans;
    writer->has_lent = true;
}

/* The last loan's batch stays open until now, so that a signal can follow in the same message. A
 * record that took another route has shipped it already. */
static void close_put(struct iso_writer *writer)
{
    if (writer->has_lent && !(writer->flags & ISO_NET_NONBLOCKING)) {
        iso_writer_ship(writer, true);
        iso_biased_unlock(&writer->lane->lock);
        iso_engine_await_loans(writer->lane->lanes->engine, &writer->loans);
        iso_biased_lock(&writer->lane->lock);
    } else if (writer->has_lent && !writer->is_signal && !(writer->flags & ISO_NET_RECLAIMED)) {
        iso_writer_ship(writer, true);
    }
    iso_writer_close(writer);
}

/* A link that pins memory would register what is lent, unknown to the heap, and has no way to
 * report that it cannot. */
static bool lends(const struct iso_writer *writer, size_t bytes)
{
    return bytes >= SHORTEST_LOAN && !writer->lane->lanes->engine->link->pins_memory;
}

static void add_put(struct iso_writer *writer, struct iso_place dest, const char *source,
                    size_t bytes)
{
    bool has_lent = false;
    for (size_t at = 0, piece; at < bytes; at += piece) {
        /* The rest of a long put is lent too, however short, which spares copying it. */
        bool lent =
            (has_lent || lends(writer, bytes - at)) && iso_writer_may_lend(writer, dest.region);
        piece = iso_min(bytes - at, lent ? ISO_WIRE_MAX_LENT : ISO_WIRE_MAX_DATA);
        (lent ? add_loan : add_copy)(writer, iso_place_plus(dest, at), source + at, piece);
        has_lent |= lent;
    }
}

static void add_get(struct iso_writer *writer, char *dest, struct iso_place source, size_t bytes)
{
    if (is_word(bytes)) {
        char *end = start_word(writer, ISO_WIRE_GET_WORD, source, bytes, dest);
        writer->channel->cursor = end;
        return;
    }
    size_t most = lends(writer, bytes) ? ISO_WIRE_MAX_LENT : ISO_WIRE_MAX_DATA;
    for (size_t at = 0, piece; at < bytes; at += piece) {
        piece = iso_min(bytes - at, most);
        char *end =
            start_range(writer, ISO_WIRE_GET, iso_place_plus(source, at), piece, REQUEST_ROOM);
        writer->channel->cursor = end;
        await_range(writer, dest + at, piece, 0);
    }
}

static struct iso_writer open_for_answers(struct iso_lane *lane, int pe, unsigned flags)
{
    struct iso_writer writer = iso_writer_open(lane, pe, flags);
    writer.is_awaited = !(flags & ISO_NET_NONBLOCKING);
    return writer;
}

static void close_for_answers(struct iso_writer *writer)
{
    if (writer->is_awaited)
        iso_writer_await_answers(writer);
    else
        iso_writer_close(writer);
}

/* Where RMA is emulated, a put is a memcpy, which may tear a word or store it twice. */
static bool is_large(const struct iso_lanes *lanes, size_t bytes, unsigned flags)
{
    return lanes->rma && (lanes->batching || (flags & ISO_NET_UNTRACKED)
                              ? lanes->engine->link->has_rdma && bytes >= ISO_WIRE_MAX_DATA
                              : bytes > sizeof(uint64_t));
}

/* Returns how many of the first bytes RMA has taken on. The caller does not hold the lane. */
static size_t transfer(struct iso_lane *lane, bool is_put, int pe, void *local,
                       struct iso_place remote, size_t bytes, unsigned flags)
{
    iso_lane_order_transfer(lane, pe);
    return iso_rma_transfer(lane->lanes->rma,
                            &(struct iso_rma_request){&lane->completion, is_put, pe, local, remote,
                                                      bytes, !(flags & ISO_NET_NONBLOCKING)});
}

/* Whether a small transfer has no records ahead of it, and nothing to share a batch with. */
static bool suits_rdma(const struct iso_writer *writer, struct iso_place place)
{
    const struct iso_lane *lane = writer->lane;
    return lane->lanes->engine->link->has_rdma && place.region != ISO_REGION_ARENA &&
           lane->open_count == 0 && iso_completion_is_all_unordered(&lane->completion);
}

/* Closes the writer if RDMA took the put. */
static bool try_lone_put(struct iso_writer *writer, struct iso_place dest, const void *source,
                         size_t bytes)
{
    struct iso_lane *lane = writer->lane;
    if (!writer->is_alone || bytes >= ISO_WIRE_MAX_DATA || !suits_rdma(writer, dest))
        return false;
    if (lane->burst.avoids_rma > 0) {
        lane->burst.avoids_rma--;
        return false;
    }
    iso_writer_cancel(writer);
    bool taken =
        transfer(lane, true, writer->pe, (void *)source, dest, bytes, writer->flags) == bytes;
    iso_biased_lock(&lane->lock);
    if (taken) {
        iso_pacing_note_shipment(lane);
        iso_writer_close(writer);
    }
    return taken;
}

/* A peer that is written to again and again, one word at a time, is probably waiting. */
static void note_write(const struct iso_writer *writer)
{
    if (writer->is_alone || (writer->is_signal && (writer->flags & ISO_NET_UNTRACKED)))
        iso_routes_note_lone_write(writer->lane->lanes->routes, writer->pe);
}

void iso_lane_put(struct iso_lane *lane, int pe, struct iso_place dest, const void *source,
                  size_t bytes, unsigned flags)
{
    if (is_word(bytes) && !(flags & ISO_NET_UNTRACKED) &&
        try_word(lane, pe, dest, ISO_WIRE_PUT_WORD, bytes, word_from(source, bytes), NULL))
        return;
    size_t done = is_large(lane->lanes, bytes, flags)
                      ? transfer(lane, true, pe, (void *)source, dest, bytes, flags)
                      : 0;
    if (done == bytes)
        return;
    struct iso_writer writer = iso_writer_open(lane, pe, flags);
    if (done == 0 && try_lone_put(&writer, dest, source, bytes))
        return;
    note_write(&writer);
    add_put(&writer, iso_place_plus(dest, done), (const char *)source + done, bytes - done);
    close_put(&writer);
}

void iso_lane_get(struct iso_lane *lane, int pe, void *dest, struct iso_place source, size_t bytes,
                  unsigned flags)
{
    if (is_word(bytes) && (flags & ISO_NET_NONBLOCKING) &&
        try_word(lane, pe, source, ISO_WIRE_GET_WORD, bytes, 0, dest))
        return;
    bool by_rma = is_large(lane->lanes, bytes, flags);
    if (!by_rma && lane->lanes->rma && !(flags & ISO_NET_NONBLOCKING)) {
        struct iso_writer writer = iso_writer_open(lane, pe, flags | ISO_NET_MORE);
        by_rma = suits_rdma(&writer, source);
        iso_writer_cancel(&writer);
    }
    size_t done = by_rma ? transfer(lane, false, pe, dest, source, bytes, flags) : 0;
    if (done == bytes) {
        if (!(flags & ISO_NET_NONBLOCKING))
            iso_pacing_note_wait(false);
        return;
    }
    struct iso_writer writer = open_for_answers(lane, pe, flags);
    add_get(&writer, (char *)dest + done, iso_place_plus(source, done), bytes - done);
    close_for_answers(&writer);
}

void iso_lane_atomic(struct iso_lane *lane, int pe, struct iso_place word,
                     const struct iso_atomic *atomic, void *fetched, unsigned flags)
{
    bool is_held = fetched ? flags & ISO_NET_NONBLOCKING : !(flags & ISO_NET_UNTRACKED);
    if (is_held && atomic->op != ISO_ATOMIC_COMPARE_SWAP && atomic->op != ISO_ATOMIC_FETCH &&
        try_word(lane, pe, word, (fetched ? ISO_WIRE_FETCH : ISO_WIRE_UPDATE) + atomic->op,
                 atomic->width, atomic->operand, fetched))
        return;
    struct iso_writer writer = iso_writer_open(lane, pe, flags);
    writer.is_awaited = fetched && !is_held;
    if (atomic->op == ISO_ATOMIC_SET)
        note_write(&writer);
    add_atomic(&writer, word, atomic, fetched);
    close_for_answers(&writer);
}

void iso_lane_put_signal(struct iso_lane *lane, int pe, const struct iso_piece *pieces,
                         size_t count, struct iso_place word, const struct iso_atomic *signal,
                         unsigned flags)
{
    ISO_ASSERT(count <= ISO_MOST_PIECES);
    size_t done[ISO_MOST_PIECES] = {0};
    bool used_rma = false;
    for (size_t i = 0; i < count; i++) {
        const struct iso_piece *piece = &pieces[i];
        if (is_large(lane->lanes, piece->bytes, flags))
            done[i] =
                transfer(lane, true, pe, (void *)piece->source, piece->dest, piece->bytes, flags);
        used_rma |= done[i] > 0;
    }
    if (used_rma)
        iso_lane_complete_transfers(lane, pe);
    struct iso_writer writer = iso_writer_open(lane, pe, flags);
    writer.is_signal = true;
    writer.is_alone |= used_rma;
    note_write(&writer);
    for (size_t i = 0; i < count; i++)
        if (done[i] < pieces[i].bytes)
            add_put(&writer, iso_place_plus(pieces[i].dest, done[i]),
                    (const char *)pieces[i].source + done[i], pieces[i].bytes - done[i]);
    add_atomic(&writer, word, signal, NULL);
    /* So much data gains nothing by waiting for company. */
    writer.is_alone |= writer.has_lent && !(flags & ISO_NET_UNTRACKED);
    close_put(&writer);
}

/* How many blocks go in one record; 1 if each is better off as a transfer of its own. */
static size_t blocks_per_record(const struct iso_strides *strides)
{
    return iso_max(ISO_WIRE_MAX_DATA / strides->block, 1);
}

void iso_lane_put_strided(struct iso_lane *lane, int pe, struct iso_place dest, const void *source,
                          const struct iso_strides *strides, unsigned flags)
{
    struct iso_wire_stride far = {strides->dest, (uint32_t)strides->block};
    size_t most = blocks_per_record(strides);
    if (most == 1) {
        for (size_t i = 0; i < strides->count; i++)
            iso_lane_put(lane, pe, iso_place_plus(dest, i * strides->dest),
                         (const char *)source + i * strides->source, strides->block, flags);
        return;
    }
    struct iso_writer writer = iso_writer_open(lane, pe, flags);
    for (size_t done = 0, count; done < strides->count; done += count) {
        count = iso_min(most, strides->count - done);
        size_t bytes = count * far.block;
        char *at =
            start_range(&writer, ISO_WIRE_PUT_STRIDED, iso_place_plus(dest, done * strides->dest),
                        bytes, RECORD_ROOM + bytes);
        at = iso_wire_write(at, &far, sizeof far);
        iso_copy_strided(at, (const char *)source + done * strides->source,
                         &(struct iso_strides){far.block, strides->source, far.block, count});
        writer.channel->cursor = at + bytes;
    }
    iso_writer_close(&writer);
}

void iso_lane_get_strided(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                          const struct iso_strides *strides, unsigned flags)
{
    struct iso_wire_stride far = {strides->source, (uint32_t)strides->block};
    size_t most = blocks_per_record(strides);
    struct iso_writer writer = open_for_answers(lane, pe, flags);
    for (size_t done = 0, count; done < strides->count; done += count) {
        struct iso_place from = iso_place_plus(source, done * strides->source);
        char *to = (char *)dest + done * strides->dest;
        count = iso_min(most, strides->count - done);
        if (most == 1) {
            add_get(&writer, to, from, strides->block);
            continue;
        }
        char *at =
            start_range(&writer, ISO_WIRE_GET_STRIDED, from, count * far.block, REQUEST_ROOM);
        writer.channel->cursor = iso_wire_write(at, &far, sizeof far);
        await_range(&writer, to, count * far.block, far.block);
        iso_channel_await(writer.channel, (struct iso_awaited){.stride = strides->dest});
    }
    close_for_answers(&writer);
}
