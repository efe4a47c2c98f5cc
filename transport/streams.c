/* The sending half of the streams. */
#include "transport/streams.h"

#include "base/assert.h"
#include "transport/allocate.h"

/* Bounds on the weight of incomplete batches: to one peer, and to all. */
#define WINDOW (4 * ISO_MIB)
#define MAX_WEIGHT (16 * ISO_MIB)

/* An acknowledgement is asked for early enough not to stall the stream, and rarely otherwise. */
#define ASK_AFTER_WEIGHT (WINDOW / 4)
#define ASK_AFTER_BATCHES 64

iso_status iso_streams_open(struct iso_streams *streams, const struct iso_streams_config *config)
{
    *streams = (struct iso_streams){.config = *config};
    streams->by_pe = calloc((size_t)config->n_pes, sizeof(struct iso_stream *));
    return streams->by_pe ? ISO_OK
                          : iso_fail("malloc has no memory for a table of %d PEs", config->n_pes);
}

struct iso_stream *iso_stream_to(struct iso_streams *streams, int pe)
{
    if (ISO_LIKELY(streams->by_pe[pe]))
        return streams->by_pe[pe];
    struct iso_stream *stream = iso_net_zeroed(sizeof *stream);
    stream->owner = streams;
    stream->pe = pe;
    stream->sent = stream->asked = stream->acknowledged = stream->completed = stream->received =
        stream->told = stream->wanted = streams->config.first_number;
    stream->next = streams->all;
    return streams->all = streams->by_pe[pe] = stream;
}

static bool awaits_answers(const struct iso_batch *batch)
{
    return batch->awaited != batch->last_awaited;
}

static void return_loan(struct iso_batch *batch)
{
    if (!batch->loans)
        return;
    --*batch->loans;
    batch->loans = NULL;
    batch->is_spent = true;
}

static void release_if_done(struct iso_streams *streams, struct iso_batch *batch)
{
    if (!batch->is_retired || batch->sends > 0)
        return;
    return_loan(batch);
    iso_batch_give_back(&streams->pool, batch);
}

/* A connection that has yet to work, or has failed, is given up with no further report. */
static bool will_arrive_or_be_missed(const struct iso_batch *batch)
{
    const struct iso_stream *stream = batch->pending.stream;
    return batch->generation == stream->generation && stream->is_proven && !stream->has_failed;
}

static void on_sent(struct iso_link_request *request, bool succeeded)
{
    struct iso_batch *batch = (struct iso_batch *)request;
    struct iso_streams *streams = batch->pending.stream->owner;
    ISO_ASSERT(batch->sends > 0 && streams->sends > 0);
    streams->sends--;
    if (--batch->sends == 0 && succeeded && batch->loans && will_arrive_or_be_missed(batch))
        return_loan(batch); /* otherwise the loan lasts until it is acknowledged */
    release_if_done(streams, batch);
}

void iso_stream_make_due(struct iso_stream *stream)
{
    if (stream->is_due)
        return;
    stream->is_due = true;
    stream->next_due = stream->owner->due;
    stream->owner->due = stream;
}

void iso_stream_ask(struct iso_stream *stream, uint64_t number)
{
    if (number <= stream->asked || number <= stream->acknowledged)
        return;
    stream->must_ask = true;
    iso_stream_make_due(stream);
}

uint64_t iso_stream_append(struct iso_stream *stream, struct iso_batch *batch)
{
    struct iso_streams *streams = stream->owner;
    batch->pending.stream = stream;
    batch->pending.pe = stream->pe;
    batch->pending.number = ++stream->sent;
    batch->weight += iso_batch_lent_bytes(batch);
    if (batch->loans)
        ++*batch->loans;
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = batch;
    stream->newest = batch;
    if (!stream->unsent)
        stream->unsent = batch;
    if (!stream->answering && awaits_answers(batch))
        stream->answering = batch;
    stream->weight += batch->weight;
    stream->unasked_weight += batch->weight;
    streams->weight += batch->weight;

    if (awaits_answers(batch)) { /* which will acknowledge it */
        stream->asked = stream->sent;
        stream->unasked_weight = 0;
    }
    uint64_t unasked = stream->sent - iso_max(stream->asked, stream->acknowledged);
    if (stream->unasked_weight >= ASK_AFTER_WEIGHT || unasked >= ASK_AFTER_BATCHES ||
        (batch->order > ISO_BATCH_SMALLEST && streams->weight >= MAX_WEIGHT / 2) ||
        (!stream->is_proven && (batch->order > ISO_BATCH_SMALLEST || batch->loans)))
        iso_stream_ask(stream, stream->sent);
    iso_stream_make_due(stream);
    return stream->sent;
}

static void fill_header(struct iso_stream *stream, struct iso_batch *batch)
{
    const struct iso_streams_config *config = &stream->owner->config;
    bool asks = stream->must_ask && batch->pending.number == stream->sent;
    batch->header = (struct iso_wire_header){
        .token = config->token,
        .source = (uint32_t)config->pe,
        .sequence = (uint32_t)batch->pending.number,
        .acknowledged = (uint32_t)stream->received,
        .generation = (uint16_t)stream->generation,
        .type = batch->header.type,
        .wants_acknowledgement = asks,
    };
    stream->told = stream->received;
    if (asks) {
        stream->must_ask = false;
        stream->asked = stream->sent;
        stream->unasked_weight = 0;
    }
}

