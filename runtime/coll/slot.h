/* The layout of a team's slot. Only its owner writes the cells that neighbours read, and only one
 * remote leader writes each mailbox. Cells come in pairs that are used in turn: nobody can be two
 * steps ahead of a reader, so a cell is never overwritten before it has been read. */
#ifndef ISO_SLOT_H
#define ISO_SLOT_H

#include "base/assert.h"
#include "runtime/coll/exchange.h"
#include "runtime/comm/arena.h"

/* A small payload shares the cache line of the step that announces it. */
struct iso_cell {
    _Alignas(ISO_CACHE_LINE) uint32_t step;
    struct iso_tag tag;
    _Alignas(32) char payload[ISO_EXCHANGE_BYTES];
};

struct iso_slot {
    uint32_t releases;                                         /* by members on this node */
    _Alignas(ISO_CACHE_LINE) uint64_t signals[ISO_MAX_ROUNDS]; /* from each round's partner */
    _Alignas(2 * ISO_CACHE_LINE) struct iso_cell arrivals[2];
    struct iso_cell results[2];
    struct iso_cell mailboxes[][2]; /* for each round between nodes */
};

/* Where a field of this PE's slot is in everybody's. */
static inline struct iso_place iso_slot_place(const void *field)
{
    return iso_arena((size_t)((const char *)field - iso_facts->regions[ISO_REGION_ARENA].base));
}

static inline struct iso_slot *iso_own_slot(const struct iso_team *team)
{
    return team->local_slots[team->local_index];
}

/* Leaders form the largest hypercube that they can. Each one left over is folded into the corner
 * `corners` below it, in a round of its own. */
struct iso_cube {
    int corners;
    unsigned fold_round; /* also the number of the other rounds */
    int fold_partner;    /* or -1 */
    bool is_extra;
};

static inline struct iso_cube iso_cube_of(const struct iso_team *team)
{
    unsigned rounds = iso_log2((size_t)team->node_count);
    int corners = 1 << rounds;
    int partner = team->node_index ^ corners;
    return (struct iso_cube){corners, rounds, partner < team->node_count ? partner : -1,
                             team->node_index >= corners};
}

/* The leader that this one meets in a round, the fold included. */
static inline int iso_partner(const struct iso_team *team, unsigned round)
{
    ISO_ASSERT(team->local_index == 0 && (team->node_index ^ (1 << round)) < team->node_count);
    return team->leaders[team->node_index ^ (1 << round)];
}

/* Puts data, which may be none, to the round's partner, and signals it after that and after all
 * earlier puts; and waits for the partner's next signal. */
void iso_pair_send(struct iso_team *team, unsigned round, struct iso_place dest, const void *source,
                   size_t bytes);
void iso_pair_wait(struct iso_team *team, unsigned round);

#endif
