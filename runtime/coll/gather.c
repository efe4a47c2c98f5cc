/* collect and fcollect, which always block. */
#include "runtime/coll/collectives.h"
#include "runtime/comm/rma.h"

struct layout {
    const struct iso_operands *call;
    size_t bytes;
    const size_t *offsets;
};

static size_t offset_of(const struct layout *layout, int index)
{
    return layout->offsets ? layout->offsets[index] : (size_t)index * layout->bytes;
}

/* Sends the round's partner the blocks of the members whose node, under `mask`, is or is not
 * `wanted`. Adjacent blocks go as one, and the last ones with the signal. */
static void send_blocks(const struct layout *layout, unsigned round, int mask, int wanted, bool is)
{
    const struct iso_team *team = layout->call->team;
    int partner = iso_partner(team, round);
    struct iso_place place = layout->call->dest;
    size_t bytes = 0;
    bool has_put = false;
    for (int first = 0, end; first < team->run_count; first = end + 1) {
        for (end = first; end < team->run_count && ((team->runs[end].node & mask) == wanted) == is;)
            end++;
        size_t start = offset_of(layout, team->runs[first].first);
        size_t stop = offset_of(layout, team->runs[end].first);
        if (stop == start)
            continue;
        if (bytes > 0)
            iso_put(iso_default_context(), partner, place, iso_own(place), bytes, ISO_RMA_MORE);
        has_put |= bytes > 0;
        place = iso_place_plus(layout->call->dest, start);
        bytes = stop - start;
    }
    if (has_put)
        iso_fence(iso_default_context());
    iso_pair_send(layout->call, partner, round, place, iso_own(place), bytes);
}

/* Recursive doubling: each leader receives every block once. */
static void gather_among_leaders(const struct layout *layout)
{
    const struct iso_team *team = layout->call->team;
    struct iso_cube cube = iso_cube_of(team);
    if (cube.is_extra)
        send_blocks(layout, cube.fold_round, -1, team->node_index, true);
    if (cube.fold_partner >= 0)
        iso_leader_wait(layout->call, cube.fold_round);
    if (cube.is_extra)
        return;
    for (unsigned round = 0; round < cube.fold_round; round++) {
        int mask = cube.corners - (1 << round);
        send_blocks(layout, round, mask, team->node_index & mask, true);
        iso_leader_wait(layout->call, round);
    }
    if (cube.fold_partner >= 0)
        send_blocks(layout, cube.fold_round, -1, cube.fold_partner, false);
}

static void gather(const struct layout *layout)
{
    const struct iso_operands *call = layout->call;
    struct iso_team *team = call->team;
    size_t total = offset_of(layout, team->members.size);
    size_t own_offset = offset_of(layout, team->index);
    ISO_ASSERT(!call->plan);

    if (total <= ISO_EXCHANGE_BYTES) {
        char buffer[ISO_EXCHANGE_BYTES];
        memset(buffer, 0, total);
        memcpy(buffer + own_offset, iso_own(call->source), layout->bytes);
        iso_exchange_pieces(team, call->tag, buffer, total);
        memcpy(iso_own(call->dest), buffer, total);
        return;
    }

    /* Each PE delivers its own block, as a source may be NULL, or differ, where it gives nothing.
     * Short blocks go only to the leader of a large node, as each would take a line from all. */
    bool through_leader =
        team->node_count > 1 || (!team->tree.is_flat && iso_shares_are_short(team, total));
    int receivers = through_leader ? 1 : team->local_size;
    iso_exchange(team, call->tag, NULL);
    for (int i = 1; i <= receivers && layout->bytes > 0; i++)
        iso_put(iso_default_context(), team->local_pes[(team->local_index + i) % receivers],
                iso_place_plus(call->dest, own_offset), iso_own(call->source), layout->bytes, 0);
    iso_complete_on_node(iso_default_context());
    iso_step_node_barrier(call);
    if (team->node_count > 1 && team->local_index == 0)
        gather_among_leaders(layout);
    if (through_leader)
        iso_copy_from_leader(call, total);
}

void iso_gather_all(struct iso_operands *call, size_t bytes, const size_t *offsets)
{
    iso_label(call, offsets ? ISO_COLLECT : ISO_FCOLLECT,
              offsets ? offsets[call->team->members.size] : bytes, 0);
    gather(&(struct layout){call, bytes, offsets});
}

/* The sizes are themselves gathered, in the stage. Without one, an exchange takes 124 at a time. */
void iso_gather_offsets(struct iso_team *team, size_t bytes, size_t *offsets)
{
    const size_t most = ISO_EXCHANGE_BYTES / sizeof *offsets;
    size_t size = (size_t)team->members.size;
    struct iso_operands call = {team};
    iso_label(&call, ISO_COLLECT, 0, 0);
    memset(offsets, 0, (size + 1) * sizeof *offsets);
    if (size * sizeof *offsets <= team->stage.work_bytes) {
        iso_own_slot(team)->collected = bytes;
        call.source = iso_slot_place(&iso_own_slot(team)->collected);
        call.dest = iso_slot_place(iso_work_area(team));
        gather(&(struct layout){&call, sizeof bytes, NULL});
        memcpy(offsets + 1, iso_work_area(team), size * sizeof *offsets);
    } else {
        offsets[team->index + 1] = bytes;
        for (size_t first = 0; first < size; first += most)
            iso_exchange_pieces(team, call.tag, offsets + 1 + first,
                                iso_min(most, size - first) * sizeof *offsets);
    }
    for (size_t index = 0; index < size; index++)
        offsets[index + 1] = iso_saturating_add(offsets[index], offsets[index + 1]);
}
