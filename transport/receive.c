/* The receiving half of the streams: messages are put back in order, applied and answered. This
 * runs inside the link's poll, so it only marks what is to be sent. */
#include "base/annotate.h"
#include "transport/allocate.h"
#include "transport/streams.h"

#define MAX_AHEAD (1 << 20) /* far beyond what a sender's window allows */

/* A copy of one that arrived out of turn. */
struct iso_early_batch {
    struct iso_early_batch *next;
    uint64_t number;
    enum iso_wire_type type;
    size_t bytes;
    char body[];
};

/* The answers to one batch. They cannot wait for credit; the requester bounds them instead. */
struct replies {
    struct iso_answers answers; /* first */
    struct iso_stream *stream;
    struct iso_batch *batch;
    size_t expected; /* a guess at their size, and then twice that each time */
};

static _Noreturn void refuse(int source, const char *fault)
{
    iso_fatal_network("refused a batch from PE %d, because %s; check that all PEs run the same "
                      "program, and that it does not write outside its memory",
                      source, fault);
}

static void close_replies(struct replies *replies)
{
    struct iso_batch *batch = replies->batch;
    if (!batch)
        return;
    iso_batch_seal(batch, ISO_WIRE_REPLIES, replies->answers.cursor, replies->answers.limit);
    iso_stream_append(replies->stream, batch);
    replies->batch = NULL;
    replies->answers.cursor = replies->answers.limit = NULL;
}

static void make_room(struct iso_answers *answers, size_t bytes)
{
    struct replies *replies = (struct replies *)answers;
    close_replies(replies);
    size_t size = iso_max(bytes, replies->expected);
    unsigned order = (unsigned)iso_min(iso_batch_order_for(size), ISO_BATCH_LARGEST);
    replies->expected = iso_min(4 * size, ISO_WIRE_MAX_BATCH);
    replies->batch = iso_batch_take(&replies->stream->owner->pool, order);
    answers->cursor = replies->batch->body;
    answers->limit = iso_batch_end(replies->batch);
}

/* The requester's get is not complete until it has the data, so that can be read again. */
static void lend(struct iso_answers *answers, const void *data, size_t bytes)
{
    struct replies *replies = (struct replies *)answers;
    if (!replies->batch) {
        replies->expected = 0;
        make_room(answers, 0);
    }
    iso_batch_lend(replies->batch, answers->cursor, data, bytes);
    close_replies(replies);
}

static void pack_key(struct iso_answers *answers, void *start, size_t bytes,
                     struct iso_link_packed_key *key)
{
    struct iso_link *link = ((struct replies *)answers)->stream->owner->config.link;
    link->ops->pack_key(link, start, bytes, key);
    key->has_rdma = link->has_rdma;
}

static const char *apply_records(struct iso_stream *stream, const char *body, size_t bytes)
{
    struct iso_streams *streams = stream->owner;
    struct replies replies = {{NULL, NULL, make_room, lend, pack_key}, stream, NULL, 2 * bytes};
    /* First, so that a program which sees one of the writes has seen this too. */
    __atomic_store_n(&streams->batches_applied, streams->batches_applied + 1, __ATOMIC_RELAXED);
    iso_annotate_ignore_writes(true); /* what orders them happened in another process */
    const char *fault = iso_decode(streams->config.memory, &replies.answers, body, bytes);
    iso_annotate_ignore_writes(false);
    close_replies(&replies);
    return fault;
}

/* Delivers answers to one batch's requests. Returns where it stopped, or NULL on a mismatch. */
static const char *deliver(struct iso_batch *batch, const char *at, const char *end)
{
    struct iso_awaited *next = batch->awaited;
    while (at < end && next != batch->last_awaited) {
        const struct iso_awaited entry = *--next;
        if (entry.length > (size_t)(end - at))
            return NULL;
        if (entry.block)
            iso_copy_strided(entry.dest, at,
                             &(struct iso_strides){(--next)->stride, entry.block, entry.block,
                                                   entry.length / entry.block});
        else if (entry.length == 8 && (uintptr_t)entry.dest % 8 == 0)
            iso_copy_word(entry.dest, &(uint64_t){iso_wire_read_word(at, 8)}, 8);
        else
            iso_copy(entry.dest, at, entry.length);
        at += entry.length;
    }
    batch->awaited = next;
    return at;
}

static const char *take_replies(struct iso_stream *stream, const char *at, const char *end)
{
    while (at < end) {
        struct iso_batch *batch = stream->answering;
        if (!batch || !(at = deliver(batch, at, end)))
            return "an answer matches no request";
        while (batch && batch->awaited == batch->last_awaited)
            batch = batch->next;
        stream->answering = batch;
    }
    return NULL;
}

static const char *take_parcel(const struct iso_stream *stream, const char *body, size_t bytes)
{
    const struct iso_courier *courier = stream->owner->config.courier;
    return courier ? courier->deliver(stream->pe, body, bytes) : "it is a parcel";
}

