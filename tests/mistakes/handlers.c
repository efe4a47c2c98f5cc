/* The last PE calls shmem_global_exit(number), and every PE's exit handlers have results to write.
 */
#define _GNU_SOURCE
#include <signal.h>
#include <sys/mman.h>

#include "cases.h"

static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static pthread_t worker;

static void write_results(void)
{
    printf("results of PE %d\n", me);
}

/* `handler` runs first. */
static void end_job(void (*handler)(void))
{
    CHECK(atexit(write_results) == 0 && (!handler || atexit(handler) == 0));
    shmem_barrier_all();
    if (odd) {
        nap(100);
        shmem_global_exit((int)number);
    }
}

static void compute_for_ever(void)
{
    for (volatile unsigned long sum = 0;;)
        sum = sum + 1;
}

/* Longer than any of the library's own limits on an ending. */
static void be_slow_on_pe_0(void)
{
    nap(me == 0 ? 9000 : 0);
}

static void be_slow_on_the_caller(void)
{
    nap(odd ? 9000 : 0);
}

void caller_is_slow(void)
{
    end_job(be_slow_on_the_caller);
}

void another_is_slow(void)
{
    end_job(be_slow_on_pe_0);
}

static void take_a_second(void)
{
    nap(1000);
}

/* They must not wake, and go on to report. */
void others_sleep(void)
{
    end_job(take_a_second);
    usleep(5000000);
    puts("finished");
}

static volatile unsigned long steps;

static void expect_no_steps(void)
{
    nap(600); /* on a busy machine, the main thread may be caught late */
    unsigned long before = steps;
    nap(200);
    CHECK(steps == before);
}

void others_are_held_still(void)
{
    end_job(expect_no_steps);
    for (;;)
        steps = steps + 1;
}

void others_block_signals(void)
{
    sigset_t all;
    sigfillset(&all);
    CHECK(pthread_sigmask(SIG_BLOCK, &all, NULL) == 0);
    end_job(NULL);
    compute_for_ever();
}

void others_are_in_a_handler(void)
{
    end_job(take_a_second);
    exit(0);
}

static void finalize(void)
{
    shmem_finalize();
}

void others_finalize_in_a_handler(void)
{
    end_job(finalize);
    exit(0);
}

void init_others_finalize_at_exit(void)
{
    start_pes(0);
    set_up();
    end_job(NULL);
    exit(0);
}

static void *end_job_later(void *unused)
{
    end_job(NULL);
    compute_for_ever();
    return unused;
}

void main_has_ended(void)
{
    start_thread(end_job_later, NULL);
    pthread_exit(NULL);
}

static void join_worker(void)
{
    CHECK(pthread_join(worker, NULL) == 0);
}

static void *work_a_while(void *unused)
{
    nap(4000);
    return unused;
}

void handler_joins_a_writer(void)
{
    worker = start_thread(work_a_while, NULL);
    end_job(join_worker);
}

static void take_mutex(void)
{
    CHECK(pthread_mutex_lock(&mutex) == 0);
}

void main_holds_the_handlers_lock(void)
{
    end_job(take_mutex);
    take_mutex();
    nap(1000);
    CHECK(pthread_mutex_unlock(&mutex) == 0);
}

static volatile int is_busy = 1;

static void poll_for_main(void)
{
    while (!odd && is_busy)
        nap(1);
}

void handler_polls_for_main(void)
{
    end_job(poll_for_main);
    nap(1000);
    is_busy = 0;
    for (;;)
        nap(1000);
}

void main_holds_a_stream(void)
{
    FILE *file = fopen("/dev/null", "w");
    CHECK(file != NULL);
    flockfile(file);
    fputs("pending", file);
    end_job(NULL);
    nap(1000);
    funlockfile(file);
    for (;;)
        nap(1000);
}

static volatile char *page;

static void *use_page(void *unused)
{
    for (;; nap(1))
        page[0] = 1;
    return unused;
}

static void destroy_page(void)
{
    CHECK(mprotect((void *)page, 1, PROT_NONE) == 0);
    nap(300);
}

void handler_destroys_what_a_thread_uses(void)
{
    page = mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    start_thread(use_page, NULL);
    end_job(destroy_page);
}

static void fail_on_pe_0(void)
{
    if (me == 0)
        exit(9); /* NOLINT(cert-env32-c): glibc allows it */
}

void handler_fails(void)
{
    end_job(fail_on_pe_0);
}

static void wait_on_pe_0(void)
{
    if (me == 0)
        shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
}

void handler_waits_for_a_pe(void)
{
    end_job(wait_on_pe_0);
}

static void deadlock_on_pe_0(void)
{
    for (int times = 0; me == 0 && times < 2; times++)
        take_mutex();
}

void handler_deadlocks(void)
{
    end_job(deadlock_on_pe_0);
    if (me == 0)
        deadlock_on_pe_0();
}

static void *sleep_on_pe_0(void *unused)
{
    nap(me == 0 ? 100000 : 0);
    return unused;
}

void handler_joins_an_endless_thread(void)
{
    worker = start_thread(sleep_on_pe_0, NULL);
    end_job(join_worker);
}

static void *keep_a_stream(void *unused)
{
    FILE *file = fopen("kept", "w");
    CHECK(file != NULL);
    flockfile(file);
    fputs("never flushed", file);
    shmem_long_atomic_set(&word, 1, me);
    return sleep_on_pe_0(unused);
}

void thread_keeps_a_stream_locked(void)
{
    if (me == 0) {
        start_thread(keep_a_stream, NULL);
        shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
    }
    end_job(NULL);
}

static void leave_early_on_pe_0(void)
{
    if (me != 0) {
        take_a_second();
        return;
    }
    write_results();
    CHECK(fflush(stdout) == 0);
    if (word == 0)
        _exit((int)number);
    execlp("true", "true", NULL);
}

void handler_ends_at_once(void)
{
    end_job(leave_early_on_pe_0);
    shmem_barrier_all();
}

void handler_execs(void)
{
    word = 1;
    handler_ends_at_once();
}
