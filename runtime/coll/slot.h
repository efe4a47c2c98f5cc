/* The layout of a team's slot. Only its owner writes what neighbours poll, and only one remote PE
 * writes each mailbox. Every counter only grows.
 *
 * Cells come in pairs that are used in turn: nobody can be two steps ahead of a reader, so a cell
 * is never overwritten before it has been read. Everything else that is used again is protected by
 * an exchange in between, which nobody leaves before all have finished what came before it. */
#ifndef ISO_SLOT_H
#define ISO_SLOT_H

#include "base/assert.h"
#include "runtime/coll/exchange.h"
#include "runtime/comm/arena.h"

#define ISO_NOTICES 32 /* how many broadcasts a root can be ahead of the slowest member */
#define ISO_JOURNAL_SIZE ((size_t)2 * ISO_NOTICES)

/* A small payload shares the cache line of the step that announces it. */
struct iso_cell {
    _Alignas(ISO_CACHE_LINE) uint64_t step;
    struct iso_tag tag;
    _Alignas(32) char payload[ISO_EXCHANGE_BYTES];
};

/* Announces a broadcast for which nobody waited. Longer data is in the stage. */
struct iso_notice {
    _Alignas(ISO_CACHE_LINE) uint64_t mark; /* the turn, above a digest of the tag */
    char payload[56];
};

struct iso_journal_entry {
    uint64_t turn; /* 0 while the tag is being written */
    iso_word64 tag[sizeof(struct iso_tag) / sizeof(uint64_t)];
};

struct iso_journal {
    uint64_t team; /* tells it from a later team in the same slot */
    struct iso_journal_entry entries[ISO_JOURNAL_SIZE];
};

struct iso_slot {
    uint32_t releases;                                         /* by members on this node */
    uint64_t deliveries;                                       /* of all-to-alls, by other nodes */
    size_t collected;                                          /* what this PE gives to a collect */
    _Alignas(ISO_CACHE_LINE) uint64_t progress;                /* of this PE with long data */
    _Alignas(ISO_CACHE_LINE) uint64_t signals[ISO_MAX_ROUNDS]; /* from each round's partner */
    struct iso_journal journal;
    _Alignas(2 * ISO_CACHE_LINE) struct iso_notice notices[ISO_NOTICES];
    struct iso_cell arrivals[2];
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

/* The parts of the stage that follows a slot; see struct iso_stage. */
static inline char *iso_broadcast_area(const struct iso_team *team, struct iso_slot *slot)
{
    return (char *)slot + team->stage.offset;
}

static inline char *iso_work_area(const struct iso_team *team)
{
    return iso_broadcast_area(team, iso_own_slot(team)) + team->stage.broadcast_bytes;
}

/* The area for the next exchange's attachment. A sender cannot come back to it until its receiver
 * has entered the exchange after that one. */
static inline char *iso_take_attachment_area(struct iso_team *team)
{
    return iso_work_area(team) + team->stage.work_bytes +
           team->attachments++ % 2 * team->stage.attached_bytes;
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

#endif
