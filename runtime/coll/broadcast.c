/* Short data leaves the root at once, and waits in the members' slots until they call. Long data
 * goes straight from array to array, once all have arrived. Either way it follows the tree on each
 * node, and a binomial tree between the leaders. */
#include "runtime/coll/collectives.h"
#include "runtime/coll/journal.h"
#include "runtime/comm/rma.h"

#define DIGEST_BITS 16
#define SHORTEST_PIECE (64 * ISO_KIB) /* that a member of a node passes on */
#define MOST_PIECES 64
#define LONGEST_AHEAD (64 * ISO_KIB) /* between nodes, where a copy costs less than an exchange */
#define SCATTER_FROM (128 * ISO_KIB) /* below which twice the rounds cost more than they save */

static void fetch(const struct iso_operands *call, const struct iso_step *step)
{
    iso_get(iso_context_of(call), step->pe, step->to, step->place, step->bytes, 0);
}

/* Gives the node's other members, in their dest, what one has at `source`. Unless `is_there`, they
 * wait until it has taken this step too. */
static void spread(const struct iso_operands *call, int origin, struct iso_place source,
                   size_t bytes, bool is_there)
{
    struct iso_team *team = call->team;
    uint64_t *progress = &iso_own_slot(team)->progress;
    size_t piece = team->tree.is_flat
                       ? bytes
                       : iso_max(SHORTEST_PIECE, iso_round_up(bytes / MOST_PIECES, ISO_CACHE_LINE));
    uint64_t done = team->progress;
    team->progress += (bytes + piece - 1) / piece;
    bool passes_on = iso_tree_passes_on(&team->tree, origin);
    if (team->local_index == origin) {
        if (passes_on && !is_there)
            iso_step_publish(call, progress, team->progress);
        return;
    }

    int upstream = iso_tree_upstream(&team->tree, origin);
    bool waits = upstream != origin || !is_there;
    for (size_t at = 0; at < bytes; at += piece) {
        iso_step(call, &(struct iso_step){
                           waits ? &team->local_slots[upstream]->progress : NULL,
                           ++done,
                           team->local_pes[upstream],
                           .act = fetch,
                           .bytes = iso_min(piece, bytes - at),
                           .to = iso_own(call->dest) + at,
                           .place = iso_place_plus(upstream == origin ? source : call->dest, at),
                       });
        if (passes_on)
            iso_step_publish(call, progress, done);
    }
}

void iso_copy_from_leader(const struct iso_operands *call, size_t bytes)
{
    spread(call, 0, call->dest, bytes, false);
    iso_step_node_barrier(call);
}

/* A leader's place in the binomial tree that starts at the root's node, in rounds of the cube. */
struct fan {
    int from; /* -1 on the root's node */
    unsigned to_count;
    unsigned to[ISO_MAX_ROUNDS];
};

static struct fan fan_from(const struct iso_team *team, int root_node)
{
    struct iso_cube cube = iso_cube_of(team);
    struct fan fan = {.from = team->node_index == root_node ? -1 : (int)cube.fold_round};
    if (!cube.is_extra) {
        unsigned corner = (unsigned)(team->node_index ^ (root_node % cube.corners));
        if (corner > 0)
            fan.from = __builtin_ctz(corner);
        for (unsigned round = corner > 0 ? (unsigned)fan.from : cube.fold_round; round-- > 0;)
            fan.to[fan.to_count++] = round;
    }
    if (cube.is_extra ? team->node_index == root_node
                      : cube.fold_partner >= 0 && cube.fold_partner != root_node)
        fan.to[fan.to_count++] = cube.fold_round;
    return fan;
}

struct transfer {
    const struct iso_operands *call;
    const char *data; /* this leader's copy */
    size_t bytes;
    size_t piece; /* one for each corner of the cube */
};

static void send_range(const struct transfer *transfer, unsigned round, size_t start, size_t bytes)
{
    const struct iso_operands *call = transfer->call;
    iso_pair_send(call, iso_partner(call->team, round), round, iso_place_plus(call->dest, start),
                  transfer->data + start, bytes);
}

static void send_pieces(const struct transfer *transfer, unsigned round, int first)
{
    size_t start = iso_min((size_t)first * transfer->piece, transfer->bytes);
    send_range(transfer, round, start, iso_min(transfer->piece << round, transfer->bytes - start));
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
            iso_leader_wait(transfer->call, round);
    }
    for (unsigned round = 0; round < rounds; round++) {
        int bit = 1 << round;
        /* A corner that scattered these pieces has them already. */
        if ((corner ^ bit) % (2 * bit) != 0)
            send_pieces(transfer, round, corner - corner % bit);
        if (corner % (2 * bit) != 0)
            iso_leader_wait(transfer->call, round);
    }
}

static void broadcast_among_leaders(const struct iso_operands *call, const char *data, size_t bytes,
                                    int root_node)
{
    const struct iso_team *team = call->team;
    struct iso_cube cube = iso_cube_of(team);
    struct fan fan = fan_from(team, root_node);
    struct transfer transfer = {call, data, bytes, iso_share_of(bytes, 1, 0, cube.corners).count};
    /* The cube's rounds are then the scatter's, and only the fold is left of the tree. */
    bool scatters = bytes >= SCATTER_FROM && cube.corners > 2 && !cube.is_extra;
    if (fan.from >= 0 && (!scatters || (unsigned)fan.from == cube.fold_round))
        iso_leader_wait(call, (unsigned)fan.from);
    if (scatters)
        scatter_and_gather(&transfer, cube.fold_round,
                           team->node_index ^ (root_node % cube.corners));
    for (unsigned i = 0; i < fan.to_count; i++)
        if (!scatters || fan.to[i] == cube.fold_round)
            send_range(&transfer, fan.to[i], 0, bytes);
}

