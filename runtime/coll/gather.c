/* collect and fcollect, which always block. */
#include "runtime/coll/collectives.h"
#include "runtime/comm/rma.h"

struct layout {
    const struct iso_operands *call;
    size_t bytes;
    const size_t *offsets;
    struct iso_place blocks; /* where the leaders gather them */
};

static size_t offset_of(const struct layout *layout, int index)
{
    return layout->offsets ? layout->offsets[index] : (size_t)index * layout->bytes;
}

/* Whether the round's partner is to get the blocks of a node's members. This is recursive doubling:
 * each leader receives every block once. */
static bool is_sent_in(const struct iso_team *team, unsigned round, int node)
{
    struct iso_cube cube = iso_cube_of(team);
    if (round == cube.fold_round)
        return cube.is_extra ? node == team->node_index : node != cube.fold_partner;
    return ((node ^ team->node_index) & (cube.corners - (1 << round))) == 0;
}

/* Sends the round's partner its blocks, adjacent ones as one. The last are returned instead, to go
 * with a signal. */
static struct iso_piece send_all_but_last(const void *subject, unsigned round)
{
    const struct layout *layout = subject;
    const struct iso_team *team = layout->call->team;
    struct iso_piece last = {layout->blocks};
    bool has_put = false;
    for (int first = 0, end; first < team->run_count; first = end + 1) {
        for (end = first; end < team->run_count && is_sent_in(team, round, team->runs[end].node);)
            end++;
        size_t start = offset_of(layout, team->runs[first].first);
        size_t stop = offset_of(layout, team->runs[end].first);
        if (stop == start)
            continue;
        if (last.bytes > 0)
            iso_put(iso_default_context(), iso_partner(team, round), last.dest, last.source,
                    last.bytes, ISO_RMA_MORE);
        has_put |= last.bytes > 0;
        struct iso_place place = iso_place_plus(layout->blocks, start);
        last = (struct iso_piece){place, iso_own(place), stop - start};
    }
    if (has_put)
        iso_fence(iso_default_context());
    return last;
}

static void send_blocks(const struct layout *layout, unsigned round)
{
    struct iso_piece last = send_all_but_last(layout, round);
    iso_pair_send(layout->call, iso_partner(layout->call->team, round), round, last.dest,
                  last.source, last.bytes);
}

static void gather_among_leaders(const struct layout *layout)
{
    struct iso_cube cube = iso_cube_of(layout->call->team);
    if (cube.is_extra)
        send_blocks(layout, cube.fold_round);
    if (cube.fold_partner >= 0)
        iso_leader_wait(layout->call, cube.fold_round);
    if (cube.is_extra)
        return;
    for (unsigned round = 0; round < cube.fold_round; round++) {
        send_blocks(layout, round);
        iso_leader_wait(layout->call, round);
    }
    if (cube.fold_partner >= 0)
        send_blocks(layout, cube.fold_round);
}

/* The leaders' stages are always ready, so the blocks need not wait for an exchange: they travel
 * with it. */
static void gather_through_stage(struct layout layout, size_t own_offset, size_t total)
{
    const struct iso_operands *call = layout.call;
    struct iso_team *team = call->team;
    layout.blocks = iso_slot_place(iso_take_attachment_area(team));
    char *blocks = iso_mapped(team->local_pes[0], layout.blocks);
    iso_step_copy(call, blocks + own_offset, iso_own(call->source), layout.bytes);
    iso_step_exchange_with(call, iso_step_begin_exchange(call),
                           &(struct iso_attachment){send_all_but_last, NULL, &layout});
    iso_step_copy(call, iso_own(call->dest), blocks, total);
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
    if (team->node_count > 1 && total <= team->stage.attached_bytes) {
        gather_through_stage(*layout, own_offset, total);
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
    gather(&(struct layout){call, bytes, offsets, call->dest});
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
        gather(&(struct layout){&call, sizeof bytes, NULL, call.dest});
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
