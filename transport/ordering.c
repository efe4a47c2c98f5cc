/* Fence and quiet. A lane's records to one target share a stream, which keeps their order. So a
 * fence has work only where something runs beside the streams: RMA, or stores to a neighbour. */
#include "transport/lane.h"
#include "transport/tuning.h"

/* Ships the lane's batches. What other threads issue between the attempts is not waited for. */
static bool complete(struct iso_lane *lane, struct iso_operation *op, struct iso_scope scope)
{
    struct iso_engine *engine = lane->lanes->engine;
    const struct iso_pending *first = NULL;
    /* A later attempt takes the lock in any case, as transfers also end when the link is abandoned.
     */
    if (op->completes || lane->sender.open_count > 0 ||
        !iso_completion_is_empty(&lane->completion)) {
        iso_engine_lock(engine);
        bool is_new = op->completes == 0;
        if (is_new) {
            iso_lane_ship_all(lane, ISO_LEFT_WAIT);
            op->completes = lane->completion.issued;
        }
        scope.issued = op->completes;
        first = iso_completion_next(&lane->completion, &scope, NULL);
        for (const struct iso_pending *pending = first; is_new && pending;
             pending = iso_completion_next(&lane->completion, &scope, pending))
            if (pending->stream)
                iso_stream_ask(pending->stream, pending->number);
        if (!first)
            iso_engine_transmit(engine);
        else if (first->stream)
            op->ticket =
                iso_engine_await_batch(engine, ISO_TICKET_COMPLETION, first->stream, first->number);
        else
            op->ticket = iso_engine_next_event(engine, ISO_TICKET_COMPLETION, first->pe);
        iso_engine_unlock(engine);
    }
    if (!first)
        op->completes = 0;
    return !first;
}

/* The receiver of the target's node may have work for it too, from before it was detached. */
static struct iso_scope scope_of(const struct iso_lane *lane, int pe)
{
    if (pe == ISO_NET_ALL_PES)
        return (struct iso_scope){0};
    int counterpart = iso_routes_counterpart(lane->lanes->routes, pe);
    return (struct iso_scope){.only_to_pes = true, .pes = {pe, counterpart}};
}

bool iso_lane_reclaim(struct iso_lane *lane, struct iso_operation *op, struct iso_sources *sources)
{
    struct iso_engine *engine = lane->lanes->engine;
    iso_engine_lock(engine);
    bool are_free = iso_streams_reclaim(&engine->streams, sources);
    if (!are_free)
        op->ticket =
            iso_engine_next_event(engine, ISO_TICKET_SOURCE, LIST_FIRST(sources)->pending.pe);
    iso_engine_unlock(engine);
    return are_free;
}

bool iso_lane_order(struct iso_lane *lane, struct iso_operation *op)
{
    if (op->kind == ISO_OPERATION_QUIET) {
        iso_pacing_note_wait(true);
        return complete(lane, op, scope_of(lane, op->pe));
    }
    if (op->stage == ISO_STAGE_NEW &&
        !complete(lane, op, (struct iso_scope){.only_unordered = true}))
        return false;
    op->stage = ISO_STAGE_SOURCES;
    return op->kind == ISO_OPERATION_FENCE || iso_lane_reclaim(lane, op, &lane->sources);
}

bool iso_lane_try_fence(struct iso_lane *lane)
{
    if (lane->lanes->rma)
        __atomic_fetch_add(&lane->fences, 1, __ATOMIC_RELAXED);
    if (!iso_completion_has_unordered(&lane->completion) &&
        !__atomic_load_n(&lane->reaches_own_node, __ATOMIC_RELAXED) &&
        __atomic_load_n(&lane->sender.flags_left, __ATOMIC_RELAXED) == 0)
        return true;
    iso_biased_lock(&lane->lock);
    bool has_unordered = iso_completion_has_unordered(&lane->completion);
    bool is_enough = !has_unordered && lane->open_to_own_node == 0;
    if (has_unordered)
        lane->puts_without_rma = ISO_PUTS_WITHOUT_RMA;
    lane->follows_fence = lane->sender.flags_left > 0;
    if (lane->follows_fence)
        lane->fast_paths = 0;
    iso_biased_unlock(&lane->lock);
    return is_enough;
}

bool iso_lane_complete_transfers(struct iso_lane *lane, struct iso_operation *op)
{
    return complete(
        lane, op,
        (struct iso_scope){.only_unordered = true, .only_to_pes = true, .pes = {op->pe, op->pe}});
}

bool iso_lane_order_transfer(struct iso_lane *lane, struct iso_operation *op)
{
    if (op->fences == 0)
        return true;
    struct iso_channel *channel =
        iso_lane_channel(lane, iso_route_to(lane->lanes->routes, op->pe).path, &op->ticket);
    if (!channel || (channel->fences < op->fences && !complete(lane, op, scope_of(lane, op->pe))))
        return false;
    channel->fences = iso_max(channel->fences, op->fences);
    op->fences = op->completes = 0; /* another thread may have got there between the attempts */
    return true;
}
