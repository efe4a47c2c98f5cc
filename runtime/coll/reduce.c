/* Reductions and scans. Each element of a long vector is computed by one PE, in an order that only
 * the layout decides, and copied to the others: so all get the same bits, in every run. */
#include <stdlib.h>

#include "base/log.h"
#include "runtime/coll/collectives.h"
#include "runtime/coll/slot.h"
#include "runtime/comm/rma.h"

#define CHUNK (8 * ISO_KIB) /* stays in the first-level cache while it is combined and copied */
#define REMOTE_CHUNK ISO_MIB

struct reduction {
    const struct iso_operands *operands;
    size_t count;
    size_t width;
    iso_combiner *combine;
};

static void *scratch_of(size_t bytes)
{
    void *memory = malloc(iso_max(bytes, 1));
    if (!memory)
        iso_fatal("malloc has no memory for a buffer of %zu bytes", bytes);
    return memory;
}

/* Reduces this PE's share over the node, for the first `receivers` of its members. In place is
 * safe: only this PE touches the share, and it starts with its own operand. */
static void reduce_on_node(const struct reduction *reduction, int receivers)
{
    const struct iso_team *team = reduction->operands->team;
    struct iso_share share =
        iso_share_of(reduction->count, reduction->width, team->local_index, team->local_size);
    size_t end = (share.first + share.count) * reduction->width;
    _Alignas(ISO_CACHE_LINE) char scratch[CHUNK];

    for (size_t at = share.first * reduction->width; at < end; at += CHUNK) {
        size_t bytes = iso_min(CHUNK, end - at);
        struct iso_place source = iso_place_plus(reduction->operands->source, at);
        struct iso_place dest = iso_place_plus(reduction->operands->dest, at);
        const char *sum = iso_own(source);
        for (int i = 1; i < team->local_size; i++) {
            int pe = team->local_pes[(team->local_index + i) % team->local_size];
            const void *operand = iso_get_or_map(iso_default_context(), pe, scratch, source, bytes);
            reduction->combine(iso_own(dest), sum, operand, bytes / reduction->width);
            sum = iso_own(dest);
        }
        for (int i = 0; i < receivers; i++)
            if (i != team->local_index || sum != iso_own(dest))
                iso_put(iso_default_context(), team->local_pes[i], dest, sum, bytes, ISO_RMA_MORE);
    }
    iso_complete_on_node(iso_default_context());
}

/* Where a node's sum is as a round begins. If every PE has a node to itself, that is its source
 * until it has combined something, which spares a copy of the whole vector. */
static struct iso_place sum_of_node(const struct reduction *reduction, int node, unsigned round)
{
    const struct iso_team *team = reduction->operands->team;
    struct iso_cube cube = iso_cube_of(team);
    bool folds = (node ^ cube.corners) < team->node_count;
    bool untouched =
        team->members.size == team->node_count && round == (folds ? cube.fold_round : 0);
    return untouched ? reduction->operands->source : reduction->operands->dest;
}

/* Once the round's partner is ready, combines a part of its sum with this leader's, into dest. */
static void combine_partner_part(const struct reduction *reduction, unsigned round,
                                 struct iso_share part, void *scratch)
{
    struct iso_team *team = reduction->operands->team;
    struct iso_place theirs = sum_of_node(reduction, team->node_index ^ (1 << round), round);
    const char *mine = iso_own(sum_of_node(reduction, team->node_index, round));
    char *dest = iso_own(reduction->operands->dest);
    size_t end = (part.first + part.count) * reduction->width;
    iso_pair_wait(team, round);
    for (size_t at = part.first * reduction->width; at < end; at += REMOTE_CHUNK) {
        size_t bytes = iso_min(REMOTE_CHUNK, end - at);
        const void *fetched =
            iso_get_or_map(iso_default_context(), iso_partner(team, round),
                           mine == dest ? scratch : dest + at, iso_place_plus(theirs, at), bytes);
        reduction->combine(dest + at, mine + at, fetched, bytes / reduction->width);
    }
}

static void send_part(const struct reduction *reduction, unsigned round, struct iso_share part)
{
    struct iso_place place =
        iso_place_plus(reduction->operands->dest, part.first * reduction->width);
    iso_pair_send(reduction->operands->team, round, place, iso_own(place),
                  part.count * reduction->width);
}

/* Rabenseifner's algorithm: halve the vector in each round while reducing it, then double it back.
 * Each leader moves about twice the data, however many there are. */