static void send_batch(struct iso_stream *stream, struct iso_batch *batch)
{
    struct iso_link *link = stream->owner->config.link;
    batch->request.done = on_sent;
    batch->generation = stream->generation;
    batch->sends++;
    stream->owner->sends++;
    link->ops->send(link, stream->pe, batch->parts, &batch->request);
}

/* It names the last batch, so that a peer which has yet to get that will answer when it has. */
static void send_control(struct iso_stream *stream)
{
    struct iso_batch *batch = iso_batch_take(&stream->owner->pool, ISO_BATCH_SMALLEST);
    iso_batch_seal(batch, ISO_WIRE_CONTROL, batch->body, iso_batch_end(batch));
    batch->pending = (struct iso_pending){.stream = stream, .number = stream->sent};
    batch->is_retired = true;
    fill_header(stream, batch);
    send_batch(stream, batch);
}

static void transmit(struct iso_stream *stream)
{
    bool is_current = false; /* a new header has left */
    while (stream->unsent && !stream->has_failed) {
        struct iso_batch *batch = stream->unsent;
        stream->unsent = batch->next;
        /* The old connection may still be reading the header of one that is sent again. */
        is_current = !batch->request.done;
        if (is_current)
            fill_header(stream, batch);
        if (!batch->is_spent && batch->pending.number > stream->acknowledged)
            send_batch(stream, batch);
    }
    if (!is_current && !stream->has_failed)
        send_control(stream);
}

void iso_streams_transmit(struct iso_streams *streams)
{
    while (streams->due) {
        struct iso_stream *stream = streams->due;
        streams->due = stream->next_due;
        stream->is_due = false;
        transmit(stream);
    }
}

bool iso_stream_claim_credit(struct iso_stream *stream, unsigned order)
{
    struct iso_streams *streams = stream->owner;
    if (stream->weight >= WINDOW) {
        iso_stream_ask(stream, stream->sent);
        return false;
    }
    /* Peers that have stalled must not keep a lone operation from one that has not. */
    if (streams->weight < MAX_WEIGHT ||
        (order == ISO_BATCH_SMALLEST && stream->weight < ISO_WIRE_MAX_BATCH))
        return true;
    for (struct iso_stream *other = streams->all; other; other = other->next)
        iso_stream_ask(other, other->sent);
    return false;
}

static void retire_oldest(struct iso_stream *stream)
{
    struct iso_streams *streams = stream->owner;
    struct iso_batch *batch = stream->oldest;
    ISO_ASSERT(batch->pending.number == stream->completed + 1);
    stream->completed++;
    stream->oldest = batch->next;
    if (stream->unsent == batch) /* it was about to be sent again */
        stream->unsent = batch->next;
    stream->weight -= batch->weight;
    streams->weight -= batch->weight;
    iso_completion_remove(&batch->pending);
    batch->is_retired = true;
    release_if_done(streams, batch);
}

void iso_stream_retire(struct iso_stream *stream)
{
    while (stream->oldest && stream->completed < stream->acknowledged &&
           !awaits_answers(stream->oldest))
        retire_oldest(stream);
    if (!stream->oldest)
        stream->unasked_weight = 0;
}

void iso_stream_reconnect(struct iso_stream *stream, unsigned generation)
{
    struct iso_link *link = stream->owner->config.link;
    ISO_ASSERT(stream->is_heard || !stream->is_proven);
    /* One that has worked may only be slow, and may hold data that cannot be sent again. */
    bool keep = stream->is_heard && !stream->has_failed;
    stream->generation = generation;
    stream->is_heard = stream->is_proven = stream->has_failed = false;
    link->ops->reconnect(link, stream->pe, generation, keep);
    stream->unsent = stream->oldest;
    stream->must_ask = true;
    iso_stream_make_due(stream);
}

bool iso_stream_lost_a_loan(const struct iso_stream *stream, unsigned generation)
{
    for (const struct iso_batch *batch = stream->oldest; batch; batch = batch->next)
        if (batch->is_spent && batch->generation == generation &&
            batch->pending.number > stream->acknowledged)
            return true;
    return false;
}

bool iso_stream_is_stranded(const struct iso_stream *stream)
{
    const struct iso_batch *batch = stream->oldest;
    while (batch && batch->pending.number <= stream->acknowledged)
        batch = batch->next;
    return batch && batch->is_spent && batch->generation != stream->generation;
}

bool iso_streams_are_delivering(const struct iso_streams *streams)
{
    for (const struct iso_stream *stream = streams->all; stream; stream = stream->next)
        if (stream->answering || stream->unsent)
            return true;
    return streams->sends > 0 || streams->transfers > 0;
}

void iso_streams_close(struct iso_streams *streams)
{
    ISO_ASSERT(streams->sends == 0);
    while (streams->all) {
        struct iso_stream *stream = streams->all;
        streams->all = stream->next;
        while (stream->oldest)
            retire_oldest(stream);
        iso_stream_drop_early_batches(stream);
        free(stream->failure);
        free(stream);
    }
    iso_batch_pool_empty(&streams->pool);
    free((void *)streams->by_pe);
    *streams = (struct iso_streams){0};
}
