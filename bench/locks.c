/* One lock that every PE wants. An operation is one turn for each of them. */
#include "bench.h"

#ifndef BENCH_FLOOR

enum {
    CHECKED_TURNS = 4
};

static bool contend(struct trial trial)
{
    long *lock = trial.source;
    long *counter = trial.target;

    *counter = 0;
    timing_start();
    for (long i = 0; i < trial.count; i++) {
        shmem_set_lock(lock);
        shmem_clear_lock(lock);
    }
    timing_stop();

    /* Exclusion is checked apart, to keep the get and the put out of the time. */
    for (int i = 0; i < CHECKED_TURNS; i++) {
        shmem_set_lock(lock);
        shmem_long_p(counter, shmem_long_g(counter, 0) + 1, 0);
        shmem_quiet();
        shmem_clear_lock(lock);
    }
    shmem_barrier_all();
    return trial.me != 0 || *counter == (long)CHECKED_TURNS * trial.pes;
}

const struct row lock_rows[] = {
    {"lock", "set_lock + clear_lock by all PEs", .run = contend},
    {0},
};

#endif
