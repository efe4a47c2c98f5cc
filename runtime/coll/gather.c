/* collect, fcollect and alltoall. */
#include "runtime/coll/collectives.h"
#include "runtime/coll/slot.h"
#include "runtime/comm/rma.h"

struct layout {
    const struct iso_operands *operands;
    size_t bytes;
    const size_t *offsets;
};

static size_t offset_of(const struct layout *layout, int index)
{
    return layout->offsets ? layout->offsets[index] : (size_t)index * layout->bytes;
}

void iso_gather_offsets(struct iso_team *team, size_t bytes, size_t *offsets)
{
    const size_t most = ISO_EXCHANGE_BYTES / sizeof *offsets;
    size_t size = (size_t)team->members.size;
    memset(offsets, 0, (size + 1) * sizeof *offsets);
    offsets[team->index + 1] = bytes;
    for (size_t first = 0; first < size; first += most)
        iso_exchange_pieces(team, (struct iso_tag){.kind = ISO_COLLECT}, offsets + 1 + first,
                            iso_min(most, size - first) * sizeof *offsets);
    for (size_t index = 0; index < size; index++)
        offsets[index + 1] = iso_saturating_add(offsets[index], offsets[index + 1]);
}

/* Sends the round's partner the blocks of the members whose node, under `mask`, is or is not
 * `wanted`. Adjacent blocks go as one. */
static void send_blocks(const struct layout *layout, unsigned round, int mask, int wanted, bool is)
{
    struct iso_team *team = layout->operands->team;
    for (int first = 0, end; first < team->members.size; first = end + 1) {
        for (end = first;
             end < team->members.size && ((team->node_of[end] & mask) == wanted) == is;)
            end++;
        struct iso_place place = iso_place_plus(layout->operands->dest, offset_of(layout, first));
        size_t bytes = offset_of(layout, end) - offset_of(layout, first);
        if (bytes > 0)
            iso_put(iso_default_context(), iso_partner(team, round), place, iso_own(place), bytes,
                    ISO_RMA_MORE);
    }
    iso_pair_send(team, round, layout->operands->dest, NULL, 0);
}

/* Recursive doubling: each leader receives every block once. */
static void gather_among_leaders(const struct layout *layout)
{
    struct iso_team *team = layout->operands->team;
    struct iso_cube cube = iso_cube_of(team);
    if (cube.is_extra)
        send_blocks(layout, cube.fold_round, -1, team->node_index, true);
    if (cube.fold_partner >= 0)
        iso_pair_wait(team, cube.fold_round);
    if (cube.is_extra)
        return;
    for (unsigned round = 0; round < cube.fold_round; round++) {
        int mask = cube.corners - (1 << round);
        send_blocks(layout, round, mask, team->node_index & mask, true);
        iso_pair_wait(team, round);
    }
    if (cube.fold_partner >= 0)
        send_blocks(layout, cube.fold_round, -1, cube.fold_partner, false);
}

void iso_gather_all(const struct iso_operands *operands, size_t bytes, const size_t *offsets)
{
    struct iso_team *team = operands->team;
    struct layout layout = {operands, bytes, offsets};
    size_t total = offset_of(&layout, team->members.size);
    size_t own_offset = offset_of(&layout, team->index);
    struct iso_tag tag = {.kind = offsets ? ISO_COLLECT : ISO_FCOLLECT,
                          .amount = offsets ? total : bytes,
                          .arrays = operands->arrays};
    char *dest = iso_own(operands->dest);

    if (total <= ISO_EXCHANGE_BYTES) {
        char buffer[ISO_EXCHANGE_BYTES];
        memset(buffer, 0, total);
        memcpy(buffer + own_offset, iso_own(operands->source), bytes);
        iso_exchange_pieces(team, tag, buffer, total);
        memcpy(dest, buffer, total);
        return;
    }

    /* Each PE delivers its own block, as a source may be NULL, or differ, where it gives nothing.
     */
    iso_exchange(team, tag, NULL);
    int receivers = team->node_count > 1 ? 1 : team->local_size;
    for (int i = 1; i <= receivers && bytes > 0; i++)
        iso_put(iso_default_context(), team->local_pes[(team->local_index + i) % receivers],
                iso_place_plus(operands->dest, own_offset), iso_own(operands->source), bytes, 0);
    iso_complete_on_node(iso_default_context());
    iso_node_barrier(team, tag);
    if (team->node_count == 1)
        return;
    if (team->local_index == 0)
        gather_among_leaders(&layout);
    iso_copy_from_leader(operands, tag, total);
}

void iso_alltoall(const struct iso_operands *operands, const struct iso_strides *strides)
{
    struct iso_team *team = operands->team;
    size_t bytes = strides->block * strides->count;
    struct iso_tag tag = {.kind = ISO_ALLTOALL, .amount = bytes, .arrays = operands->arrays};
    iso_exchange(team, tag, NULL);
    if (bytes == 0)
        return;

    size_t dest_step = strides->dest * strides->count;
    size_t source_step = strides->source * strides->count;
    size_t me = (size_t)team->index;
    size_t peer = me;
    do {
        /* Reading a neighbour leaves the data in this PE's cache; writing to a remote PE needs no
         * answer. Being mapped is mutual, so each block goes exactly one way. */
        int pe = iso_member(&team->members, (int)peer);
        const char *mapped = iso_mapped(pe, iso_place_plus(operands->source, me * source_step));
        if (mapped)
            iso_copy_strided(iso_own(operands->dest) + peer * dest_step, mapped, strides);
        else
            iso_put_strided(iso_default_context(), pe,
                            iso_place_plus(operands->dest, me * dest_step),
                            iso_own(operands->source) + peer * source_step, strides,
                            ISO_RMA_MORE | ISO_RMA_NONBLOCKING);
        peer = peer + 1 < (size_t)team->members.size ? peer + 1 : 0;
    } while (peer != me);
    iso_complete(iso_default_context());
    iso_exchange(team, tag, NULL);
}
