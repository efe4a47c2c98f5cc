#include "runtime/job/lifecycle.h"
#include "heap/children.h"

#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/cancellation.h"
#include "base/fortran.h"
#include "base/log.h"
#include "base/os.h"
#include "base/routine.h"
#include "runtime/coll/drain.h"
#include "runtime/coll/tasks.h"
#include "runtime/comm/network.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/threads.h"
#include "runtime/comm/wait_report.h"
#include "runtime/events/events.h"
#include "runtime/exit/ending.h"
#include "runtime/exit/global_exit.h"
#include "runtime/exit/signals.h"
#include "runtime/job/fast_table.h"
#include "runtime/job/last_thread.h"
#include "runtime/job/loaded_objects.h"
#include "runtime/job/startup.h"
#include "runtime/job/sudden_exit.h"

static struct {
    struct iso_boot boot;
    int depth;
    bool finalize_at_exit;
    pid_t process; /* a forked child is no PE */
    int exit_status;
    sigset_t blocked; /* at initialization */
} life;

enum iso_gate iso_gate;
ISO_THREAD_LOCAL bool iso_exiting_here;

static ISO_THREAD_LOCAL jmp_buf *finalize_escape; /* while this thread finalizes */

bool iso_is_initialized(void)
{
    return __atomic_load_n(&life.depth, __ATOMIC_ACQUIRE) > 0;
}

static void note_exit_status(int status, void *unused)
{
    (void)unused;
    life.exit_status = status;
}

/* A child may run exit handlers that were meant for its parent, and must not take part as it. */
static void leave_job_in_child(void)
{
    iso_exiting_here = life.depth > 0;
    if (life.depth > 0) {
        iso_gate = ISO_GATE_FORKED;
        iso_fast_table_suspend(true);
    }
    iso_threads_forget_own();
    iso_threads_exclude(0);
}

static bool init(const struct iso_lender *lender, int thread_level, bool threads_requested)
{
    ISO_NO_CANCELLATION;
    if (life.depth == 0) {
        if (!life.process && (on_exit(note_exit_status, NULL) != 0 ||
                              pthread_atfork(NULL, NULL, leave_job_in_child) != 0))
            iso_fatal("malloc has no memory for an exit handler");
        if (!iso_sudden_exit_forbid())
            iso_fatal("this PE left the job for an exec, which then failed, or as it closed all "
                      "its descriptors; it cannot start again");
        life.process = getpid();
        pthread_sigmask(SIG_BLOCK, NULL, &life.blocked);
        bool is_first = iso_gate == ISO_GATE_NOT_YET;
        iso_gate = ISO_GATE_FAILED;
        iso_threads_set_level(thread_level, threads_requested);
        if (iso_start_job(&life.boot, lender, is_first) != ISO_OK)
            return false;
        iso_gate = iso_events_on() ? ISO_GATE_OBSERVED : ISO_GATE_OPEN;
    } else {
        iso_threads_raise_level(thread_level, threads_requested); /* it is always ready for them */
    }
    __atomic_store_n(&life.depth, life.depth + 1, __ATOMIC_RELEASE);
    return true;
}

/* A plain shmem_init gets every guarantee of SHMEM_THREAD_MULTIPLE but one, that threads may use
 * the same active set at once, so it is not told that it has that level. */
int iso_promised_thread_level(void)
{
    bool unasked = iso_threads_level() == SHMEM_THREAD_MULTIPLE && !iso_threads_requested();
    return unasked ? SHMEM_THREAD_SERIALIZED : iso_threads_level();
}

bool iso_init(const struct iso_lender *lender, int thread_level)
{
    return init(lender, thread_level, thread_level == SHMEM_THREAD_MULTIPLE);
}

void iso_init_or_exit(bool finalize_at_exit)
{
    if (finalize_at_exit && life.finalize_at_exit)
        return;
    if (!init(NULL, SHMEM_THREAD_MULTIPLE, false))
        exit(EXIT_FAILURE);
    life.finalize_at_exit |= finalize_at_exit;
}

static void barrier(enum iso_collective kind)
{
    struct iso_event event = {
        ISO_EVENT_COLLECTIVE,
        .collective = {kind, iso_world(), iso_world()->calls, .completes = true}};
    iso_team_enter(iso_world());
    iso_event_before(&event);
    iso_complete_all_contexts();
    if (kind == ISO_FINALIZE)
        iso_last_exchange((struct iso_tag){.kind = kind});
    else
        iso_exchange(iso_world(), (struct iso_tag){.kind = kind}, NULL);
    iso_event_after(&event);
    iso_team_leave(iso_world());
}

