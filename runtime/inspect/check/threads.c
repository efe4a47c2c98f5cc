/* The checker's rules for threads and contexts. */
#include <stdlib.h>

#include "base/log.h"
#include "runtime/comm/threads.h"
#include "runtime/inspect/check/rules.h"

static pthread_t main_thread;
static int threads_inside;
static ISO_THREAD_LOCAL char this_thread;

/* By iso_context_index. */
static struct context_record {
    const void *user;   /* the thread that is in a call on it, or NULL */
    int calls;          /* several, if they are in its tasks */
    uint64_t orderings; /* quiets and fences so far */
} * records;

static struct context_record *record_of(const struct iso_context *context)
{
    return &records[iso_context_index(context)];
}

iso_status iso_check_threads_open(void)
{
    main_thread = pthread_self();
    records = calloc(ISO_CONTEXT_LIMIT, sizeof *records); /* mostly never touched */
    return records ? ISO_OK : iso_fail("malloc has no memory for the checker's records");
}

void iso_check_threads_close(void)
{
    free(records);
    records = NULL;
}

void iso_check_thread_enter(void)
{
    int level = iso_threads_level();
    if (level <= SHMEM_THREAD_FUNNELED && !pthread_equal(pthread_self(), main_thread))
        iso_found(ISO_FINDING_THREAD, ISO_ERROR,
                  "called by a thread other than the one that initialized the library, at level "
                  "%s; ask shmem_init_thread for SHMEM_THREAD_MULTIPLE",
                  level == SHMEM_THREAD_SINGLE ? "SHMEM_THREAD_SINGLE" : "SHMEM_THREAD_FUNNELED");
    if (level == SHMEM_THREAD_SERIALIZED &&
        __atomic_fetch_add(&threads_inside, 1, __ATOMIC_ACQUIRE) > 0)
        iso_found(
            ISO_FINDING_THREAD, ISO_ERROR,
            "called while another thread is in the library, at level SHMEM_THREAD_SERIALIZED; "
            "ask shmem_init_thread for SHMEM_THREAD_MULTIPLE");
}

void iso_check_thread_leave(void)
{
    if (iso_threads_level() == SHMEM_THREAD_SERIALIZED)
        __atomic_fetch_sub(&threads_inside, 1, __ATOMIC_RELEASE);
}

void iso_check_finalizing_thread(void)
{
    if (!pthread_equal(pthread_self(), main_thread))
        iso_found(ISO_FINDING_THREAD, ISO_ERROR,
                  "called by a thread other than the one that initialized the library; finalize "
                  "from that thread");
}

static bool try_to_enter(struct context_record *record)
{
    const void *user = __sync_val_compare_and_swap(&record->user, NULL, (const void *)&this_thread);
    if (user && user != &this_thread)
        return false;
    record->calls++;
    return true;
}

void iso_check_context_enter(const struct iso_context *context)
{
    if ((context->options & SHMEM_CTX_PRIVATE) && !pthread_equal(pthread_self(), context->creator))
        iso_found(ISO_FINDING_CONTEXT, ISO_ERROR,
                  "the context is SHMEM_CTX_PRIVATE to the thread that created it, and this is "
                  "another; create one for each thread, or drop the option");
    if ((context->options & SHMEM_CTX_SERIALIZED) && !try_to_enter(record_of(context)))
        iso_found(
            ISO_FINDING_CONTEXT, ISO_ERROR,
            "the context is SHMEM_CTX_SERIALIZED, and another thread is using it; take turns, "
            "or drop the option");
}

void iso_check_context_leave(const struct iso_context *context)
{
    struct context_record *record = record_of(context);
    if (__atomic_load_n(&record->user, __ATOMIC_RELAXED) == &this_thread && --record->calls == 0)
        __atomic_store_n(&record->user, NULL, __ATOMIC_RELEASE);
}

uint64_t iso_check_orderings_of(const struct iso_context *context)
{
    return __atomic_load_n(&record_of(context)->orderings, __ATOMIC_RELAXED);
}

void iso_check_note_ordering(const struct iso_context *context)
{
    __atomic_fetch_add(&record_of(context)->orderings, 1, __ATOMIC_RELAXED);
}

void iso_check_no_private_contexts(shmem_team_t team)
{
    int count = iso_contexts_count_private(team);
    if (count > 0)
        iso_found(ISO_FINDING_CONTEXT, ISO_WARNING,
                  "%d private context%s still alive; call shmem_ctx_destroy on each first", count,
                  count == 1 ? " is" : "s are");
}
