#include "runtime/comm/context.h"

#include <stdlib.h>

#include "base/assert.h"
#include "runtime/comm/rma.h"

struct iso_context *iso_contexts;

static struct {
    pthread_mutex_t lock;
    unsigned ever_used;
    unsigned first_free;
    uintptr_t generation; /* outlives a finalize */
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

iso_status iso_contexts_open(void)
{
    ISO_ASSERT(!iso_contexts);
    iso_contexts = calloc(ISO_CONTEXT_LIMIT, sizeof *iso_contexts); /* mostly never touched */
    if (!iso_contexts)
        return iso_fail("malloc has no memory for the table of contexts");
    table.ever_used = (unsigned)(uintptr_t)SHMEM_CTX_DEFAULT;
    table.first_free = 0;
    iso_contexts[table.ever_used] = (struct iso_context){
        SHMEM_CTX_DEFAULT, SHMEM_TEAM_WORLD, .members = {.size = iso_facts->n_pes, .stride = 1}};
    return ISO_OK;
}

void iso_contexts_close(void)
{
    free(iso_contexts);
    iso_contexts = NULL;
}

shmem_ctx_t iso_context_create(shmem_team_t team, const struct iso_members *members, long options)
{
    shmem_ctx_t handle = SHMEM_CTX_INVALID;
    pthread_mutex_lock(&table.lock);
    unsigned index = table.first_free;
    if (index)
        table.first_free = iso_contexts[index].next_free;
    else if (table.ever_used + 1 < ISO_CONTEXT_LIMIT)
        index = ++table.ever_used;
    if (index) {
        ISO_ASSERT(iso_contexts[index].handle == SHMEM_CTX_INVALID);
        handle = (shmem_ctx_t)(++table.generation * ISO_CONTEXT_LIMIT + index);
        iso_contexts[index] =
            (struct iso_context){handle, team, *members, options, .creator = pthread_self()};
    }
    pthread_mutex_unlock(&table.lock);
    return handle;
}

void iso_context_destroy(struct iso_context *context)
{
    ISO_ASSERT(context->handle != SHMEM_CTX_INVALID && context != iso_default_context());
    iso_quiet(context);
    pthread_mutex_lock(&table.lock);
    context->handle = SHMEM_CTX_INVALID;
    context->next_free = table.first_free;
    table.first_free = (unsigned)iso_context_index(context);
    pthread_mutex_unlock(&table.lock);
}

void iso_contexts_destroy_of(shmem_team_t team)
{
    pthread_mutex_lock(&table.lock);
    for (unsigned index = 1; index <= table.ever_used; index++) {
        if (iso_contexts[index].handle && iso_contexts[index].team == team) {
            pthread_mutex_unlock(&table.lock); /* completing may wait for other PEs */
            iso_context_destroy(&iso_contexts[index]);
            pthread_mutex_lock(&table.lock);
        }
    }
    pthread_mutex_unlock(&table.lock);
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
    iso_flush(context);
}

int iso_contexts_count_private(shmem_team_t team)
{
    int count = 0;
    pthread_mutex_lock(&table.lock);
    for (unsigned index = 1; index <= table.ever_used; index++) {
        const struct iso_context *context = &iso_contexts[index];
        count += context->handle && (context->options & SHMEM_CTX_PRIVATE) &&
                 (team == SHMEM_TEAM_INVALID || context->team == team);
    }
    pthread_mutex_unlock(&table.lock);
    return count;
}
