#include "runtime/coll/collectives.h"
#include "runtime/coll/slot.h"
#include "runtime/comm/rma.h"

void iso_copy_from_leader(const struct iso_operands *operands, struct iso_tag tag, size_t bytes)
{
    struct iso_team *team = operands->team;
    iso_node_barrier(team, tag);
    if (team->local_index > 0)
        iso_get(iso_default_context(), team->local_pes[0], iso_own(operands->dest), operands->dest,
                bytes, 0);
    iso_node_barrier(team, tag);
}

struct transfer {
    struct iso_team *team;
    struct iso_place dest;
    const char *data; /* this leader's copy */
    size_t bytes;
    size_t piece; /* one for each corner of the cube */
};

static void send_pieces(const struct transfer *transfer, unsigned round, int first)
{
    size_t start = iso_min((size_t)first * transfer->piece, transfer->bytes);
    size_t bytes = iso_min(transfer->piece << round, transfer->bytes - start);
    iso_pair_send(transfer->team, round, iso_place_plus(transfer->dest, start),
                  transfer->data + start, bytes);
}

/* Scatters the pieces over the cube and gathers them again, so no leader sends or receives more
 * than about twice the data. `corner` is relative to the one that has it all. */
static void scatter_and_gather(const struct transfer *transfer, unsigned rounds, int corner)
{
    for (unsigned round = rounds; round-- > 0;) {
        int bit = 1 << round;
        if (corner % (2 * bit) == 0)
            send_pieces(transfer, round, corner + bit);
        else if (corner % (2 * bit) == bit)
            iso_pair_wait(transfer->team, round);
    }
    for (unsigned round = 0; round < rounds; round++) {
        int bit = 1 << round;
        /* A corner that scattered these pieces has them already. */
        if ((corner ^ bit) % (2 * bit) != 0)
            send_pieces(transfer, round, corner - corner % bit);
        if (corner % (2 * bit) != 0)
            iso_pair_wait(transfer->team, round);
    }
}

static void broadcast_among_leaders(struct iso_team *team, struct iso_place dest, const char *data,
                                    size_t bytes, int root_node)
{
    struct iso_cube cube = iso_cube_of(team);
    if (cube.is_extra) {
        if (team->node_index == root_node)
            iso_pair_send(team, cube.fold_round, dest, data, bytes);
        else
            iso_pair_wait(team, cube.fold_round);
        return;
    }
    if (cube.fold_partner == root_node)
        iso_pair_wait(team, cube.fold_round);
    size_t piece = iso_share_of(bytes, 1, 0, cube.corners).count;
    scatter_and_gather(&(struct transfer){team, dest, data, bytes, piece}, cube.fold_round,
                       team->node_index ^ (root_node % cube.corners));
    if (cube.fold_partner >= 0 && cube.fold_partner != root_node)
        iso_pair_send(team, cube.fold_round, dest, data, bytes);
}

void iso_broadcast(const struct iso_operands *operands, size_t bytes, int root, bool to_root_too)
{
    struct iso_team *team = operands->team;
    struct iso_tag tag = {.kind = ISO_BROADCAST,
                          .amount = bytes,
                          .detail = (uint32_t)root,
                          .arrays = operands->arrays};
    ISO_ASSERT(root >= 0 && root < team->members.size);
    char *dest = iso_own(operands->dest);
    const char *source = iso_own(operands->source);
    bool is_root = team->index == root;
    bool receives = !is_root || (to_root_too && dest != source);

    if (bytes <= ISO_EXCHANGE_BYTES) {
        char buffer[ISO_EXCHANGE_BYTES];
        if (is_root)
            memcpy(buffer, source, bytes);
        else
            memset(buffer, 0, bytes);
        iso_exchange_pieces(team, tag, buffer, bytes);
        if (receives)
            memcpy(dest, buffer, bytes);
        return;
    }

    iso_exchange(team, tag, NULL);
    int root_node = team->node_of ? team->node_of[root] : 0;
    if (team->node_index == root_node && receives)
        iso_get(iso_default_context(), iso_member(&team->members, root), dest, operands->source,
                bytes, 0);
    if (team->node_count > 1 && team->local_index == 0)
        broadcast_among_leaders(team, operands->dest, is_root ? source : dest, bytes, root_node);
    if (team->node_index == root_node)
        iso_node_barrier(team, tag);
    else
        iso_copy_from_leader(operands, tag, bytes);
}
