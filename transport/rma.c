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
    struct iso_bounce *bounce; /* or NULL, and then the caller's memory is registered */
    char *local;
    uint64_t *released_count; /* of an operation that waits for its memory */
};

static size_t bytes_in_flight(const struct piece *piece)
{
    return iso_max(piece->transfer.bytes, ISO_LEAST_RMA_PIECE);
}

/* A link may take a failure to register for one of the connection, so that is done here first. */
static bool register_local(struct piece *piece)
{
    struct iso_link_transfer *transfer = &piece->transfer;
    struct iso_registry *registry = &piece->rma->registry;
    if (transfer->bytes >= ISO_BOUNCE_SIZE) {
        transfer->memory = iso_registry_add(registry, piece->local, transfer->bytes);
    } else if ((piece->bounce = iso_registry_take_bounce(registry))) {
        transfer->local = piece->bounce->bytes;
        transfer->memory = piece->bounce->memory;
        if (transfer->is_put)
            iso_copy(transfer->local, piece->local, transfer->bytes);
    }
    return transfer->memory;
}

static void release_local(const struct piece *piece)
{
    struct iso_link *link = piece->rma->engine->link;
    if (piece->bounce)
        iso_registry_give_back_bounce(&piece->rma->registry, piece->bounce);
    else if (piece->transfer.memory)
        link->rma->deregister(link, piece->transfer.memory);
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
    else if (piece->bounce && !piece->transfer.is_put)
        iso_copy(piece->local, piece->bounce->bytes, piece->transfer.bytes);
    release_local(piece);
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
    size_t bytes = iso_min(part->bytes, key->size - offset);
    uint64_t *released = op->flags & ISO_NET_NONBLOCKING ? NULL : &op->released;
    bool is_copied = is_put && bytes < ISO_BOUNCE_SIZE;
    struct piece *piece = iso_net_reallocate(NULL, sizeof *piece);
    *piece = (struct piece){
        .released = {on_released},
        .completed = {on_completed},
        .pending = {.pe = op->pe, .unordered = is_put},
        .rma = rma,
        .key = key,
        .transfer = {is_put, part->local, NULL, bytes, key->address + offset, key->handle},
        .local = part->local,
        .released_count = is_copied ? NULL : released,
    };
    rma->in_flight += bytes_in_flight(piece);
    iso_stream_to(&rma->engine->streams, op->pe)->transfers++;
    rma->engine->streams.transfers++;
    iso_completion_add(completion, &piece->pending);

    bool is_registered = register_local(piece);
    enum iso_link_outcome outcome =
        is_registered
            ? link->rma->transfer(link, &piece->transfer, &piece->released, &piece->completed)
            : ISO_LINK_STALE_KEY;
    if (outcome != ISO_LINK_STARTED) {
        if (is_registered && outcome == ISO_LINK_STALE_KEY)
            iso_keys_forget(&rma->keys, key);
        release_local(piece);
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
    if (outcome == ISO_LINK_NO_ROOM)
        *ticket = iso_engine_next_event(engine, ISO_TICKET_ROOM, operation->pe);
    iso_engine_transmit(engine);
    iso_engine_unlock(engine);
    if (!ticket->counter)
        part->way = ISO_BY_COPY;
    return !ticket->counter;
}
