/* Ways to end a job without shmem_finalize. `number` is the exit status, unless noted. */
#define _GNU_SOURCE
#include <malloc.h>
#include <signal.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "cases.h"

/* Leaves a line in the buffers of standard output and of a file in the working directory. */
static void write_unflushed(void)
{
    char name[32];
    snprintf(name, sizeof name, "pe%d.txt", me);
    FILE *file = fopen(name, "w");
    CHECK(file != NULL);
    fprintf(file, "file of PE %d\n", me);
    printf("output of PE %d\n", me);
    shmem_barrier_all();
}

static void compute_for_ever(void)
{
    for (volatile unsigned long sum = 0;;)
        sum = sum + 1;
}

static void odd_one_ends_job(void)
{
    write_unflushed();
    if (odd) {
        nap(100);
        shmem_global_exit((int)number);
    }
}

void others_compute(void)
{
    odd_one_ends_job();
    compute_for_ever();
}

void others_are_blocked(void)
{
    odd_one_ends_job();
    if (me == 0)
        shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
}

void others_communicate(void)
{
    odd_one_ends_job();
    for (;;)
        shmem_long_atomic_fetch_inc(block, last);
}

void others_finalize(void)
{
    odd_one_ends_job();
    shmem_finalize();
}

void others_have_returned(void)
{
    odd_one_ends_job();
    exit(0);
}

/* Standard input never ends, whatever the launcher does with its own. */
static void block_input(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0 && dup2(ends[0], STDIN_FILENO) == STDIN_FILENO);
}

void others_read_stdin(void)
{
    block_input();
    odd_one_ends_job();
    CHECK(getchar() == 'x');
}

/* A reader holds its stream's lock, and this stream is newer than the file. */
void others_read_a_pipe(void)
{
    int ends[2];
    CHECK(pipe(ends) == 0);
    odd_one_ends_job();
    FILE *input = fdopen(ends[0], "r");
    CHECK(input && fgetc(input) == 'x');
}

static void *read_input(void *unused)
{
    CHECK(getchar() == 'x');
    return unused;
}

void own_thread_reads_stdin(void)
{
    block_input();
    start_thread(read_input, NULL);
    others_are_blocked();
}

void all_call_it(void)
{
    write_unflushed();
    shmem_global_exit((int)number);
}

static void clean_up(void)
{
    shmem_barrier_all();
    shmem_free(block);
    shmem_finalize();
}

void handler_finalizes(void)
{
    CHECK(atexit(clean_up) == 0);
    others_are_blocked();
}

void mistake_after_output(void)
{
    write_unflushed();
    if (odd)
        shmem_long_p(block, 1, -1);
    compute_for_ever();
}

/* Holds up the flush, during which a launcher would kill the PE if another had failed already. */
static ssize_t write_slowly(void *cookie, const char *bytes, size_t count)
{
    (void)cookie;
    (void)bytes;
    nap(300);
    return (ssize_t)count;
}

void all_return(void)
{
    write_unflushed();
    if (!odd)
        fputc('x', fopencookie(NULL, "w", (cookie_io_functions_t){.write = write_slowly}));
    nap(100L * me);
    if (odd) /* the others have left, and still serve */
        CHECK_EQUAL(shmem_long_atomic_fetch_inc(block, 0), 0);
    exit(odd ? (int)number : 0);
}

void one_leaves_a_barrier(void)
{
    write_unflushed();
    if (odd)
        exit((int)number);
}

void one_leaves_a_wait(void)
{
    one_leaves_a_barrier();
    shmem_long_wait_until(block, SHMEM_CMP_EQ, 1);
}

void one_leaves_an_active_set(void)
{
    one_leaves_a_barrier();
    shmem_barrier(0, 0, last + 1, psync);
}

void one_leaves_computation(void)
{
    one_leaves_a_barrier();
    compute_for_ever();
}

void fails_after_finalize(void)
{
    shmem_finalize();
    exit(odd ? (int)number : 0);
}

void child_exits(void)
{
    int status;
    pid_t child = fork();
    if (child == 0)
        exit(9);
    CHECK(waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 9);
}

/* The child has inherited an exit handler that is meant for its parent. */
void child_cleans_up(void)
{
    int status;
    pid_t child = odd ? fork() : -1;
    if (child == 0)
        exit(atexit(clean_up));
    CHECK(!odd || (waitpid(child, &status, 0) == child && status == 0));
}

/* `number` says whether it reduces, or else puts. */
void child_communicates(void)
{
    int status;
    pid_t child = odd ? fork() : -1;
    if (child == 0) {
        CHECK_EQUAL(shmem_my_pe(), me);
        if (number)
            shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block, 1);
        shmem_long_p(block, 1, 0);
        _exit(0);
    }
    CHECK(!odd || (waitpid(child, &status, 0) == child && WEXITSTATUS(status) == 1));
    shmem_barrier_all();
    CHECK_EQUAL(*block, 0);
}

/* `number` is the signal. */
void one_is_killed(void)
{
    if (odd)
        raise((int)number);
}

static void exit_with_7(int signal)
{
    (void)signal;
    exit(7); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do */
}

/* `number` is the delay in microseconds. */
static void allocate_until_signal(bool signalled)
{
    struct sigaction action = {.sa_handler = exit_with_7};
    struct itimerval timer = {.it_value = {0, number}};
    CHECK(sigaction(SIGALRM, &action, NULL) == 0);
    CHECK(!signalled || setitimer(ITIMER_REAL, &timer, NULL) == 0);
    for (size_t round = 0;; round++) {
        void *volatile own[64];
        long *symmetric = shmem_malloc(64 << round % 16);
        for (size_t i = 0; i < 64; i++) /* too large for the cache that needs no lock */
            own[i] = malloc(2000 + 1000 * i);
        shmem_long_p(symmetric, 1, (me + 1) % (last + 1));
        for (size_t i = 0; i < 64; i++)
            free(own[i]);
        shmem_free(symmetric);
    }
}

void one_exits_in_handler(void)
{
    allocate_until_signal(odd);
}

void all_exit_in_handlers(void)
{
    allocate_until_signal(true);
}

static void exit_with_0(int signal)
{
    (void)signal;
    exit(0); /* NOLINT(bugprone-signal-handler,cert-sig30-c): programs do */
}

/* malloc_stats writes while it holds malloc's lock, and this write raises SIGPIPE. */
void init_old_style_exits_inside_malloc(void)
{
    int ends[2];
    start_pes(0);
    set_up();
    write_unflushed();
    struct sigaction action = {.sa_handler = exit_with_0};
    CHECK(sigaction(SIGPIPE, &action, NULL) == 0 && pipe(ends) == 0 && close(ends[0]) == 0);
    stderr = fdopen(ends[1], "w");
    CHECK(stderr && setvbuf(stderr, NULL, _IONBF, 0) == 0);
    malloc_stats();
    abort();
}
