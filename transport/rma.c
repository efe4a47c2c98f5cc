#include "transport/rma.h"

#include "transport/allocate.h"

/* The part of a transfer that lies in one window. */
struct piece {
    struct iso_link_request released; /* first */
    struct iso_link_request completed;
    struct iso_pending pending;
    struct iso_rma *rma;
    struct iso_key *key;
    struct iso_link_transfer transfer;
    struct iso_local_piece held;
    char *local;
    uint64_t *released_count; /* of an operation that waits for its memory */
};

static size_t bytes_in_flight(const struct piece *piece)
{
    return iso_max(piece->transfer.bytes, ISO_LEAST_RMA_PIECE);
}

static void count_release(uint64_t *count)
{
    if (count)
        __atomic_store_n(count, *count + 1, __ATOMIC_RELEASE);
}

static void on_released(struct iso_link_request *request, bool succeeded)
{
    struct piece *piece = (struct piece *)request;
    if (!succeeded)
        iso_liveness_lose_data(&piece->rma->engine->liveness, piece->pending.pe);
    else if (piece->held.bounce && !piece->transfer.is_put)
        iso_copy(piece->local, piece->held.bounce->bytes, piece->transfer.bytes);
    iso_registry_let_go(&piece->rma->registry, &piece->held);
    if (succeeded) /* or else the process is ending, and the caller must not go on */
        count_release(piece->released_count);
}

static void drop(struct piece *piece)
{
    struct iso_rma *rma = piece->rma;
    rma->in_flight -= bytes_in_flight(piece);
    iso_stream_to(&rma->engine->streams, piece->pending.pe)->transfers--;
    rma->engine->streams.transfers--;
    iso_keys_let_go(&rma->keys, piece->key);
    iso_completion_remove(&piece->pending);
    free(piece);
}

static void on_completed(struct iso_link_request *request, bool succeeded)
{
    struct piece *piece = (struct piece *)((char *)request - offsetof(struct piece, completed));
    if (!succeeded)
        iso_liveness_lose_data(&piece->rma->engine->liveness, piece->pending.pe);
    iso_streams_note_event(&piece->rma->engine->streams);
    drop(piece);
}

/* Starts the part's next piece, which takes over the hold on the key. */
static enum iso_link_outcome start_piece(struct iso_rma *rma, struct iso_completion *completion,
                                         struct iso_operation *op, struct iso_part *part,
                                         struct iso_key *key)
{
    struct iso_link *link = rma->engine->link;
    bool is_put = op->kind == ISO_OPERATION_PUT;
    size_t offset = part->remote.offset - key->start.offset;
    /* A link may take a failure to register for one of the connection, so that is done first. */
    struct iso_local_piece held = iso_registry_hold(
        &rma->registry, part->local, iso_min(part->bytes, key->size - offset), op->size);
    size_t bytes = held.bytes;
    char *local = held.bounce ? held.bounce->bytes : part->local;
    uint64_t *released = op->flags & ISO_NET_NONBLOCKING ? NULL : &op->released;
    bool is_copied = is_put && held.bounce;
    if (is_copied)
        iso_copy(local, part->local, bytes);
    struct piece *piece = iso_net_reallocate(NULL, sizeof *piece);
    *piece = (struct piece){
        .released = {on_released},
        .completed = {on_completed},
        .pending = {.pe = op->pe, .unordered = is_put},
        .rma = rma,
        .key = key,
        .transfer = {is_put, local, held.memory, bytes, key->address + offset, key->handle},
        .held = held,
        .local = part->local,
        .released_count = is_copied ? NULL : released,
    };
    rma->in_flight += bytes_in_flight(piece);
    iso_stream_to(&rma->engine->streams, op->pe)->transfers++;
    rma->engine->streams.transfers++;
    iso_completion_add(completion, &piece->pending);

    enum iso_link_outcome outcome =
        held.memory
            ? link->rma->transfer(link, &piece->transfer, &piece->released, &piece->completed)
            : ISO_LINK_STALE_KEY;
    if (outcome != ISO_LINK_STARTED) {
        if (held.memory && outcome == ISO_LINK_STALE_KEY)
            iso_keys_forget(&rma->keys, key);
        iso_registry_let_go(&rma->registry, &held);
        drop(piece);
        return outcome;
    }
    iso_streams_count(&rma->engine->streams, ISO_COUNT_TRANSFERS);
    count_release(is_copied ? released : NULL);
    op->transfers++;
    part->remote.offset += bytes;
    part->local += bytes;
    part->bytes -= bytes;
    return outcome;
}

bool iso_rma_start(struct iso_rma *rma, struct iso_completion *completion,
                   struct iso_operation *operation, struct iso_part *part)
{
    struct iso_engine *engine = rma->engine;
    struct iso_ticket *ticket = &operation->ticket;
    enum iso_link_outcome outcome = ISO_LINK_STARTED;
    iso_engine_lock(engine);
    while (part->bytes > 0 && outcome == ISO_LINK_STARTED) {
        struct iso_key *key = NULL;
        if (rma->in_flight >= ISO_MOST_RMA)
            outcome = ISO_LINK_NO_ROOM;
        else if (!(key = iso_keys_hold(&rma->keys, operation->pe, part->remote, operation->size,
                                       ticket)))
            break;
        else
            outcome = start_piece(rma, completion, operation, part, key);
    }
    /* To a dead peer, a link may only ever say that it has no room. */
    iso_stream_to(&engine->streams, operation->pe)->awaits_room = outcome == ISO_LINK_NO_ROOM;
    if (outcome == ISO_LINK_NO_ROOM)
        *ticket = iso_engine_next_event(engine, ISO_TICKET_ROOM, operation->pe);
    iso_engine_transmit(engine);
    iso_engine_unlock(engine);
    if (!ticket->counter)
        part->way = ISO_BY_COPY;
    return !ticket->counter;
}
