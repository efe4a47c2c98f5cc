/* The sending half of the streams. */
#include "transport/streams.h"

#include "base/assert.h"
#include "transport/allocate.h"
#include "transport/tuning.h"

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

/* Even once a later connection has delivered it, an earlier one may still read the payload. That of
 * an answer lies in a region, which stays mapped. */
static bool reads_source(const struct iso_batch *batch)
{
    return batch->sends > 0 && iso_batch_payload(batch) > 0 && !batch->owns_payload &&
           batch->header.type != ISO_WIRE_REPLIES;
}

static void free_source(struct iso_batch *batch)
{
    if (batch->sources)
        LIST_REMOVE(batch, source_entry);
    batch->sources = NULL;
}

static void on_sent(struct iso_link_request *request, bool succeeded)
{
    (void)succeeded; /* only an acknowledgement shows that it has arrived */
    struct iso_batch *batch = (struct iso_batch *)request;
    struct iso_stream *stream = batch->pending.stream;
    ISO_ASSERT(batch->sends > 0 && stream->owner->sends > 0);
    stream->owner->sends--;
    if (--batch->sends > 0)
        return;
    if (batch->is_retired) {
        iso_batch_give_back(&stream->owner->pool, batch);
    } else if (iso_batch_payload(batch) > 0) {
        iso_streams_note_event(stream->owner);
        iso_stream_retire(stream);
    }
}

