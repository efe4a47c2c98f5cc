#include "runtime/exit/global_exit.h"

#include <semaphore.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/os.h"
#include "base/parked.h"
#include "base/routine.h"
#include "base/settings.h"
#include "runtime/comm/threads.h"
#include "runtime/exit/ending.h"
#include "runtime/exit/halt.h"
#include "runtime/exit/monitor.h"
#include "runtime/exit/streams.h"

#define HALT_TIME (500 * ISO_MS) /* after which the exit runs beside the main thread */
/* Not for ever: a thread that gets signals is not parked. */
#define LATE_HALT_TIME (2 * ISO_SECOND)
#define WATCH_EVERY (250 * ISO_MS)
#define DEADLOCK_TIME (2 * ISO_SECOND)

static struct {
    pid_t thread; /* that exits, or 0 */
    uint64_t known_since;
    bool has_own_thread;
    bool may_fail;
} exiting;

static struct {
    uint64_t next;
    uint64_t sleeps; /* of the exiting thread */
    uint64_t digest;
    uint64_t parked_since; /* that thread */
    uint64_t all_parked_since;
} watch;

/* On a semaphore, so that the thread counts as parked. */
static _Noreturn void stand_aside(void)
{
    sem_t never;
    sem_init(&never, 0, 0);
    for (;;)
        sem_wait(&never);
}

static pid_t exiting_thread(void)
{
    return __atomic_load_n(&exiting.thread, __ATOMIC_ACQUIRE);
}

bool iso_global_exit_runs_here(void)
{
    return exiting_thread() == syscall(SYS_gettid);
}

bool iso_global_exit_claim(void)
{
    __sync_bool_compare_and_swap(&exiting.thread, 0, (pid_t)syscall(SYS_gettid));
    return iso_global_exit_runs_here();
}

bool iso_global_exit_is_known(void)
{
    return iso_flag(&iso_monitor.global_exit) && iso_monitor.process == getpid();
}

int iso_global_exit_status(void)
{
    return (int)(iso_flag(&iso_monitor.global_exit) & 0xff);
}

static void note_exit_of_main(void *unused)
{
    (void)unused;
    if (!iso_global_exit_claim() && iso_global_exit_is_known())
        stand_aside();
}

void iso_global_exit_follow_main(void)
{
    if (syscall(SYS_gettid) == getpid())
        iso_at_thread_exit(note_exit_of_main, NULL, &exiting);
}

void iso_global_exit_begin(int status)
{
    bool runs_here = iso_global_exit_claim(); /* first, or the monitor would start a thread */
    __sync_bool_compare_and_swap(&iso_monitor.global_exit, 0,
                                 ISO_EXIT_STATUS_GLOBAL_EXIT | ((unsigned)status & 0xff));
    iso_monitor_ring(iso_facts->pe);
    if (!runs_here)
        stand_aside();
}

void iso_global_exit_excuse_failure(void)
{
    if (iso_global_exit_is_known() && !iso_global_exit_runs_here())
        stand_aside();
}

void iso_global_exit_leave_early(void)
{
    if (iso_global_exit_is_known() && iso_global_exit_runs_here() &&
        !iso_flag(&iso_monitor.departing) && !iso_flag(&iso_monitor.failing) &&
        !iso_flag(&iso_ending_words_of(iso_facts->pe)->exit_status))
        iso_ending_depart(iso_global_exit_status(), true);
}

static void *exit_for_main(void *unused)
{
    pthread_setname_np(pthread_self(), "exit"); /* it runs the program's code, not the library's */
    pthread_sigmask(SIG_SETMASK, &iso_monitor.program_signals, NULL);
    if (iso_global_exit_claim())
        iso_monitor.config.exit_here(iso_global_exit_status());
    iso_halt_release();
    return unused;
}

bool iso_global_exit_advance(void)
{
    if (!exiting.known_since) {
        exiting.known_since = iso_now();
        iso_threads_raise_level(SHMEM_THREAD_MULTIPLE, false); /* one may wait while one exits */
    }
    uint64_t waited = iso_now() - exiting.known_since;
    if (waited >= ISO_LONGEST_HALT)
        iso_halt_release();
    if (exiting_thread() && !exiting.has_own_thread)
        return false;
    bool is_trying = waited < LATE_HALT_TIME && iso_halt_try();
    if (exiting.has_own_thread || (is_trying && waited < HALT_TIME))
        return is_trying;
    exiting.has_own_thread = true;
    pthread_t thread; /* with a stack like the program's own threads', if that can be had */
    if (iso_thread_create(&thread, NULL, exit_for_main, NULL) != 0 &&
        iso_thread_start_uncounted("exit", exit_for_main, NULL, &thread) != ISO_OK)
        iso_fatal("cannot run the exit handlers after shmem_global_exit: %s", iso_failure());
    pthread_detach(thread);
    return is_trying;
}

bool iso_global_exit_is_stuck(struct iso_text *message)
{
    uint64_t now = iso_now();
    if (now < watch.next)
        return false;
    uint64_t sleeps = watch.sleeps;
    if (!iso_thread_is_parked(exiting_thread(), &watch.sleeps) || watch.sleeps != sleeps ||
        !watch.next)
        watch.parked_since = watch.all_parked_since = now;
    else if (iso_parked_threads(&watch.digest) < iso_threads_count())
        watch.all_parked_since = now;
    watch.next = now + WATCH_EVERY;

    uint64_t timeout = iso_settings[ISO_SET_EXIT_TIMEOUT].number;
    bool is_deadlock = now - watch.all_parked_since >= DEADLOCK_TIME;
    if (!is_deadlock && (timeout == 0 || now - watch.parked_since < timeout * ISO_SECOND))
        return false;
    if (iso_halt_release()) { /* it may hold what the exit waits for */
        watch.next = 0;
        return false;
    }
    iso_text_begin(message);
    iso_text_add(message, "after shmem_global_exit, an exit handler or destructor ");
    if (is_deadlock)
        iso_text_add(message, "waits for a thread that can never go on");
    else
        iso_text_add(message, "has waited for another thread for ISOHEAP_EXIT_TIMEOUT=%u seconds",
                     (unsigned)timeout);
    iso_text_add(message, "; it is cut off, so output may be missing");
    return true;
}

/* In place of the C library's own flush, which may wait for a stream that a thread is reading. */
static void flush_and_end(int own_status, void *unused)
{
    (void)unused;
    int status = iso_global_exit_status();
    if (iso_streams_flush(DEADLOCK_TIME) ||
        (iso_halt_release() && iso_streams_flush(DEADLOCK_TIME)))
        _exit(status == 0 && exiting.may_fail ? own_status : status);
    iso_routine = ISO_ROUTINE_NONE;
    iso_say("after shmem_global_exit, another thread keeps a stream locked, so its buffered output "
            "is lost");
    _exit(iso_exit_status_of_failure());
}

void iso_global_exit_finish(bool came_of_it)
{
    exiting.may_fail = came_of_it;
    iso_halt_limit();
    /* One that is registered now runs when the destructors have. */
    if (on_exit(flush_and_end, NULL) != 0)
        flush_and_end(0, NULL);
}
