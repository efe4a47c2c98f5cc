/* Contexts. All share the PE's mappings and streams, so a context is only a numbering of PEs and a
 * set of promises. A handle is an index and a generation: no handle is ever dereferenced, and a
 * stale one is recognised. */
#ifndef ISO_CONTEXT_H
#define ISO_CONTEXT_H

#include <pthread.h>

#include "runtime/comm/job.h"

#define ISO_CONTEXT_LIMIT 65536

struct iso_context {
    shmem_ctx_t handle; /* SHMEM_CTX_INVALID if the entry is free */
    shmem_team_t team;
    struct iso_members members; /* a copy; the team owns the list, and outlives its contexts */
    long options;
    unsigned flags; /* for the transport, from the session */
    pthread_t creator;
    int users;          /* under the checker: threads now in a call on it */
    uint64_t orderings; /* under the checker: its quiets and fences so far */
    unsigned next_free;
};

extern struct iso_context *iso_contexts ISO_HIDDEN;

iso_status iso_contexts_open(void);
void iso_contexts_close(void);

/* NULL unless the handle is live. */
static inline struct iso_context *iso_context_find(shmem_ctx_t handle)
{
    struct iso_context *context = &iso_contexts[(uintptr_t)handle % ISO_CONTEXT_LIMIT];
    return handle != SHMEM_CTX_INVALID && context->handle == handle ? context : NULL;
}

static inline unsigned iso_default_context_flags(void)
{
    return iso_contexts[(uintptr_t)SHMEM_CTX_DEFAULT].flags;
}

/* SHMEM_CTX_INVALID if there are too many. */
shmem_ctx_t iso_context_create(shmem_team_t team, const struct iso_members *members, long options);
void iso_context_destroy(struct iso_context *context);
void iso_contexts_destroy_of(shmem_team_t team);

/* Of one team, or of all with SHMEM_TEAM_INVALID. */
int iso_contexts_count_private(shmem_team_t team);

#endif
