#include "runtime/comm/wait.h"

#include <sched.h>

#include "base/os.h"
#include "base/parked.h"
#include "base/routine.h"
#include "transport/net.h"

#define REPORT_EVERY (100 * ISO_MS)
#define COUNT_PARKED_EVERY ISO_SECOND
#define GLANCES_PER_YIELD 1024

_Static_assert(ISO_ARENA_WAIT_REPORT + sizeof(struct iso_wait_report) <= ISO_ARENA_BOARD, "fits");

static int blocked_threads;

/* Of this thread's reported wait. It is not in struct iso_wait, which every short wait must clear.
 */
static ISO_THREAD_LOCAL struct census {
    uint64_t taken_at; /* in time waited */
    uint64_t digest;
    int parked;
} census;

static struct iso_wait_report *own_report(void)
{
    return (struct iso_wait_report *)iso_own(iso_arena(ISO_ARENA_WAIT_REPORT));
}

static int program_threads(void)
{
    int count = iso_thread_count();
    return count > 0 ? count - iso_job.library_threads : INT32_MAX;
}

bool iso_has_other_threads(void)
{
    return program_threads() > 1;
}

/* Idle OpenMP workers, or a thread that joins a blocked one, cannot end a wait either. */
static bool all_threads_are_blocked(uint64_t waited)
{
    int others = program_threads() - __atomic_load_n(&blocked_threads, __ATOMIC_RELAXED);
    if (others > 0 && waited - census.taken_at >= COUNT_PARKED_EVERY) {
        census.parked = iso_parked_threads(&census.digest);
        census.taken_at = waited;
    }
    return others <= census.parked;
}

static void report(struct iso_wait *wait)
{
    struct iso_wait_report *report = own_report();
    if (!wait->reported_at) {
        __atomic_fetch_add(&blocked_threads, 1, __ATOMIC_RELAXED);
        census = (struct census){0};
    }
    wait->reported_at = wait->backoff.waited;

    struct iso_wait_details details = {
        .routine = iso_routine,
        .caller = (uintptr_t)iso_caller - (uintptr_t)iso_job.regions[ISO_REGION_GLOBALS].base,
    };
    wait->describe(wait->subject, &details);
    report->details = details;

    bool all_blocked = iso_job.thread_level < SHMEM_THREAD_MULTIPLE ||
                       all_threads_are_blocked(wait->backoff.waited);
    if (wait->world_call)
        __atomic_store_n(&report->world_call, wait->world_call, __ATOMIC_RELAXED);
    /* The monitor's own questions are in flight now and then, so it takes two looks running. */
    bool was_moving = wait->moving;
    wait->moving = iso_job.networked && iso_net_is_moving();
    __atomic_store_n(&report->stuck, all_blocked && !(was_moving && wait->moving),
                     __ATOMIC_RELEASE);
    __atomic_fetch_add(&report->beats, 1, __ATOMIC_RELEASE);
}

/* Returns whether anything happened. */
static bool drive_network(struct iso_wait *wait)
{
    if (!wait->flushed) {
        wait->flushed = true;
        wait->activity = iso_net_activity();
        iso_net_flush();
    }
    if (!wait->backoff.sleeping) /* a sleeper leaves the network to the progress thread */
        iso_net_poll();
    uint64_t before = wait->activity;
    wait->activity = iso_net_activity();
    return wait->activity != before;
}

void iso_wait_slowly(struct iso_wait *wait)
{
    if (wait->backoff.waited - wait->reported_at >= REPORT_EVERY)
        report(wait);
    if (iso_job.networked && drive_network(wait) && !wait->asks)
        iso_backoff_reset(&wait->backoff);
    else
        iso_backoff_step(&wait->backoff);
}

void iso_wait_end_slowly(const struct iso_wait *wait)
{
    iso_backoff_end(&wait->backoff);
    if (!wait->reported_at)
        return;
    struct iso_wait_report *report = own_report();
    __atomic_fetch_sub(&blocked_threads, 1, __ATOMIC_RELAXED);
    __atomic_store_n(&report->stuck, 0, __ATOMIC_RELAXED);
    if (wait->world_call)
        __atomic_store_n(&report->world_call, 0, __ATOMIC_RELAXED);
    __atomic_fetch_add(&report->waits_ended, 1, __ATOMIC_RELEASE);
}

void iso_wait_glance(void)
{
    static ISO_THREAD_LOCAL unsigned glances;
    if (iso_job.networked)
        iso_net_glance();
    /* Often enough that a loop of tests lets others run, but not each time: it may have work. */
    if (++glances >= iso_min(iso_backoff_policy.spins + 16, GLANCES_PER_YIELD)) {
        glances = 0;
        sched_yield();
    }
}
