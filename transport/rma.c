#include "transport/rma.h"

#include "transport/allocate.h"

/* A bound on what is under way, so that batches never queue for long and little is pinned. */
#define MAX_WEIGHT (16 * ISO_MIB)
#define LEAST_WEIGHT (16 * ISO_KIB) /* of a piece, which bounds their number too */

/* The part of a transfer that lies in one window. */
struct piece {
    struct iso_link_request released; /* first */
    struct iso_link_request completed;
    struct iso_pending pending;
    struct iso_rma *rma;
    struct iso_key *key;
    size_t weight;
    unsigned *unreleased; /* of a blocking transfer */
};

void iso_rma_open(struct iso_rma *rma, struct iso_engine *engine)
{
    *rma = (struct iso_rma){.engine = engine};
    iso_keys_open(&rma->keys, engine);
}

static void on_released(struct iso_link_request *request, bool succeeded)
{
    struct piece *piece = (struct piece *)request;
    if (!succeeded)
        iso_liveness_lose_data(&piece->rma->engine->liveness, piece->pending.pe);
    if (piece->unreleased)
        --*piece->unreleased;
}

static void drop(struct piece *piece)
{
    struct iso_rma *rma = piece->rma;
    rma->weight -= piece->weight;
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
    drop(piece);
}

static bool has_room(void *rma)
{
    return ((const struct iso_rma *)rma)->weight < MAX_WEIGHT;
}

/* Starts the piece at that offset into the request, and returns its size, or 0. */
static size_t start_piece(struct iso_rma *rma, const struct iso_rma_request *request, size_t at,
                          unsigned *unreleased)
{
    struct iso_link *link = rma->engine->link;
    struct iso_place remote = iso_place_plus(request->remote, at);
    iso_engine_wait(rma->engine, has_room, rma);
    struct iso_key *key = iso_keys_hold(&rma->keys, request->pe, remote, request->bytes);
    if (!key)
        return 0;
    size_t offset = remote.offset - key->start.offset;
    struct iso_link_transfer transfer = {request->is_put, (char *)request->local + at,
                                         iso_min(request->bytes - at, key->size - offset),
                                         key->address + offset, key->handle};
    struct piece *piece = iso_net_reallocate(NULL, sizeof *piece);
    *piece = (struct piece){
        .released = {on_released},
        .completed = {on_completed},
        .pending = {.pe = request->pe, .unordered = request->is_put},
        .rma = rma,
        .key = key,
        .weight = iso_max(transfer.bytes, LEAST_WEIGHT),
        .unreleased = request->is_blocking ? unreleased : NULL,
    };
    rma->weight += piece->weight;
    iso_stream_to(&rma->engine->streams, request->pe)->transfers++;
    rma->engine->streams.transfers++;
    iso_completion_add(request->completion, &piece->pending);
    *unreleased += request->is_blocking;

    enum iso_link_outcome outcome =
        link->ops->transfer(link, &transfer, &piece->released, &piece->completed);
    if (outcome == ISO_LINK_STARTED)
        return transfer.bytes;
    *unreleased -= request->is_blocking;
    if (outcome == ISO_LINK_STALE_KEY)
        iso_keys_forget(&rma->keys, key);
    drop(piece);
    return 0;
}

size_t iso_rma_transfer(struct iso_rma *rma, const struct iso_rma_request *request)
{
    if (request->remote.region == ISO_REGION_RELOCATED) /* read-only, so it has no keys */
        return 0;
    unsigned unreleased = 0;
    size_t done = 0;
    iso_engine_lock(rma->engine);
    for (size_t piece = 1; piece > 0 && done < request->bytes; done += piece)
        piece = start_piece(rma, request, done, &unreleased);
    iso_engine_wait_for_zero(rma->engine, &unreleased);
    iso_engine_transmit(rma->engine);
    iso_engine_end_polling(rma->engine);
    iso_engine_unlock(rma->engine);
    return done;
}
