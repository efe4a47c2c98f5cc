/* Once all members have arrived, each reads its neighbours' blocks, which leaves them in its own
 * cache. Blocks for other nodes are written there, and counted by their receivers, so nobody waits
 * for an answer.
 *
 * Short blocks are gathered by node: the members of a node share out the other nodes, and each
 * sends everybody's blocks for those. What one PE sends to one node travels together, so there is
 * a message for each pair of nodes rather than for each PE and node. */
#include "runtime/coll/collectives.h"
#include "runtime/comm/rma.h"

#define LONGEST_GATHERED 256
#define BUFFER_SIZE (32 * LONGEST_GATHERED)

/* A block is what one member has for another. */
static size_t block_bytes(const struct iso_strides *strides)
{
    return strides->block * strides->count;
}

static struct iso_place source_for(const struct iso_operands *call,
                                   const struct iso_strides *strides, int member)
{
    return iso_place_plus(call->source, (size_t)member * strides->source * strides->count);
}

static struct iso_place dest_from(const struct iso_operands *call,
                                  const struct iso_strides *strides, int member)
{
    return iso_place_plus(call->dest, (size_t)member * strides->dest * strides->count);
}

/* The same on all members, who must know how many deliveries to expect. */
static bool is_gathered(const struct iso_operands *call, const struct iso_strides *strides)
{
    return block_bytes(strides) <= LONGEST_GATHERED &&
           (call->source.region < ISO_REGION_GLOBALS || !iso_facts->unmapped_globals);
}

static struct iso_strides packing(const struct iso_strides *strides)
{
    return (struct iso_strides){strides->block, strides->source, strides->block, strides->count};
}

/* The blocks of this node's members, of which consecutive ones are one transfer. */
static void put_gathered(const struct iso_operands *call, const struct iso_strides *strides,
                         int target)
{
    const struct iso_team *team = call->team;
    struct iso_strides pack = packing(strides);
    size_t bytes = block_bytes(strides);
    char buffer[BUFFER_SIZE];
    for (int first = 0, end; first < team->local_size; first = end) {
        size_t blocks = 0;
        end = first;
        do {
            iso_copy_strided(buffer + blocks++ * bytes,
                             iso_mapped(team->local_pes[end], source_for(call, strides, target)),
                             &pack);
        } while (++end < team->local_size && (blocks + 1) * bytes <= sizeof buffer &&
                 team->local_members[end] == team->local_members[end - 1] + 1);
        iso_put_strided(iso_context_of(call), iso_member(&team->members, target),
                        dest_from(call, strides, team->local_members[first]), buffer,
                        &(struct iso_strides){strides->dest, strides->block, strides->block,
                                              blocks * strides->count},
                        ISO_RMA_MORE);
    }
}

static void put_own(const struct iso_operands *call, const struct iso_strides *strides, int target)
{
    iso_put_strided(iso_context_of(call), iso_member(&call->team->members, target),
                    dest_from(call, strides, call->team->index),
                    iso_own(source_for(call, strides, target)), strides,
                    ISO_RMA_MORE | ISO_RMA_RECLAIMED);
}

static void signal_delivery(const struct iso_operands *call, const struct iso_strides *strides,
                            int target)
{
    (void)strides;
    iso_atomic(iso_context_of(call), iso_member(&call->team->members, target),
               iso_slot_place(&iso_own_slot(call->team)->deliveries),
               &(struct iso_atomic){ISO_ATOMIC_ADD, sizeof(uint64_t), 1, 0}, NULL, ISO_RMA_MORE);
}

/* Each node starts with the one after it, so that they do not all send to the same. */
static void for_each_target(const struct iso_operands *call, const struct iso_strides *strides,
                            void (*send)(const struct iso_operands *, const struct iso_strides *,
                                         int target))
{
    const struct iso_team *team = call->team;
    bool gathered = is_gathered(call, strides);
    for (int i = 1, own = iso_team_run_of(team, team->index); i < team->run_count; i++) {
        const struct iso_run *run = &team->runs[(own + i) % team->run_count];
        int distance = (run->node - team->node_index + team->node_count) % team->node_count;
        if (distance == 0 || (gathered && (distance - 1) % team->local_size != team->local_index))
            continue;
        for (int target = run->first; target < run[1].first; target++)
            send(call, strides, target);
    }
}

static void transfer(const struct iso_operands *call, const struct iso_step *step)
{
    const struct iso_team *team = call->team;
    const struct iso_strides *strides = &step->strides;
    struct iso_context *context = iso_context_of(call);
    if (team->node_count > 1) {
        for_each_target(call, strides, is_gathered(call, strides) ? put_gathered : put_own);
        iso_fence(context);
        for_each_target(call, strides, signal_delivery);
        iso_flush();
    }
    struct iso_place source = source_for(call, strides, team->index);
    bool is_pending = false;
    for (int i = 0, peer = team->local_index; i < team->local_size; i++) {
        int pe = team->local_pes[peer];
        iso_get_strided(context, pe, iso_own(dest_from(call, strides, team->local_members[peer])),
                        source, strides, ISO_RMA_MORE | ISO_RMA_NONBLOCKING);
        is_pending |= !iso_mapped(pe, source);
        peer = peer + 1 < team->local_size ? peer + 1 : 0;
    }
    if (is_pending)
        iso_complete(context);
    if (team->node_count > 1)
        iso_reclaim(context);
}

static void unpack(const struct iso_operands *call, const struct iso_step *step)
{
    iso_copy_strided(iso_own(call->dest), step->from, &step->strides);
}

/* The whole table of blocks, with a row for each receiver, fits in an exchange. */
static void exchange_table(const struct iso_operands *call, const struct iso_strides *strides)
{
    const struct iso_team *team = call->team;
    size_t size = (size_t)team->members.size;
    size_t row = size * block_bytes(strides);
    struct iso_strides pack = packing(strides);
    char stack[ISO_EXCHANGE_BYTES];
    char *table = iso_buffer(call, stack, size * row);
    memset(table, 0, size * row);
    for (int target = 0; target < team->members.size; target++)
        iso_copy_strided(table + (size_t)target * row + (size_t)team->index * block_bytes(strides),
                         iso_own(source_for(call, strides, target)), &pack);
    iso_step_exchange_pieces(call, table, size * row);
    iso_step(call, &(struct iso_step){.act = unpack,
                                      .from = table + (size_t)team->index * row,
                                      .strides = {strides->dest, strides->block, strides->block,
                                                  size * strides->count}});
}

void iso_alltoall(struct iso_operands *call, const struct iso_strides *strides)
{
    struct iso_team *team = call->team;
    size_t size = (size_t)team->members.size;
    size_t bytes = block_bytes(strides);
    iso_label(call, ISO_ALLTOALL, bytes, 0);
    if (bytes > 0 && iso_saturating_mul(bytes, size * size) <= ISO_EXCHANGE_BYTES) {
        exchange_table(call, strides);
        return;
    }
    iso_step_exchange(call, NULL);
    if (bytes == 0)
        return;
    iso_step(call, &(struct iso_step){.act = transfer, .bytes = bytes * size, .strides = *strides});
    if (team->node_count > 1) {
        team->deliveries += is_gathered(call, strides) ? (size_t)team->node_count - 1
                                                       : size - (size_t)team->local_size;
        iso_step(call, &(struct iso_step){&iso_own_slot(team)->deliveries, team->deliveries, -1});
    }
    iso_step_node_barrier(call); /* the neighbours have read this PE's source */
}
