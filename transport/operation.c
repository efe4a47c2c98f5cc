/* Chooses the way of a put or a get, and takes it through its stages. */
#include "base/assert.h"
#include "transport/lane.h"
#include "transport/rma.h"
#include "transport/tuning.h"

/* With no batches, all but words are. */
static bool is_large(const struct iso_lanes *lanes, size_t bytes, unsigned flags)
{
    return lanes->batching || (flags & ISO_NET_UNTRACKED) ? bytes >= ISO_WIRE_MAX_DATA
                                                          : bytes > sizeof(uint64_t);
}

/* Whether a small transfer has no records ahead of it, and nothing to share a batch with. */
static bool is_lone_transfer(struct iso_lane *lane, const struct iso_operation *op)
{
    bool is_get = op->kind == ISO_OPERATION_GET;
    if (!(is_get ? !(op->flags & (ISO_NET_NONBLOCKING | ISO_NET_IN_TASK))
                 : op->is_alone && !op->atomic) ||
        op->parts[0].remote.region == ISO_REGION_ARENA || lane->sender.open_count > 0 ||
        !iso_completion_is_all_unordered(&lane->completion))
        return false;
    if (is_get || lane->puts_without_rma == 0)
        return true;
    lane->puts_without_rma--;
    return false;
}

static void choose_ways(struct iso_lane *lane, struct iso_operation *op)
{
    const struct iso_lanes *lanes = lane->lanes;
    const struct iso_link_limits *limits = &lanes->engine->link->limits;
    for (struct iso_part *part = op->parts; !op->strides && part < op->parts + ISO_MOST_PARTS;
         part++) {
        if (lanes->rma && part->bytes > 0 &&
            part->remote.region != ISO_REGION_RELOCATED && /* which is read-only, and has no keys */
            (is_large(lanes, part->bytes, op->flags) || is_lone_transfer(lane, op)))
            part->way = ISO_BY_RMA;
        else if (iso_min(part->bytes, limits->payload) >= ISO_SHORTEST_ZERO_COPY &&
                 !limits->pins_payloads)
            part->way = ISO_BY_ZERO_COPY;
    }
}

static bool transfer(struct iso_lane *lane, struct iso_operation *op)
{
    for (struct iso_part *part = op->parts; part < op->parts + ISO_MOST_PARTS; part++)
        if (part->way == ISO_BY_RMA &&
            !(iso_lane_order_transfer(lane, op) &&
              iso_rma_start(lane->lanes->rma, &lane->completion, op, part)))
            return false;
    if (op->transfers > 0 && op->atomic) {
        op->is_alone = true; /* after such a wait, it gains nothing by waiting for company */
        return iso_lane_complete_transfers(lane, op);
    }
    if (op->transfers == 0 || (op->flags & ISO_NET_NONBLOCKING))
        return true;
    op->ticket = (struct iso_ticket){
        &op->released, op->transfers,
        op->kind == ISO_OPERATION_GET ? ISO_TICKET_ANSWER : ISO_TICKET_SOURCE, op->pe};
    return iso_ticket_is_due(&op->ticket);
}

static bool advance(struct iso_lane *lane, struct iso_operation *op)
{
    if (op->stage == ISO_STAGE_NEW) {
        op->size = op->parts[0].bytes + op->parts[1].bytes;
        op->is_alone = !iso_operation_is_awaited(op) &&
                       !(op->flags & (ISO_NET_MORE | ISO_NET_UNTRACKED)) &&
                       iso_sender_begins_burst(&lane->sender);
        op->fences = __atomic_load_n(&lane->fences, __ATOMIC_RELAXED);
        choose_ways(lane, op);
        op->stage = ISO_STAGE_RMA;
    }
    if (op->stage == ISO_STAGE_RMA && !transfer(lane, op))
        return false;
    if (op->stage <= ISO_STAGE_RECORDS) {
        op->stage = ISO_STAGE_RECORDS;
        if (!iso_lane_write(lane, op))
            return false;
    }
    op->stage = ISO_STAGE_SOURCES;
    return !op->has_zero_copy || (op->flags & ISO_NET_NONBLOCKING) ||
           iso_lane_reclaim(lane, op, &op->sources);
}

bool iso_lane_issue(struct iso_lane *lane, struct iso_operation *operation)
{
    operation->ticket.counter = NULL;
    iso_biased_lock(&lane->lock);
    bool is_accepted = operation->kind <= ISO_OPERATION_GET ? advance(lane, operation)
                                                            : iso_lane_order(lane, operation);
    iso_biased_unlock(&lane->lock);
    ISO_ASSERT(is_accepted || operation->ticket.counter);
    return is_accepted;
}
