/* Handles. Each names a handler on every member of a team. As with contexts, the program's handle
 * is an index and a generation; between PEs, a handle is known by its `id`. */
#ifndef ISO_AM_HANDLES_H
#define ISO_AM_HANDLES_H

#include <shmemx.h>
#include <sys/queue.h>

#include "base/compiler.h"
#include "runtime/comm/members.h"

#define ISO_AM_LIMIT 4096

struct iso_am_callback {
    shmemx_am_handler_t function;
    void *arg;
};

struct iso_am {
    _Alignas(2 * ISO_CACHE_LINE) shmemx_am_t handle; /* SHMEMX_AM_INVALID unless it is live */
    unsigned fast_size; /* the team's, or 0 if every send must take the general path */
    uint32_t id;
    const uint32_t *routes; /* a member's is at its number times `stride` */
    ptrdiff_t stride;
    uint64_t sent; /* under the outboxes' lock */

    struct iso_am_callback run;     /* for each message */
    uint64_t handled;               /* written by the thread that runs handlers */
    struct iso_am_callback program; /* for `run`, if that stands in for it */
    shmem_team_t team;
    struct iso_members members; /* a copy; the team owns the list, and outlives its handles */
    struct iso_am *next_by_id;
    LIST_ENTRY(iso_am) entry; /* among its team's, or among the unused */
};

extern struct iso_am iso_am_table[ISO_AM_LIMIT] ISO_HIDDEN;

/* NULL unless the handle is live. */
static inline struct iso_am *iso_am_find(shmemx_am_t handle)
{
    struct iso_am *am = &iso_am_table[(uintptr_t)handle % ISO_AM_LIMIT];
    return handle != SHMEMX_AM_INVALID && am->handle == handle ? am : NULL;
}

/* The same. Only the thread that runs handlers may call. */
struct iso_am *iso_am_find_id(uint32_t id);

/* An entry that is not live yet, or NULL with the failure described. Needs the site's routes. */
struct iso_am *iso_am_reserve(shmem_team_t team, const struct iso_members *members);

/* A number above that of every handle that this PE has had. */
uint64_t iso_am_next_serial(void);

/* The members agree on `serial`, the highest of theirs, and on their team's slot. */
void iso_am_activate(struct iso_am *am, unsigned slot, uint64_t serial);

/* These need not follow a drain, and remember what was left unhandled. */
void iso_am_release(struct iso_am *am);
void iso_am_release_all_of(shmem_team_t team);

/* Forgets everything. */
void iso_am_handles_close(void);

struct iso_am_counts {
    uint64_t sent;
    uint64_t handled;
};

/* By this PE, on a team's live handles; or with SHMEM_TEAM_INVALID, on all that there have been. A
 * message counts as handled only once its handler has returned. */
struct iso_am_counts iso_am_count(shmem_team_t team);

#endif