static void apply(struct iso_stream *stream, enum iso_wire_type type, const char *body,
                  size_t bytes)
{
    const char *fault = type == ISO_WIRE_RECORDS  ? apply_records(stream, body, bytes)
                        : type == ISO_WIRE_PARCEL ? take_parcel(stream, body, bytes)
                                                  : take_replies(stream, body, body + bytes);
    if (fault)
        refuse(stream->pe, fault);
    stream->received++;
}

static void keep_for_later(struct iso_stream *stream, uint64_t number, enum iso_wire_type type,
                           const char *body, size_t bytes)
{
    struct iso_early_batch **link = &stream->early;
    while (*link && (*link)->number < number)
        link = &(*link)->next;
    if (*link && (*link)->number == number)
        return;
    struct iso_early_batch *copy = iso_net_reallocate(NULL, sizeof *copy + bytes);
    *copy = (struct iso_early_batch){*link, number, type, bytes};
    memcpy(copy->body, body, bytes);
    *link = copy;
}

static void drop_first_early_batch(struct iso_stream *stream)
{
    struct iso_early_batch *first = stream->early;
    stream->early = first->next;
    free(first);
}

void iso_stream_drop_early_batches(struct iso_stream *stream)
{
    while (stream->early)
        drop_first_early_batch(stream);
}

/* One that has been applied already came over two connections, and is ignored. */
static void take_batch(struct iso_stream *stream, uint64_t number, enum iso_wire_type type,
                       const char *body, size_t bytes)
{
    if (number > stream->received + 1)
        keep_for_later(stream, number, type, body, bytes);
    else if (number == stream->received + 1)
        apply(stream, type, body, bytes);
    while (stream->early && stream->early->number == stream->received + 1) {
        apply(stream, stream->early->type, stream->early->body, stream->early->bytes);
        drop_first_early_batch(stream);
    }
}

/* The number nearest to `near` that has those low bits, or `near` if that is lower. */
static uint64_t at_least(uint64_t near, uint32_t low_bits)
{
    int32_t ahead = (int32_t)(low_bits - (uint32_t)near);
    return near + (uint64_t)(ahead > 0 ? ahead : 0);
}

static void note_sign_of_life(struct iso_stream *stream, uint16_t generation)
{
    stream->messages++;
    stream->silent_rounds = 0;
    /* The peer has given up on the connection, which therefore may not carry the answer either. */
    int16_t newer = (int16_t)(generation - (uint16_t)stream->generation);
    if (newer > 0)
        iso_stream_reconnect(stream, stream->generation + (unsigned)newer);
    stream->is_heard |= newer >= 0;
}

static void take_message(struct iso_stream *stream, const struct iso_wire_header *header,
                         const char *body, size_t bytes)
{
    uint64_t acknowledged = at_least(stream->acknowledged, header->acknowledged);
    uint64_t number = at_least(stream->received, header->sequence);
    if (acknowledged > stream->sent)
        refuse(stream->pe, "it acknowledges a batch that was never sent");
    if (number - stream->received > MAX_AHEAD)
        refuse(stream->pe, "its number is out of turn");
    note_sign_of_life(stream, header->generation);
    if (acknowledged > stream->acknowledged) {
        stream->is_proven |= stream->is_heard;
        stream->stranded_rounds = 0;
    }
    stream->acknowledged = acknowledged;

    if (header->type != ISO_WIRE_CONTROL)
        take_batch(stream, number, header->type, body, bytes);
    iso_stream_retire(stream);

    /* A question that overtook its batch is answered now, and again once that is here. */
    if (header->wants_acknowledgement)
        stream->wanted = iso_max(stream->wanted, number);
    if (header->wants_acknowledgement ||
        (stream->told < stream->wanted && stream->told < stream->received))
        iso_stream_make_due(stream);
}

static void ignore_foreign(void)
{
    static bool warned;
    if (!__atomic_exchange_n(&warned, true, __ATOMIC_RELAXED))
        iso_say("warning: ignoring a message that is not from this job");
}

void iso_streams_receive(struct iso_streams *streams, const void *message, size_t bytes)
{
    struct iso_wire_header header;
    if (bytes >= sizeof header)
        memcpy(&header, message, sizeof header);
    if (bytes < sizeof header || header.token != streams->config.token) {
        ignore_foreign();
        return;
    }
    if (header.source >= (uint32_t)streams->config.n_pes || header.type >= ISO_WIRE_TYPE_COUNT ||
        bytes > ISO_WIRE_MAX_BATCH + ISO_WIRE_MAX_LENT)
        refuse((int)header.source, "its header is out of range");
    take_message(iso_stream_to(streams, (int)header.source), &header,
                 (const char *)message + sizeof header, bytes - sizeof header);
}