static void reduce_among_leaders(const struct reduction *reduction)
{
    struct iso_team *team = reduction->operands->team;
    struct iso_cube cube = iso_cube_of(team);
    const struct iso_share none = {0, 0};
    struct iso_share parts[ISO_MAX_ROUNDS] = {{0, reduction->count}};
    if (cube.is_extra) {
        send_part(reduction, cube.fold_round, none);
        iso_pair_wait(team, cube.fold_round);
        return;
    }

    ISO_ASSERT(cube.fold_round < ISO_MAX_ROUNDS);
    void *scratch = scratch_of(iso_min(REMOTE_CHUNK, reduction->count * reduction->width));
    if (cube.fold_partner >= 0)
        combine_partner_part(reduction, cube.fold_round, parts[0], scratch);
    for (unsigned round = 0; round < cube.fold_round; round++) {
        parts[round + 1] =
            iso_share_of(parts[round].count, reduction->width, (team->node_index >> round) & 1, 2);
        parts[round + 1].first += parts[round].first;
        send_part(reduction, round, none);
        combine_partner_part(reduction, round, parts[round + 1], scratch);
    }
    free(scratch);

    for (unsigned round = cube.fold_round; round-- > 0;) {
        send_part(reduction, round, parts[round + 1]);
        iso_pair_wait(team, round);
    }
    if (cube.fold_partner >= 0)
        send_part(reduction, cube.fold_round, parts[0]);
}

void iso_reduce(const struct iso_operands *operands, size_t count, enum iso_kernel_id kernel)
{
    struct iso_team *team = operands->team;
    struct reduction reduction = {operands, count, iso_kernels[kernel].width, iso_kernel(kernel)};
    struct iso_tag tag = {
        .kind = ISO_REDUCE, .amount = count, .detail = kernel, .arrays = operands->arrays};
    size_t bytes = count * reduction.width;
    if (bytes <= ISO_EXCHANGE_BYTES) {
        iso_exchange(team, tag,
                     &(struct iso_payload){iso_own(operands->source), iso_own(operands->dest),
                                           bytes, count, reduction.combine});
        return;
    }

    iso_exchange(team, tag, NULL);
    if (team->node_count == 1 || team->node_count < team->members.size)
        reduce_on_node(&reduction, team->node_count > 1 ? 1 : team->local_size);
    iso_node_barrier(team, tag);
    if (team->node_count == 1)
        return;
    if (team->local_index == 0)
        reduce_among_leaders(&reduction);
    iso_copy_from_leader(operands, tag, bytes);
}

/* Turns rows of `bytes`, one for each member, into their running sums. */
static void accumulate(const struct reduction *reduction, char *rows, size_t bytes, int count)
{
    for (int row = 1; row < count; row++, rows += bytes)
        reduction->combine(rows + bytes, rows, rows + bytes, bytes / reduction->width);
}

/* This PE scans its share of the vector for the whole team. */
static void scan_share(const struct reduction *reduction, bool inclusive)
{
    const struct iso_operands *operands = reduction->operands;
    const struct iso_members *members = &operands->team->members;
    struct iso_share share =
        iso_share_of(reduction->count, reduction->width, operands->team->index, members->size);
    size_t end = (share.first + share.count) * reduction->width;
    size_t chunk = iso_min(iso_round_up(REMOTE_CHUNK / (size_t)members->size + 1, ISO_CACHE_LINE),
                           share.count * reduction->width);
    char *rows = scratch_of(chunk * ((size_t)members->size + 1)); /* the first is zeros */

    for (size_t at = share.first * reduction->width; at < end; at += chunk) {
        size_t bytes = iso_min(chunk, end - at);
        memset(rows, 0, bytes);
        for (int i = 0; i < members->size; i++)
            iso_get(iso_default_context(), iso_member(members, i), rows + (size_t)(i + 1) * bytes,
                    iso_place_plus(operands->source, at), bytes,
                    ISO_RMA_MORE | ISO_RMA_NONBLOCKING);
        iso_complete(iso_default_context());
        accumulate(reduction, rows + bytes, bytes, members->size);
        for (int i = 0; i < members->size; i++)
            iso_put(iso_default_context(), iso_member(members, i),
                    iso_place_plus(operands->dest, at), rows + (size_t)(i + inclusive) * bytes,
                    bytes, ISO_RMA_MORE);
    }
    iso_complete(iso_default_context());
    free(rows);
}

void iso_scan(const struct iso_operands *operands, size_t count, enum iso_kernel_id kernel,
              bool inclusive)
{
    struct iso_team *team = operands->team;
    struct reduction reduction = {operands, count, iso_kernels[kernel].width, iso_kernel(kernel)};
    struct iso_tag tag = {.kind = inclusive ? ISO_INSCAN : ISO_EXSCAN,
                          .amount = count,
                          .detail = kernel,
                          .arrays = operands->arrays};
    size_t bytes = count * reduction.width;
    size_t total = iso_saturating_mul(bytes, (size_t)team->members.size);
    if (total > ISO_EXCHANGE_BYTES) {
        iso_exchange(team, tag, NULL);
        scan_share(&reduction, inclusive);
        iso_exchange(team, tag, NULL);
        return;
    }

    _Alignas(ISO_CACHE_LINE) char rows[2 * ISO_EXCHANGE_BYTES]; /* the first is zeros */
    memset(rows, 0, bytes + total);
    memcpy(rows + (size_t)(team->index + 1) * bytes, iso_own(operands->source), bytes);
    iso_exchange_pieces(team, tag, rows + bytes, total);
    accumulate(&reduction, rows + bytes, bytes, team->index + 1);
    memcpy(iso_own(operands->dest), rows + (size_t)(team->index + inclusive) * bytes, bytes);
}