/* Where the root is. */
struct origin {
    int node;
    int member; /* of this node, through which the data enters it: the root, or else the leader */
    bool is_here;
};

static struct origin origin_of(const struct iso_team *team, int root)
{
    int node = iso_team_node_of(team, root);
    bool is_here = node == team->node_index;
    return (struct origin){node, is_here ? iso_team_local_index_of(team, root) : 0, is_here};
}

static void broadcast_long(const struct iso_operands *call, size_t bytes, int root, bool receives)
{
    struct iso_team *team = call->team;
    struct origin origin = origin_of(team, root);
    bool is_root = team->index == root;
    iso_step_exchange(call, NULL);
    if (origin.is_here)
        spread(call, origin.member, call->source, bytes, true);
    if (team->node_count > 1 && team->local_index == 0)
        broadcast_among_leaders(call, iso_own(is_root ? call->source : call->dest), bytes,
                                origin.node);
    if (!origin.is_here)
        spread(call, 0, call->dest, bytes, false);
    if (is_root && receives)
        iso_step_copy(call, iso_own(call->dest), iso_own(call->source), bytes);
    iso_step_node_barrier(call);
}

static uint16_t digest_of(struct iso_tag tag)
{
    return (uint16_t)iso_mix(tag.amount + ((uint64_t)tag.detail << 32));
}

static void check_mark(const struct iso_operands *call, const struct iso_step *step)
{
    if (ISO_LIKELY(__atomic_load_n(step->counter, __ATOMIC_RELAXED) == step->signal.value))
        return;
    iso_journal_audit(call->team, step->pe);
    iso_report_unknown_mismatch(call->tag);
}

static size_t staged_size(size_t bytes)
{
    return bytes <= sizeof((struct iso_notice *)NULL)->payload
               ? 0
               : iso_round_up(bytes, ISO_CACHE_LINE);
}

/* On one node the two copies of staging soon cost more than waiting does. */
static bool may_run_ahead(const struct iso_team *team, size_t bytes)
{
    return !team->strict && team->unconfirmed.count < ISO_NOTICES &&
           bytes <= (team->node_count > 1 ? LONGEST_AHEAD : ISO_KIB) &&
           team->unconfirmed.staged + staged_size(bytes) <= team->stage.broadcast_bytes;
}

static char *data_in(const struct iso_team *team, struct iso_slot *slot, struct iso_unconfirmed at,
                     size_t bytes)
{
    return staged_size(bytes) > 0 ? iso_broadcast_area(team, slot) + at.staged
                                  : slot->notices[at.count].payload;
}

static void broadcast_ahead(const struct iso_operands *call, size_t bytes, int root, bool receives)
{
    struct iso_team *team = call->team;
    struct origin origin = origin_of(team, root);
    struct iso_unconfirmed at = team->unconfirmed;
    uint16_t digest = digest_of(call->tag);
    uint64_t turn = iso_step_turn(call) << DIGEST_BITS;
    /* Odd, so that it differs from having made no broadcast. */
    team->unconfirmed = (struct iso_unconfirmed){at.count + 1, at.staged + staged_size(bytes),
                                                 (uint16_t)iso_mix(at.digest + 1UL + digest) | 1};

    struct iso_slot *own = iso_own_slot(team);
    uint64_t *own_mark = &own->notices[at.count].mark;
    char *own_data = data_in(team, own, at, bytes);
    bool leads = team->node_count > 1 && team->local_index == 0;
    struct fan fan;
    if (leads)
        fan = fan_from(team, origin.node);

    const char *data = iso_own(call->source);
    if (team->index != root) {
        bool is_remote = leads && !origin.is_here;
        int upstream = is_remote ? 0 : iso_tree_upstream(&team->tree, origin.member);
        struct iso_slot *slot = team->local_slots[upstream];
        int pe = is_remote ? iso_partner(team, (unsigned)fan.from) : team->local_pes[upstream];
        iso_step(call, &(struct iso_step){&slot->notices[at.count].mark, turn, pe, true, check_mark,
                                          .signal.value = turn | digest});
        data = data_in(team, slot, at, bytes);
    }
    if (data != own_data && iso_tree_passes_on(&team->tree, origin.member)) {
        iso_step_copy(call, own_data, data, bytes);
        iso_step_publish(call, own_mark, turn | digest);
    }
    for (unsigned i = 0; leads && i < fan.to_count; i++)
        iso_step_send(call, iso_partner(team, fan.to[i]), iso_slot_place(own_data), data, bytes,
                      own_mark, turn | digest);
    if (receives)
        iso_step_copy(call, iso_own(call->dest), data, bytes);
}

void iso_broadcast(struct iso_operands *call, size_t bytes, int root, bool to_root_too)
{
    struct iso_team *team = call->team;
    ISO_ASSERT(root >= 0 && root < team->members.size);
    iso_label(call, ISO_BROADCAST, bytes, (uint32_t)root);
    bool receives = team->index != root || to_root_too;
    if (may_run_ahead(team, bytes)) {
        broadcast_ahead(call, bytes, root, receives);
    } else if (bytes > ISO_EXCHANGE_BYTES) {
        broadcast_long(call, bytes, root, receives);
    } else {
        char stack[ISO_EXCHANGE_BYTES];
        char *buffer = iso_buffer(call, stack, bytes);
        if (team->index == root)
            memcpy(buffer, iso_own(call->source), bytes);
        else
            memset(buffer, 0, bytes);
        iso_step_exchange_pieces(call, buffer, bytes);
        if (receives)
            iso_step_copy(call, iso_own(call->dest), buffer, bytes);
    }
}
