/* Reductions. The operands of each element meet in an order that only the team's layout and the
 * length decide, so all members get the same bits, in every run. */
#include <stdlib.h>

#include "runtime/coll/collectives.h"
#include "runtime/comm/rma.h"

#define CHUNK (8 * ISO_KIB) /* stays in the first-level cache while it is combined and copied */
#define REMOTE_CHUNK ISO_MIB

struct reduction {
    const struct iso_operands *call;
    size_t count;
    size_t width;
    iso_combiner *combine;
    char *stage; /* where partners' sums arrive, if they are short */
};

/* Reduces this PE's share over the node: for all its members, or for the leader if there are other
 * nodes. In place is safe: only this PE touches the share, and it starts with its own operand. */
static void reduce_share(const struct iso_operands *call, const struct iso_step *step)
{
    const struct iso_team *team = call->team;
    struct iso_context *context = iso_context_of(call);
    int receivers = team->node_count > 1 ? 1 : team->local_size;
    size_t width = step->sum.width;
    struct iso_share share =
        iso_share_of(step->bytes / width, width, team->local_index, team->local_size);
    size_t end = (share.first + share.count) * width;
    _Alignas(ISO_CACHE_LINE) char scratch[CHUNK];

    for (size_t at = share.first * width; at < end; at += CHUNK) {
        size_t bytes = iso_min(CHUNK, end - at);
        struct iso_place source = iso_place_plus(call->source, at);
        struct iso_place dest = iso_place_plus(call->dest, at);
        const char *sum = iso_own(source);
        for (int i = 1; i < team->local_size; i++) {
            int pe = team->local_pes[(team->local_index + i) % team->local_size];
            const void *operand = iso_get_or_map(context, pe, scratch, source, bytes);
            step->sum.combine(iso_own(dest), sum, operand, bytes / width);
            sum = iso_own(dest);
        }
        for (int i = 0; i < receivers; i++)
            if (i != team->local_index || sum != iso_own(dest))
                iso_put(context, team->local_pes[i], dest, sum, bytes, ISO_RMA_MORE);
    }
    iso_complete_on_node(context);
}

/* Combines the step's own operand, `from`, with what its PE has at its place. */
static void fetch_and_combine(const struct iso_operands *call, const struct iso_step *step)
{
    char *dest = step->to;
    const char *mine = step->from;
    bool needs_scratch = mine == dest && !iso_mapped(step->pe, step->place);
    char *scratch = needs_scratch ? iso_scratch(iso_min(REMOTE_CHUNK, step->bytes)) : NULL;
    for (size_t at = 0; at < step->bytes; at += REMOTE_CHUNK) {
        size_t bytes = iso_min(REMOTE_CHUNK, step->bytes - at);
        const char *theirs =
            iso_get_or_map(iso_context_of(call), step->pe, scratch ? scratch : dest + at,
                           iso_place_plus(step->place, at), bytes);
        bool swaps = step->sum.other_is_first;
        step->sum.combine(dest + at, swaps ? theirs : mine + at, swaps ? mine + at : theirs,
                          bytes / step->sum.width);
    }
    free(scratch);
}

/* The step for a part of dest, which becomes the sum of two PEs' arrays. */
static struct iso_step fetching(const struct reduction *reduction, struct iso_share part,
                                struct iso_place mine, int pe, struct iso_place theirs)
{
    size_t start = part.first * reduction->width;
    return (struct iso_step){.pe = pe,
                             .act = fetch_and_combine,
                             .bytes = part.count * reduction->width,
                             .to = iso_own(reduction->call->dest) + start,
                             .from = iso_own(mine) + start,
                             .place = iso_place_plus(theirs, start),
                             .sum = {reduction->combine, .width = reduction->width}};
}

/* Leaves the node's sum in its leader's dest, which must have a neighbour. */
static void reduce_up_tree(const struct reduction *reduction)
{
    const struct iso_operands *call = reduction->call;
    struct iso_team *team = call->team;
    const struct iso_branch *branches = team->tree.branches;
    uint64_t done = ++team->progress;
    for (int i = 0; i < branches[team->local_index].child_count; i++) {
        int child = team->tree.children[i];
        bool is_leaf = branches[child].child_count == 0;
        struct iso_step step = fetching(reduction, (struct iso_share){0, reduction->count},
                                        i == 0 ? call->source : call->dest, team->local_pes[child],
                                        is_leaf ? call->source : call->dest);
        step.counter = is_leaf ? NULL : &team->local_slots[child]->progress;
        step.wanted = done;
        iso_step(call, &step);
    }
    if (team->local_index > 0 && branches[team->local_index].child_count > 0)
        iso_step_publish(call, &iso_own_slot(team)->progress, done);
}

