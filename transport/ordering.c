/* Fence and quiet. A lane's records to one target share a stream, which keeps their order. So a
 * fence has work only where something runs beside the streams: RMA, or stores to a neighbour. */
#include "transport/engine.h"
#include "transport/linger.h"
#include "transport/operations.h"
#include "transport/pacing.h"

/* A fence that has had to wait for a lone put makes this many more go as records. */
#define PUTS_WITHOUT_RMA 64

/* Ships the lane's batches, gives up its lock, and waits. */
static void complete(struct iso_lane *lane, struct iso_scope scope)
{
    struct iso_engine *engine = lane->lanes->engine;
    if (lane->open_count == 0 && iso_completion_is_empty(&lane->completion)) {
        iso_biased_unlock(&lane->lock);
        return;
    }
    iso_engine_lock(engine);
    iso_lane_ship_all(lane);
    iso_biased_unlock(&lane->lock);
    iso_engine_wait_for_scope(engine, &lane->completion, scope);
    iso_engine_end_polling(engine);
    iso_engine_unlock(engine);
}

/* The receiver of the target's node may have work for it too, from before it was detached. */
static struct iso_scope scope_of(const struct iso_lane *lane, int pe)
{
    const struct iso_routes *routes = lane->lanes->routes;
    int counterpart = routes->paths[iso_routes_node_of(routes, pe)].receiver;
    return (struct iso_scope){.only_to_pes = true, .pes = {pe, counterpart}};
}

void iso_lane_quiet(struct iso_lane *lane, int pe)
{
    iso_pacing_note_wait(true);
    iso_biased_lock(&lane->lock);
    complete(lane, pe == ISO_NET_ALL_PES ? (struct iso_scope){0} : scope_of(lane, pe));
    iso_linger_after_step(lane->lanes->engine);
}

void iso_lane_reclaim(struct iso_lane *lane)
{
    iso_biased_lock(&lane->lock);
    complete(lane, (struct iso_scope){.only_unordered = true});
    iso_engine_await_loans(lane->lanes->engine, &lane->loans);
}

void iso_lane_fence(struct iso_lane *lane)
{
    if (lane->lanes->rma)
        __atomic_fetch_add(&lane->fences, 1, __ATOMIC_RELAXED);
    bool has_unordered = iso_completion_has_unordered(&lane->completion);
    if (has_unordered || __atomic_load_n(&lane->reaches_own_node, __ATOMIC_RELAXED)) {
        iso_biased_lock(&lane->lock);
        if (has_unordered)
            lane->burst.avoids_rma = PUTS_WITHOUT_RMA;
        if (has_unordered || lane->open_to_own_node > 0 ||
            iso_completion_has_unordered(&lane->completion))
            complete(lane, (struct iso_scope){.only_unordered = true});
        else
            iso_biased_unlock(&lane->lock);
    }
    iso_pacing_note_fence(lane);
}

void iso_lane_complete_transfers(struct iso_lane *lane, int pe)
{
    iso_biased_lock(&lane->lock);
    complete(lane,
             (struct iso_scope){.only_unordered = true, .only_to_pes = true, .pes = {pe, pe}});
}

void iso_lane_order_transfer(struct iso_lane *lane, int pe)
{
    uint64_t fences = __atomic_load_n(&lane->fences, __ATOMIC_RELAXED);
    unsigned path = iso_route_to(lane->lanes->routes, pe).path;
    iso_biased_lock(&lane->lock);
    if (fences == 0 || (path < lane->channel_count && lane->channels[path].fences >= fences)) {
        iso_biased_unlock(&lane->lock);
        return;
    }
    complete(lane, scope_of(lane, pe));
    iso_biased_lock(&lane->lock);
    iso_lane_channel(lane, path);
    lane->channels[path].fences = iso_max(lane->channels[path].fences, fences);
    iso_biased_unlock(&lane->lock);
}
