/* The three ways to complete all puts and wait for all PEs. */
#include "bench.h"

/* Active sets are deprecated, but they are all that a 1.4 library has. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

enum {
    CHECKED_ROUNDS = 3
};

/* Inlined so that the call to `barrier` is direct. */
static inline __attribute__((always_inline)) bool time_barrier(struct trial trial,
                                                               void (*barrier)(struct trial))
{
    long *word = trial.target;
    bool correct = true;

    timing_start();
    for (long i = 0; i < trial.count; i++)
        barrier(trial);
    timing_stop();

    /* A bare barrier leaves nothing to check, so a few more carry a put round the ring. */
    for (long round = 0; round < CHECKED_ROUNDS; round++) {
        shmem_long_p(&word[round], trial.stamp, (trial.me + 1) % trial.pes);
        barrier(trial);
        correct &= word[round] == trial.stamp;
    }
    return correct;
}

static void barrier_of_all(struct trial trial)
{
    (void)trial;
    shmem_barrier_all();
}

static bool time_all(struct trial trial)
{
    return time_barrier(trial, barrier_of_all);
}

#ifndef BENCH_FLOOR
static void barrier_of_set(struct trial trial)
{
    shmem_barrier(0, 0, trial.pes, trial.source);
}

static bool time_set(struct trial trial)
{
    long *sync = trial.source;

    for (size_t i = 0; i < SHMEM_BARRIER_SYNC_SIZE; i++)
        sync[i] = SHMEM_SYNC_VALUE;
    return time_barrier(trial, barrier_of_set);
}
#endif

#if HAVE_TEAMS
static void barrier_of_team(struct trial trial)
{
    (void)trial;
    shmem_quiet();
    shmem_team_sync(SHMEM_TEAM_WORLD);
}

static bool time_team(struct trial trial)
{
    return time_barrier(trial, barrier_of_team);
}
#endif

const struct row barrier_rows[] = {
    {"barrier", "barrier_all", time_all, .flags = QUICK},
#ifndef BENCH_FLOOR
    {"barrier-set", "barrier of an active set", time_set,
     .extent = SHMEM_BARRIER_SYNC_SIZE * sizeof(long)},
#endif
#if HAVE_TEAMS
    {"barrier-team", "quiet + team_sync", .run = time_team},
#endif
    {0},
};