/* Whether a node's sum is still its leader's source as a round begins. If every PE has a node to
 * itself it is, until it has combined something, which spares a copy of the whole vector. */
static bool is_untouched(const struct iso_team *team, int node, unsigned round)
{
    struct iso_cube cube = iso_cube_of(team);
    bool folds = (node ^ cube.corners) < team->node_count;
    return team->members.size == team->node_count && round == (folds ? cube.fold_round : 0);
}

static struct iso_place sum_of_node(const struct iso_operands *call, int node, unsigned round)
{
    return is_untouched(call->team, node, round) ? call->source : call->dest;
}

static void send_part(const struct reduction *reduction, unsigned round, struct iso_share part)
{
    const struct iso_operands *call = reduction->call;
    struct iso_place place = iso_place_plus(call->dest, part.first * reduction->width);
    iso_pair_send(call, iso_partner(call->team, round), round, place, iso_own(place),
                  part.count * reduction->width);
}

/* Lets the round's partner fetch this leader's sum. The opening exchange did that for a source. */
static void offer_sum(const struct reduction *reduction, unsigned round)
{
    const struct iso_team *team = reduction->call->team;
    if (!is_untouched(team, team->node_index, round))
        send_part(reduction, round, (struct iso_share){0, 0});
}

/* Combines a part of the partner's sum with this leader's, the lower node's first, into dest. */
static void combine_partner_part(const struct reduction *reduction, unsigned round,
                                 struct iso_share part)
{
    const struct iso_operands *call = reduction->call;
    int node = call->team->node_index;
    int other = node ^ (1 << round);
    if (!is_untouched(call->team, other, round))
        iso_leader_wait(call, round);
    struct iso_step step =
        fetching(reduction, part, sum_of_node(call, node, round), iso_partner(call->team, round),
                 sum_of_node(call, other, round));
    step.sum.other_is_first = other < node;
    iso_step(call, &step);
}

/* Rabenseifner's algorithm: halve the vector in each round while reducing it, then double it back.
 * Each leader moves about twice the data, however many there are. */
static void halve_and_double(const struct reduction *reduction)
{
    const struct iso_team *team = reduction->call->team;
    struct iso_cube cube = iso_cube_of(team);
    struct iso_share parts[ISO_MAX_ROUNDS] = {{0, reduction->count}};
    if (cube.is_extra) {
        offer_sum(reduction, cube.fold_round);
        iso_leader_wait(reduction->call, cube.fold_round);
        return;
    }

    ISO_ASSERT(cube.fold_round < ISO_MAX_ROUNDS);
    if (cube.fold_partner >= 0)
        combine_partner_part(reduction, cube.fold_round, parts[0]);
    for (unsigned round = 0; round < cube.fold_round; round++) {
        parts[round + 1] =
            iso_share_of(parts[round].count, reduction->width, (team->node_index >> round) & 1, 2);
        parts[round + 1].first += parts[round].first;
        offer_sum(reduction, round);
        combine_partner_part(reduction, round, parts[round + 1]);
    }
    for (unsigned round = cube.fold_round; round-- > 0;) {
        send_part(reduction, round, parts[round + 1]);
        iso_leader_wait(reduction->call, round);
    }
    if (cube.fold_partner >= 0)
        send_part(reduction, cube.fold_round, parts[0]);
}

/* Each round has its own place in the stage. */
static size_t staged_size(const struct reduction *reduction, unsigned rounds)
{
    return iso_saturating_mul(iso_round_up(reduction->count * reduction->width, ISO_CACHE_LINE),
                              rounds);
}

static bool fits_in_stage(const struct reduction *reduction)
{
    const struct iso_team *team = reduction->call->team;
    struct iso_cube cube = iso_cube_of(team);
    unsigned rounds = cube.fold_round + (team->node_count > cube.corners);
    return rounds > 0 && staged_size(reduction, rounds) <= team->stage.attached_bytes;
}

