/* Loops beside OpenMP, rounding modes, a sampling profiler and active messages. The argument names
 * one. */
#include "check.h"

#include <execinfo.h>
#include <fenv.h>
#include <shmemx.h>
#include <signal.h>
#include <string.h>
#include <sys/time.h>

static long one = 1;
static int next;

static void get_one(size_t i, void *sum)
{
    (void)i;
    long value = shmem_long_g(&one, next);
    *(long *)sum += value;
}

static void begin_a_region(size_t i, void *unused)
{
    (void)unused;
    long sum = 0;
#pragma omp parallel for num_threads(2) schedule(dynamic) reduction(+ : sum)
    for (size_t step = 0; step < 10 * (i + 1); step++) {
        get_one(step, &sum);
        shmem_quiet();
        shmemx_forall(2, get_one, &sum);
    }
    CHECK_EQUAL(sum, 30 * (i + 1));
}

static void round_in_its_own_way(size_t i, void *sum)
{
    int mode = i % 2 ? FE_UPWARD : FE_DOWNWARD;
    CHECK(fegetround() == FE_TOWARDZERO && fesetround(mode) == 0);
    get_one(i, sum);
    CHECK(fegetround() == mode && fesetround(FE_TOWARDZERO) == 0);
}

static volatile sig_atomic_t samples;

static void sample(int signal)
{
    void *frames[32];
    (void)signal;
    samples = samples + (backtrace(frames, 32) > 0); /* NOLINT(bugprone-signal-handler,cert-*) */
}

static void take_turns(size_t i, void *unused)
{
    (void)i, (void)unused;
    while (samples < 3000)
        CHECK(shmem_long_test(&one, SHMEM_CMP_EQ, 0) == 0);
}

static void ignore(const void *data, size_t bytes, int source, void *unused)
{
    (void)data, (void)bytes, (void)source, (void)unused;
}

static void send_until_the_next_has_run(size_t i, void *am)
{
    static volatile int has_run;
    has_run = i == 1;
    while (!has_run) {
        shmemx_am_send(am, NULL, 0, shmem_my_pe());
        shmemx_am_poll();
    }
}

int main(int argc, char **argv)
{
    int provided;
    CHECK(argc == 2 && shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    next = (shmem_my_pe() + 1) % shmem_n_pes();
    if (strcmp(argv[1], "openmp") == 0) {
        shmemx_forall(8, begin_a_region, NULL);
    } else if (strcmp(argv[1], "rounding") == 0) {
        CHECK(fesetround(FE_TOWARDZERO) == 0);
        shmemx_forall(5000, round_in_its_own_way, &(long){0});
        CHECK(fegetround() == FE_TOWARDZERO);
        void *volatile block = malloc(64 << 20);
        CHECK(block != NULL);
        free(block);
    } else if (strcmp(argv[1], "samples") == 0) {
        sample(0); /* which loads the unwinder */
        CHECK(signal(SIGALRM, sample) != SIG_ERR);
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){{0, 200}, {0, 200}}, NULL) == 0);
        shmemx_forall(60, take_turns, NULL);
        CHECK(setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL) == 0);
    } else {
        shmemx_am_t am;
        CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, ignore, NULL, &am) == 0);
        shmemx_forall(2, send_until_the_next_has_run, am);
        shmemx_am_destroy(am);
    }
    shmem_finalize();
    return 0;
}
