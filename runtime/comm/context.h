/* Contexts. Each is a numbering of PEs, a set of promises, and a lane into the network. A handle is
 * an index and a generation: no handle is ever dereferenced, and a stale one is recognised. */
#ifndef ISO_CONTEXT_H
#define ISO_CONTEXT_H

#include <pthread.h>

#include "runtime/comm/facts.h"
#include "runtime/comm/members.h"

#define ISO_CONTEXT_LIMIT 65536

struct iso_context {
    shmem_ctx_t handle;    /* SHMEM_CTX_INVALID if the entry is free */
    struct iso_lane *lane; /* NULL in a job with no network */
    shmem_team_t team;
    struct iso_members members; /* a copy; the team owns the list, and outlives its contexts */
    long options;
    unsigned flags; /* iso_rma_flags that a session adds to the program's operations */
    pthread_t creator;
    unsigned next; /* index among the free ones, or among its team's; 0 ends both */
    unsigned previous;
};

extern struct iso_context *iso_contexts ISO_HIDDEN;

/* Beside isoheap_contexts, so that a stream of words finds its lane in one load. */
struct iso_word_lanes {
    const uint32_t *routes;
    struct iso_lane *lanes[ISOHEAP_INLINE_CONTEXTS];
};

extern struct iso_word_lanes iso_word_lanes ISO_HIDDEN;

/* They are opened after the network, and closed after it. */
iso_status iso_contexts_open(void);
void iso_contexts_close(void);

/* NULL unless the handle is live. */
static inline struct iso_context *iso_context_find(shmem_ctx_t handle)
{
    struct iso_context *context = &iso_contexts[(uintptr_t)handle % ISO_CONTEXT_LIMIT];
    return handle != SHMEM_CTX_INVALID && context->handle == handle ? context : NULL;
}

/* SHMEM_CTX_DEFAULT, which also carries the library's own traffic. */
static inline struct iso_context *iso_default_context(void)
{
    return &iso_contexts[(uintptr_t)SHMEM_CTX_DEFAULT];
}

/* Below ISO_CONTEXT_LIMIT, and different for each live context. */
static inline size_t iso_context_index(const struct iso_context *context)
{
    return (size_t)(context - iso_contexts);
}

/* SHMEM_CTX_INVALID if there are too many, or memory ran out. */
shmem_ctx_t iso_context_create(shmem_team_t team, const struct iso_members *members, long options);

/* These complete the operations of a context before they destroy it. */
void iso_context_destroy(struct iso_context *context);
void iso_contexts_destroy_of(shmem_team_t team);

/* Between these, more operations are always expected to follow. */
void iso_context_start_batch(struct iso_context *context);
void iso_context_end_batch(struct iso_context *context);

/* `visit` must neither create nor destroy one. */
void iso_contexts_visit(shmem_team_t team, void (*visit)(const struct iso_context *context));

/* Of one team, or of all with SHMEM_TEAM_INVALID. */
int iso_contexts_count_private(shmem_team_t team);

#endif
