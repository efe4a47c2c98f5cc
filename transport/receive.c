/* The receiving half of the streams: messages are put back in order, applied and answered. This
 * runs inside the link's poll, so it only marks what is to be sent. */
#include "base/annotate.h"
#include "transport/allocate.h"
#include "transport/registry.h"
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
    iso_stream_append(replies->stream, batch, ISO_LEFT_ANSWERS);
    replies->batch = NULL;
    replies->answers.cursor = replies->answers.limit = NULL;
}

static void make_room(struct iso_answers *answers, size_t bytes)
{
    struct replies *replies = (struct replies *)answers;
    close_replies(replies);
    size_t size = iso_max(bytes, replies->expected);
    unsigned order = (unsigned)iso_min(iso_batch_order_for(size), ISO_BATCH_LARGEST);
    replies->expected = iso_min(4 * size, ISO_LINK_SHORT_MESSAGE);
    replies->batch = iso_batch_take(&replies->stream->owner->pool, order);
    answers->cursor = replies->batch->body;
    answers->limit = iso_batch_end(replies->batch);
}

/* The requester's get is not complete until it has the data, so that can be read again. */
static void add_payload(struct iso_answers *answers, const void *data, size_t bytes)
{
    struct replies *replies = (struct replies *)answers;
    replies->expected = 0;
    make_room(answers, 0); /* a batch of its own, so that it can be read straight into place */
    iso_batch_set_payload(replies->batch, answers->cursor, data, bytes);
    close_replies(replies);
}

static void pack_key(struct iso_answers *answers, void *start, size_t bytes,
                     struct iso_wire_key *key)
{
    struct iso_registry *registry = ((struct replies *)answers)->stream->owner->config.registry;
    if (registry && iso_registry_pack_key(registry, start, bytes, key->packed))
        key->address = (uintptr_t)start;
}

static const char *apply_records(struct iso_stream *stream, const char *body, size_t bytes)
{
    struct iso_streams *streams = stream->owner;
    struct replies replies = {
        {NULL, NULL, make_room, add_payload, pack_key}, stream, NULL, 2 * bytes};
    iso_annotate_ignore_writes(true); /* what orders them happened in another process */
    const char *fault = iso_decode(streams->config.memory, &replies.answers, body, bytes);
    iso_annotate_ignore_writes(false);
    streams->counters.of[ISO_COUNT_RECORDS] += replies.answers.records;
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
        else if (iso_wire_is_short(entry.length))
            iso_wire_unpack_short(entry.dest, at, entry.length);
        else
            iso_copy(entry.dest, at, entry.length);
        at += entry.length;
    }
    batch->awaited = next;
    return at;
}

static void skip_answered(struct iso_stream *stream)
{
    while (stream->answering && stream->answering->awaited == stream->answering->last_awaited)
        stream->answering = stream->answering->next;
}

static const char *take_replies(struct iso_stream *stream, const char *at, const char *end)
{
    for (; at < end; skip_answered(stream))
        if (!stream->answering || !(at = deliver(stream->answering, at, end)))
            return "an answer matches no request";
    return NULL;
}

static void apply(struct iso_stream *stream, enum iso_wire_type type, const char *body,
                  size_t bytes)
{
    struct iso_streams *streams = stream->owner;
    iso_message_handler *handler = streams->config.message_handler;
    if (type != ISO_WIRE_REPLIES) /* first, so that whoever sees one of its writes sees this too */
        __atomic_store_n(&streams->arrivals, streams->arrivals + 1, __ATOMIC_RELAXED);
    const char *fault = type == ISO_WIRE_RECORDS   ? apply_records(stream, body, bytes)
                        : type == ISO_WIRE_REPLIES ? take_replies(stream, body, body + bytes)
                        : handler                  ? handler(stream->pe, body, bytes)
                                                   : "it has active messages";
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
    stream->acknowledged = acknowledged;
    iso_stream_retire(stream); /* first, so that new answers can take the place of the last */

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

/* Only for the stream's next batch, and a payload that comes first in it, as nothing may pass what
 * was sent before. If the connection then fails, the same bytes will be written again. */
void *iso_streams_place(void *owner, int source, const void *head, size_t head_bytes,
                        size_t payload)
{
    struct iso_streams *streams = owner;
    const struct iso_stream *stream = iso_stream_to(streams, source);
    struct iso_wire_header header;
    if (head_bytes < sizeof header || payload <= sizeof(uint64_t)) /* a word must not tear */
        return NULL;
    memcpy(&header, head, sizeof header);
    if (header.sequence != (uint32_t)(stream->received + 1))
        return NULL;
    if (header.type == ISO_WIRE_RECORDS)
        return iso_decode_put(streams->config.memory, (const char *)head + sizeof header,
                              head_bytes - sizeof header, payload);
    if (header.type != ISO_WIRE_REPLIES || head_bytes > sizeof header || !stream->answering)
        return NULL;
    const struct iso_awaited *next = stream->answering->awaited - 1;
    return next->length == payload && !next->block ? next->dest : NULL;
}

/* Returns how much of the body stood for the payload that has been placed. */
static size_t skip_placed(struct iso_stream *stream, const struct iso_wire_header *header,
                          const char *body)
{
    ISO_ASSERT(header->sequence == (uint32_t)(stream->received + 1));
    if (header->type == ISO_WIRE_RECORDS) {
        iso_streams_count(stream->owner, ISO_COUNT_RECORDS);
        return iso_decode_put_size(body);
    }
    stream->answering->awaited--;
    skip_answered(stream);
    return 0;
}

void iso_streams_receive(void *owner, int source, const void *message, size_t bytes, size_t placed)
{
    struct iso_streams *streams = owner;
    ISO_ASSERT(source >= 0 && source < streams->config.n_pes);
    struct iso_stream *stream = iso_stream_to(streams, source);
    struct iso_wire_header header;
    if (bytes < sizeof header || bytes > ISO_LINK_SHORT_MESSAGE + ISO_WIRE_MAX_PAYLOAD)
        refuse(source, "its size is out of range");
    memcpy(&header, message, sizeof header);
    if (header.type >= ISO_WIRE_TYPE_COUNT)
        refuse(source, "it is of no known type");
    size_t skipped = sizeof header;
    if (placed > 0)
        skipped += skip_placed(stream, &header, (const char *)message + skipped);
    take_message(stream, &header, (const char *)message + skipped, bytes - skipped);
    iso_streams_note_event(streams);
}