/* The result can go straight to an extra leader's dest, as that one has been heard from. */
static struct iso_piece sum_for_round(const void *subject, unsigned round)
{
    const struct reduction *reduction = subject;
    const struct iso_operands *call = reduction->call;
    struct iso_cube cube = iso_cube_of(call->team);
    size_t bytes = reduction->count * reduction->width;
    if (round == cube.fold_round && !cube.is_extra)
        return (struct iso_piece){call->dest, iso_own(call->dest), bytes};
    return (struct iso_piece){iso_slot_place(reduction->stage + staged_size(reduction, round)),
                              iso_own(sum_of_node(call, call->team->node_index, round)), bytes};
}

/* Both partners start from a copy of the lower node's operand, so both get the same bits. */
static void combine_staged(const void *subject, unsigned round)
{
    const struct reduction *reduction = subject;
    const struct iso_operands *call = reduction->call;
    const struct iso_team *team = call->team;
    if (iso_cube_of(team).is_extra)
        return;
    struct iso_payload vector = {.bytes = reduction->count * reduction->width,
                                 .count = reduction->count,
                                 .combine = reduction->combine};
    char *dest = iso_own(call->dest);
    const char *mine = iso_own(sum_of_node(call, team->node_index, round));
    char *theirs = reduction->stage + staged_size(reduction, round);
    if (team->node_index & (1 << round)) {
        iso_step_combine(call, &vector, theirs, mine);
        iso_step_copy(call, dest, theirs, vector.bytes);
    } else {
        iso_step_copy(call, dest, mine, vector.bytes);
        iso_step_combine(call, &vector, dest, theirs);
    }
}

static bool goes_up_tree(const struct reduction *reduction)
{
    const struct iso_team *team = reduction->call->team;
    return !team->tree.is_flat && iso_shares_are_short(team, reduction->count * reduction->width);
}

/* Returns whether the members must still meet before the node's sum is whole. */
static bool reduce_on_node(const struct reduction *reduction)
{
    const struct iso_team *team = reduction->call->team;
    if (goes_up_tree(reduction)) {
        reduce_up_tree(reduction);
        return false;
    }
    if (team->node_count > 1 && team->node_count == team->members.size)
        return false;
    iso_step(reduction->call,
             &(struct iso_step){.act = reduce_share,
                                .bytes = reduction->count * reduction->width,
                                .sum = {reduction->combine, .width = reduction->width}});
    return true;
}

/* The nodes' sums travel with the exchange. Each round sends the whole vector, but takes one hop
 * where halving and doubling take four. */
static void reduce_through_stage(struct reduction *reduction)
{
    const struct iso_operands *call = reduction->call;
    reduction->stage = iso_take_attachment_area(call->team);
    struct iso_tag tag = iso_step_begin_exchange(call);
    iso_step_node_barrier(call);
    reduce_on_node(reduction);
    iso_step_exchange_with(call, tag,
                           &(struct iso_attachment){sum_for_round, combine_staged, reduction});
    iso_copy_from_leader(call, reduction->count * reduction->width);
}

void iso_reduce(struct iso_operands *call, size_t count, enum iso_kernel_id kernel)
{
    struct iso_team *team = call->team;
    struct reduction reduction = {call, count, iso_kernels[kernel].width, iso_kernel(kernel)};
    size_t bytes = count * reduction.width;
    iso_label(call, ISO_REDUCE, count, kernel);
    if (bytes <= ISO_EXCHANGE_BYTES) {
        struct iso_payload payload = {iso_own(call->source), iso_own(call->dest), bytes, count,
                                      reduction.combine};
        if (call->plan)
            iso_step_exchange(call, &payload);
        else
            iso_exchange(team, call->tag, &payload);
        return;
    }

    if (fits_in_stage(&reduction)) {
        reduce_through_stage(&reduction);
        return;
    }
    iso_step_exchange(call, NULL);
    if (reduce_on_node(&reduction))
        iso_step_node_barrier(call);
    if (team->node_count > 1 && team->local_index == 0)
        halve_and_double(&reduction);
    if (team->node_count > 1 || goes_up_tree(&reduction))
        iso_copy_from_leader(call, bytes);
}
