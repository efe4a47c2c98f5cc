/* Making teams from teams, and the teams that stand for active sets. */
#ifndef ISO_SPLIT_H
#define ISO_SPLIT_H

#include "runtime/coll/exchange.h"
#include "runtime/comm/threads.h"

/* Collective over the parent. Each PE names the parent's members that are to be in its own new
 * team; a PE that is not among them gets NULL. Returns false on every PE or on none. */
bool iso_team_split(struct iso_team *parent, struct iso_tag tag, struct iso_members subset,
                    struct iso_team **made);

/* Opened before the heap is. */
void iso_active_sets_open(void);
void iso_active_sets_close(void);

/* The team for an active set. The first use of a set is collective among its members. pSync is
 * never read or written, and only tells apart the calls of concurrent threads. The caller destroys
 * a transient team after its one call. */
struct iso_team *iso_active_set_begin(struct iso_members members, uint64_t psync);

/* The last set that was used, if its pSync does not matter. */
extern struct iso_team *iso_last_active_set ISO_HIDDEN;

/* Shows the other members that this PE, which has no threads, is beginning a call. */
extern uint32_t *iso_active_set_calls ISO_HIDDEN;

static inline void iso_active_set_count_call(const struct iso_team *team)
{
    uint32_t *calls = __atomic_load_n(&iso_active_set_calls, __ATOMIC_RELAXED);
    __atomic_store_n(&calls[team->slot - ISO_TEAM_LIMIT], (uint32_t)team->calls + 1,
                     __ATOMIC_RELEASE);
}

/* Most programs keep to one set, which then needs neither checking nor looking up. NULL otherwise.
 */
static inline struct iso_team *iso_active_set_again(int start, int log_stride, int size)
{
    struct iso_team *team = __atomic_load_n(&iso_last_active_set, __ATOMIC_ACQUIRE);
    bool same = team && team->members.start == start && team->members.size == size &&
                (int)iso_log2((size_t)team->members.stride) == log_stride;
    if (!same || iso_threads_requested())
        return NULL;
    iso_active_set_count_call(team);
    return team;
}

#endif
