/* The checker's rules for threads, contexts and overlapping arguments. */
#include "base/routine.h"
#include "runtime/inspect/address.h"
#include "runtime/inspect/check/check.h"

static pthread_t main_thread;
static int threads_inside;

static void add_location(struct iso_text *message)
{
    iso_text_add(message, "\n    called from ");
    iso_address_add_call_site(message, iso_caller);
}

void iso_check_open(void)
{
    main_thread = pthread_self();
    iso_log.add_location = add_location;
}

void iso_check_close(void)
{
    iso_check_forget_blocks();
}

void iso_check_thread_enter(void)
{
    int level = iso_job.thread_level;
    if (level <= SHMEM_THREAD_FUNNELED && !pthread_equal(pthread_self(), main_thread))
        iso_fatal("called by a thread other than the one that initialized the library, at level "
                  "%s; ask shmem_init_thread for SHMEM_THREAD_MULTIPLE",
                  level == SHMEM_THREAD_SINGLE ? "SHMEM_THREAD_SINGLE" : "SHMEM_THREAD_FUNNELED");
    if (level == SHMEM_THREAD_SERIALIZED &&
        __atomic_fetch_add(&threads_inside, 1, __ATOMIC_ACQUIRE) > 0)
        iso_fatal(
            "called while another thread is in the library, at level SHMEM_THREAD_SERIALIZED; "
            "ask shmem_init_thread for SHMEM_THREAD_MULTIPLE");
}

void iso_check_thread_leave(void)
{
    if (iso_job.thread_level == SHMEM_THREAD_SERIALIZED)
        __atomic_fetch_sub(&threads_inside, 1, __ATOMIC_RELEASE);
}

void iso_check_finalizing_thread(void)
{
    if (!pthread_equal(pthread_self(), main_thread))
        iso_fatal("called by a thread other than the one that initialized the library; finalize "
                  "from that thread");
}

void iso_check_context_enter(struct iso_context *context)
{
    if ((context->options & SHMEM_CTX_PRIVATE) && !pthread_equal(pthread_self(), context->creator))
        iso_fatal("the context is SHMEM_CTX_PRIVATE to the thread that created it, and this is "
                  "another; create one for each thread, or drop the option");
    if ((context->options & SHMEM_CTX_SERIALIZED) &&
        __atomic_fetch_add(&context->users, 1, __ATOMIC_ACQUIRE) > 0)
        iso_fatal(
            "the context is SHMEM_CTX_SERIALIZED, and another thread is using it; take turns, "
            "or drop the option");
}

void iso_check_context_leave(struct iso_context *context)
{
    if (context->options & SHMEM_CTX_SERIALIZED)
        __atomic_fetch_sub(&context->users, 1, __ATOMIC_RELEASE);
}

void iso_check_no_private_contexts(shmem_team_t team)
{
    int count = iso_contexts_count_private(team);
    if (count > 0)
        iso_fatal("%d private context%s still alive; call shmem_ctx_destroy on each first", count,
                  count == 1 ? " is" : "s are");
}

void iso_check_disjoint(const char *a_name, const void *a, size_t a_bytes, const char *b_name,
                        const void *b, size_t b_bytes)
{
    if (a_bytes > 0 && b_bytes > 0 &&
        ((uintptr_t)b - (uintptr_t)a < a_bytes || (uintptr_t)a - (uintptr_t)b < b_bytes))
        iso_fatal("%s (%zu bytes at %p) and %s (%zu bytes at %p) overlap; use separate memory",
                  a_name, a_bytes, a, b_name, b_bytes, b);
}
