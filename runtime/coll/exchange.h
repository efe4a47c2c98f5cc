/* The step under every collective: all members meet, compare what they are doing, and combine a
 * small payload. It takes O(log n) hops, and every member gets the same bits. Stores made before it
 * are visible after it; it completes no operation on the network. */
#ifndef ISO_EXCHANGE_H
#define ISO_EXCHANGE_H

#include "base/assert.h"
#include "base/routine.h"
#include "runtime/coll/team.h"
#include "runtime/comm/am/handler.h"

#define ISO_EXCHANGE_BYTES 992

enum iso_collective {
    ISO_SYNC,
    ISO_BROADCAST,
    ISO_COLLECT,
    ISO_FCOLLECT,
    ISO_ALLTOALL,
    ISO_REDUCE,
    ISO_INSCAN,
    ISO_EXSCAN,
    ISO_SPLIT,
    ISO_SPLIT_2D,
    ISO_ALLOCATE,
    ISO_ALLOCATE_ZEROED,
    ISO_REALLOCATE,
    ISO_FREE,
    ISO_FINALIZE,
};

/* Members must agree on all of it but the routine, which has synonyms. It fits in two registers:
 * copied through memory, it cost more than the rest of a barrier. */
struct iso_tag {
    uint64_t routine : 12;
    uint64_t kind : 4;
    uint64_t arrays : 16; /* in a strict team, a digest of the other arguments */
    uint64_t detail : 32; /* the root, operation or size of a split */
    uint64_t amount;      /* a count, alignment or block's offset; or a split's start and stride */
};

#define ISO_SIZES_VARY 1 /* the detail of an alltoallv */

_Static_assert(ISO_FINALIZE < 16 && ISO_ROUTINE_LIMIT <= 4096, "they fit in a tag");

static inline bool iso_tags_agree(struct iso_tag a, struct iso_tag b)
{
    return a.kind == b.kind && a.arrays == b.arrays && a.detail == b.detail && a.amount == b.amount;
}

/* `out` may be `a` or `b`, and otherwise overlaps neither. */
typedef void iso_combiner(void *out, const void *a, const void *b, size_t count);

struct iso_payload {
    const void *mine;
    void *result; /* may be the same */
    size_t bytes;
    size_t count; /* for the combiner */
    iso_combiner *combine;
};

/* `payload` may be NULL. */
void iso_exchange(struct iso_team *team, struct iso_tag tag, const struct iso_payload *payload);

/* Gives every member the bytes that each has put at its own place in a buffer of zeros. */
void iso_exchange_pieces(struct iso_team *team, struct iso_tag tag, void *buffer, size_t bytes);

/* mismatch.c: ends the job with the difference between two tags. */
_Noreturn void iso_report_mismatch(struct iso_tag mine, struct iso_tag theirs, int pe) ISO_COLD;

/* mismatch.c: the same, when the other PE's call is no longer known. */
_Noreturn void iso_report_unknown_mismatch(struct iso_tag mine) ISO_COLD;

/* mismatch.c: ends the job because two threads are in a team's collectives. */
_Noreturn void iso_report_busy(void) ISO_COLD;

/* tasks.c */
void iso_team_finish_tasks(const struct iso_team *team);

/* Begins a non-blocking collective call. */
static inline void iso_team_hold(struct iso_team *team)
{
    iso_allow_collective();
    if (ISO_UNLIKELY(team->strict ? __atomic_exchange_n(&team->busy, true, __ATOMIC_ACQUIRE)
                                  : team->busy))
        iso_report_busy();
    team->busy = true;
}

/* Begins any other, which must come after those. */
static inline void iso_team_enter(struct iso_team *team)
{
    iso_team_hold(team);
    if (ISO_UNLIKELY(__atomic_load_n(&team->newest_task, __ATOMIC_ACQUIRE)))
        iso_team_finish_tasks(team);
}

static inline void iso_team_leave(struct iso_team *team)
{
    ISO_ASSERT(team->busy);
    team->calls++;
    __atomic_store_n(&team->busy, false, __ATOMIC_RELEASE);
}

#endif