static void finalize_last(enum iso_end_cause cause)
{
    struct iso_event event = iso_end_event_of(cause);
    iso_event_before(&event);
    barrier(ISO_FINALIZE);
    iso_event_after(&event);
    iso_stop_job(&life.boot);
    iso_gate = ISO_GATE_FINISHED;
    life.finalize_at_exit = false;
    __atomic_store_n(&life.depth, 0, __ATOMIC_RELEASE);
    /* After findings, the launcher's objection is what fails the job. */
    if (iso_boot_is_launched() && !iso_events_job_has_failed())
        iso_sudden_exit_allow(&life.boot);
}

/* In an exit handler, it gives up if another PE calls shmem_global_exit, so that the rest runs. */
static void finalize(enum iso_end_cause cause, bool is_last)
{
    ISO_NO_CANCELLATION;
    jmp_buf escape;
    finalize_escape = &escape;
    if (setjmp(escape) == 0) {
        if (is_last) {
            finalize_last(cause);
        } else {
            barrier(ISO_SYNC);
            __atomic_store_n(&life.depth, life.depth - 1, __ATOMIC_RELEASE);
        }
    }
    finalize_escape = NULL;
}

void iso_finalize(void)
{
    ISO_ASSERT(life.depth > 0);
    if (life.depth == 1)
        iso_tasks_require_none(NULL);
    finalize(ISO_END_FINALIZE, life.depth == 1);
}

void iso_exit_here(int status)
{
    iso_exiting_here = true;
    exit(status);
}

void iso_global_exit(int status)
{
    ISO_NO_CANCELLATION;
    if (getpid() == life.process)
        iso_global_exit_begin(status);
    iso_exit_here(status);
}

void iso_leave_wait_if_job_exits(uint64_t world_call)
{
    if (!iso_global_exit_is_known() || iso_comm_is_held_here() || iso_am_in_handler)
        return;
    bool is_exiting = iso_global_exit_runs_here();
    if (is_exiting ? !finalize_escape || iso_exiting_here
                   : syscall(SYS_gettid) != getpid() || !iso_global_exit_claim())
        return;
    iso_wait_report_end(world_call);
    iso_exiting_here = true;
    if (is_exiting)
        longjmp(*finalize_escape, 1);
    exit(iso_global_exit_status());
}

/* A signal is blocked while its handler runs. */
static bool may_be_in_signal_handler(void)
{
    sigset_t blocked;
    pthread_sigmask(SIG_BLOCK, NULL, &blocked);
    for (int signal = 1; signal < NSIG; signal++) {
        struct sigaction action;
        if (sigismember(&blocked, signal) > sigismember(&life.blocked, signal) &&
            sigaction(signal, NULL, &action) == 0 && !iso_signals_is_ours(&action) &&
            ((action.sa_handler != SIG_DFL && action.sa_handler != SIG_IGN) ||
             (action.sa_flags & SA_RESETHAND)))
            return true;
    }
    return false;
}

__attribute__((constructor(101))) static void at_load(void)
{
    iso_children_count_threads_with(iso_threads_count);
    iso_last_thread_follow_main();
    iso_global_exit_follow_main();
    if (iso_boot_is_launched() && iso_program_can_start())
        iso_boot_reserve_rank();
}

/* A destructor, because those run after the program's own exit handlers, which may still finalize.
 * It may be running inside a signal handler that interrupted the library. */
__attribute__((destructor(101))) static void at_exit(void)
{
    if (getpid() != life.process)
        return;
    iso_global_exit_claim();
    if (life.finalize_at_exit && life.exit_status == 0 && !iso_global_exit_is_known() &&
        !iso_world()->busy && !iso_am_in_handler && !iso_comm_is_held_here() &&
        !may_be_in_signal_handler()) {
        iso_routine = ISO_ROUTINE_NONE;
        finalize(ISO_END_IMPLICIT_FINALIZE, true);
    }
    /* A global exit can come in the last moments of shmem_init. */
    bool is_in_job = life.depth > 0 || iso_global_exit_is_known();
    if (!is_in_job && iso_events_job_has_failed()) {
        iso_flush_fortran_units();
        fflush(NULL);
        iso_boot_await_all_exits(&life.boot);
    }
    if (is_in_job) {
        iso_ending_depart(life.exit_status & 0xff, may_be_in_signal_handler());
    } else if (iso_sudden_exit_forbid()) {
        iso_threads_exclude(0);
        iso_boot_stop(&life.boot, false);
    }
    if (iso_global_exit_is_known())
        iso_global_exit_finish(iso_exiting_here);
    if ((life.exit_status & 0xff) == 0 && iso_events_job_has_failed()) {
        fcloseall();
        _exit(EXIT_FAILURE);
    }
}
