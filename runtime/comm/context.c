#include "runtime/comm/context.h"

#include <stdlib.h>

#include "base/assert.h"
#include "runtime/comm/rma.h"

#define TEAM_LISTS 4096

struct iso_context *iso_contexts;

static struct {
    pthread_mutex_t lock;
    unsigned ever_used;
    unsigned first_free;
    unsigned first_of[TEAM_LISTS]; /* live teams have handles that differ in these bits */
    uintptr_t generation;          /* outlives a finalize */
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

uintptr_t isoheap_contexts[ISOHEAP_INLINE_CONTEXTS];
struct iso_word_lanes iso_word_lanes;

static uintptr_t *inline_entry(shmem_ctx_t handle)
{
    return &isoheap_contexts[(uintptr_t)handle % ISOHEAP_INLINE_CONTEXTS];
}

/* Inlined calls take a PE's number as it is. */
static void offer_to_inlined_calls(const struct iso_context *context)
{
    const struct iso_members *members = &context->members;
    if (members->size != iso_facts->n_pes || members->stride != 1 || members->list ||
        iso_context_index(context) >= ISOHEAP_INLINE_CONTEXTS)
        return;
    iso_word_lanes.lanes[iso_context_index(context)] = context->lane;
    __atomic_store_n(inline_entry(context->handle), (uintptr_t)context->handle, __ATOMIC_RELAXED);
}

static unsigned *first_of(shmem_team_t team)
{
    return &table.first_of[(uintptr_t)team % TEAM_LISTS];
}

iso_status iso_contexts_open(void)
{
    ISO_ASSERT(!iso_contexts);
    iso_contexts = calloc(ISO_CONTEXT_LIMIT, sizeof *iso_contexts); /* mostly never touched */
    if (!iso_contexts)
        return iso_fail("malloc has no memory for the table of contexts");
    table.ever_used = (unsigned)(uintptr_t)SHMEM_CTX_DEFAULT;
    table.first_free = 0;
    struct iso_lane *lane = iso_network ? iso_net_create_lane(iso_network) : NULL;
    *iso_default_context() =
        (struct iso_context){SHMEM_CTX_DEFAULT, lane, SHMEM_TEAM_WORLD,
                             .members = {.size = iso_facts->n_pes, .stride = 1}};
    offer_to_inlined_calls(iso_default_context());
    iso_word_lanes.routes = iso_network ? iso_net_route_table(iso_network) : NULL;
    *inline_entry(SHMEM_CTX_INVALID) = UINTPTR_MAX; /* which no call matches */
    return iso_network && !lane ? iso_fail("malloc has no memory for the default context") : ISO_OK;
}

void iso_contexts_close(void)
{
    for (unsigned index = 1; iso_contexts && index <= table.ever_used; index++)
        if (iso_contexts[index].handle) {
            iso_lane_destroy(iso_contexts[index].lane);
            *first_of(iso_contexts[index].team) = 0;
        }
    memset(isoheap_contexts, 0, sizeof isoheap_contexts);
    free(iso_contexts);
    iso_contexts = NULL;
}

/* Entry 0 is no context, so it takes the writes that have no neighbour to go to. */
static void link_to_team(unsigned index)
{
    unsigned *first = first_of(iso_contexts[index].team);
    iso_contexts[index].next = *first;
    iso_contexts[*first].previous = index;
    *first = index;
}

static void unlink_from_team(const struct iso_context *context)
{
    iso_contexts[context->next].previous = context->previous;
    *(context->previous ? &iso_contexts[context->previous].next : first_of(context->team)) =
        context->next;
}

shmem_ctx_t iso_context_create(shmem_team_t team, const struct iso_members *members, long options)
{
    shmem_ctx_t handle = SHMEM_CTX_INVALID;
    struct iso_lane *lane = iso_network ? iso_net_create_lane(iso_network) : NULL;
    if (iso_network && !lane)
        return handle;
    pthread_mutex_lock(&table.lock);
    unsigned index = table.first_free;
    if (index)
        table.first_free = iso_contexts[index].next;
    else if (table.ever_used + 1 < ISO_CONTEXT_LIMIT)
        index = ++table.ever_used;
    if (index) {
        ISO_ASSERT(iso_contexts[index].handle == SHMEM_CTX_INVALID);
        handle = (shmem_ctx_t)(++table.generation * ISO_CONTEXT_LIMIT + index);
        iso_contexts[index] =
            (struct iso_context){handle, lane, team, *members, options, .creator = pthread_self()};
        link_to_team(index);
        offer_to_inlined_calls(&iso_contexts[index]);
    }
    pthread_mutex_unlock(&table.lock);
    if (!index)
        iso_lane_destroy(lane);
    return handle;
}

void iso_context_destroy(struct iso_context *context)
{
    ISO_ASSERT(context->handle != SHMEM_CTX_INVALID && context != iso_default_context());
    iso_quiet(context);
    iso_lane_destroy(context->lane);
    pthread_mutex_lock(&table.lock);
    if (*inline_entry(context->handle) == (uintptr_t)context->handle)
        __atomic_store_n(inline_entry(context->handle), 0, __ATOMIC_RELAXED);
    context->handle = SHMEM_CTX_INVALID;
    unlink_from_team(context);
    context->next = table.first_free;
    table.first_free = (unsigned)iso_context_index(context);
    pthread_mutex_unlock(&table.lock);
}

static struct iso_context *any_of(shmem_team_t team)
{
    pthread_mutex_lock(&table.lock);
    unsigned index = *first_of(team);
    while (index && iso_contexts[index].team != team)
        index = iso_contexts[index].next;
    pthread_mutex_unlock(&table.lock);
    return index ? &iso_contexts[index] : NULL;
}

void iso_contexts_destroy_of(shmem_team_t team)
{
    for (struct iso_context *context; (context = any_of(team));)
        iso_context_destroy(context);
}

void iso_context_start_batch(struct iso_context *context)
{
    context->flags = ISO_RMA_MORE;
}

void iso_context_end_batch(struct iso_context *context)
{
    if (!context->flags)
        return;
    context->flags = 0;
    iso_flush();
}

void iso_contexts_visit(shmem_team_t team, void (*visit)(const struct iso_context *context))
{
    pthread_mutex_lock(&table.lock);
    for (unsigned index = *first_of(team); index; index = iso_contexts[index].next)
        if (iso_contexts[index].team == team)
            visit(&iso_contexts[index]);
    pthread_mutex_unlock(&table.lock);
}

int iso_contexts_count_private(shmem_team_t team)
{
    int count = 0;
    pthread_mutex_lock(&table.lock);
    bool all = team == SHMEM_TEAM_INVALID;
    for (unsigned index = all ? table.ever_used : *first_of(team); index > 0;
         index = all ? index - 1 : iso_contexts[index].next) {
        const struct iso_context *context = &iso_contexts[index];
        count += context->handle && (context->options & SHMEM_CTX_PRIVATE) &&
                 (all || context->team == team);
    }
    pthread_mutex_unlock(&table.lock);
    return count;
}