bool iso_streams_reclaim(struct iso_streams *streams, struct iso_sources *sources)
{
    size_t bytes = 0;
    bool is_sending = false;
    for (const struct iso_batch *batch = LIST_FIRST(sources); batch;
         batch = LIST_NEXT(batch, source_entry)) { /* the newest first */
        bytes += iso_batch_payload(batch);
        is_sending |= !batch->was_sent || batch->sends > 0;
        if (bytes > ISO_LONGEST_RECLAIM_COPY)
            iso_stream_ask(batch->pending.stream, batch->pending.number);
    }
    if (is_sending || bytes > ISO_LONGEST_RECLAIM_COPY)
        return false;
    while (!LIST_EMPTY(sources)) {
        iso_batch_copy_payload(&streams->pool, LIST_FIRST(sources));
        free_source(LIST_FIRST(sources));
    }
    return true;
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

uint64_t iso_stream_append(struct iso_stream *stream, struct iso_batch *batch,
                           enum iso_counter reason)
{
    ISO_ASSERT(reason < ISO_REASONS);
    struct iso_streams *streams = stream->owner;
    iso_streams_count(streams, reason);
    batch->pending.stream = stream;
    batch->pending.pe = stream->pe;
    batch->pending.number = ++stream->sent;
    if (batch->sources)
        LIST_INSERT_HEAD(batch->sources, batch, source_entry);
    *(stream->oldest ? &stream->newest->next : &stream->oldest) = batch;
    stream->newest = batch;
    if (!stream->unsent)
        stream->unsent = batch;
    if (!stream->answering && awaits_answers(batch))
        stream->answering = batch;
    if (reason != ISO_LEFT_ANSWERS)
        stream->one_way = stream->sent;
    stream->in_flight += batch->in_flight;
    stream->unasked += batch->in_flight;
    stream->answers += batch->answers;
    streams->in_flight += batch->in_flight;

    if (awaits_answers(batch)) { /* which will acknowledge it */
        stream->asked = stream->sent;
        stream->unasked = 0;
    }
    if (batch->asks || stream->unasked >= ISO_ASK_AFTER_BYTES ||
        stream->sent - iso_max(stream->asked, stream->acknowledged) >= ISO_ASK_AFTER_BATCHES ||
        (batch->order > ISO_BATCH_SMALLEST && streams->in_flight >= ISO_MOST_IN_FLIGHT / 2))
        iso_stream_ask(stream, stream->sent);
    iso_stream_make_due(stream);
    return stream->sent;
}

/* Returns false if the link has no room. */
static bool send_batch(struct iso_stream *stream, struct iso_batch *batch)
{
    struct iso_link *link = stream->owner->config.link;
    bool is_current = batch->sends == 0; /* or else an old connection may be reading the header */
    bool asks = is_current && stream->must_ask && batch->pending.number == stream->sent;
    bool was_sent = batch->was_sent;
    if (is_current)
        batch->header = (struct iso_wire_header){
            .sequence = (uint32_t)batch->pending.number,
            .acknowledged = (uint32_t)stream->received,
            .generation = (uint16_t)stream->generation,
            .type = batch->header.type,
            .wants_acknowledgement = asks,
        };
    batch->request.done = on_sent;
    batch->was_sent = true;
    batch->sends++;
    stream->owner->sends++;
    if (!link->ops->send(link, stream->pe, batch->parts, &batch->request)) {
        batch->was_sent = was_sent;
        batch->sends--;
        stream->owner->sends--;
        return false;
    }
    stream->owner->counters.of[ISO_COUNT_RESENDS] += was_sent;
    if (is_current)
        stream->told = stream->received;
    if (asks) {
        stream->must_ask = false;
        stream->asked = stream->sent;
        stream->unasked = 0;
    }
    return true;
}

/* It names the last batch, so that a peer which has yet to get that will answer when it has. */
static bool send_control(struct iso_stream *stream)
{
    struct iso_batch *batch = iso_batch_take(&stream->owner->pool, ISO_BATCH_SMALLEST);
    iso_batch_seal(batch, ISO_WIRE_CONTROL, batch->body, iso_batch_end(batch));
    batch->pending = (struct iso_pending){.stream = stream, .number = stream->sent};
    batch->is_retired = true;
    if (!send_batch(stream, batch)) {
        iso_batch_give_back(&stream->owner->pool, batch);
        return false;
    }
    iso_streams_count(stream->owner, ISO_COUNT_ACKNOWLEDGEMENTS);
    return true;
}

static bool transmit(struct iso_stream *stream)
{
    bool is_current = false; /* the last message had a new header */
    while (stream->unsent && !stream->has_failed) {
        struct iso_batch *batch = stream->unsent;
        bool is_missing = batch->pending.number > stream->acknowledged;
        is_current = is_missing && batch->sends == 0;
        if (is_missing && !send_batch(stream, batch))
            return false;
        stream->unsent = batch->next;
    }
    return is_current || stream->has_failed || send_control(stream);
}

void iso_streams_transmit(struct iso_streams *streams)
{
    while (streams->due) {
        struct iso_stream *stream = streams->due;
        streams->due = stream->next_due;
        stream->is_due = !transmit(stream);
        if (stream->is_due) {
            iso_streams_count(streams, ISO_COUNT_LINK_STALLS);
            stream->next_due = streams->refused;
            streams->refused = stream;
        }
    }
}

void iso_streams_retry(struct iso_streams *streams)
{
    while (streams->refused) {
        struct iso_stream *stream = streams->refused;
        streams->refused = stream->next_due;
        stream->next_due = streams->due;
        streams->due = stream;
    }
    iso_streams_transmit(streams);
}

bool iso_stream_claim_credit(struct iso_stream *stream, unsigned order, size_t answer_window)
{
    struct iso_streams *streams = stream->owner;
    if (stream->answers >= answer_window)
        return false;
    if (stream->in_flight >= ISO_WINDOW) {
        iso_stream_ask(stream, stream->sent);
        return false;
    }
    /* Peers that have stalled must not keep a lone operation from one that has not. */
    if (streams->in_flight < ISO_MOST_IN_FLIGHT ||
        (order == ISO_BATCH_SMALLEST && stream->in_flight < ISO_LINK_SHORT_MESSAGE))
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
    stream->oldest = batch->next;
    if (stream->unsent == batch) /* it was about to be sent again */
        stream->unsent = batch->next;
    stream->in_flight -= batch->in_flight;
    stream->answers -= batch->answers;
    streams->in_flight -= batch->in_flight;
    free_source(batch);
    if (batch->completions)
        __atomic_store_n(batch->completions, *batch->completions + 1, __ATOMIC_RELEASE);
    iso_completion_remove(&batch->pending);
    __atomic_store_n(&stream->completed, stream->completed + 1, __ATOMIC_RELEASE);
    batch->is_retired = true;
    if (batch->sends == 0)
        iso_batch_give_back(&streams->pool, batch);
}

void iso_stream_retire(struct iso_stream *stream)
{
    while (stream->oldest && stream->completed < stream->acknowledged &&
           !awaits_answers(stream->oldest) && !reads_source(stream->oldest))
        retire_oldest(stream);
    if (!stream->oldest)
        stream->unasked = 0;
}

void iso_stream_reconnect(struct iso_stream *stream, unsigned generation)
{
    struct iso_link *link = stream->owner->config.link;
    bool has_worked = stream->is_heard && !stream->has_failed;
    iso_streams_count(stream->owner, ISO_COUNT_RECONNECTIONS);
    stream->generation = generation;
    stream->is_heard = stream->has_failed = false;
    link->ops->reconnect(link, stream->pe, generation, has_worked);
    stream->unsent = stream->oldest;
    stream->must_ask = true;
    iso_stream_make_due(stream);
}

bool iso_stream_is_held_by_old_connection(const struct iso_stream *stream)
{
    return stream->completed < stream->acknowledged && reads_source(stream->oldest);
}

/* An answer that is held up counts at the PE that waits for it. */
bool iso_streams_are_delivering(struct iso_streams *streams)
{
    bool is_delivering = streams->transfers > 0;
    for (struct iso_stream *stream = streams->all; stream; stream = stream->next) {
        iso_stream_ask(stream, stream->one_way);
        is_delivering |= stream->completed < stream->one_way;
    }
    return is_delivering;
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
