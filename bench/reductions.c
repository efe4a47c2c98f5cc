/* Sums among all PEs, back to back, in active-set and team forms. */
#include "bench.h"

#ifndef BENCH_FLOOR

/* Active sets are deprecated, but they are all that a 1.4 library has. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/* Whole numbers add up exactly in any order. Returns how many there are. */
static size_t fill_terms(struct trial trial)
{
    const size_t elements = trial.bytes / sizeof(double);
    double *terms = trial.source;

    for (size_t i = 0; i < elements; i++)
        terms[i] = (double)(trial.stamp + (long)i + trial.me);
    return elements;
}

static bool sums_are_right(struct trial trial)
{
    const long sum_of_pes = (long)trial.pes * (trial.pes - 1) / 2;
    const double *sums = trial.target;

    for (size_t i = 0; i < trial.bytes / sizeof(double); i++) {
        if (sums[i] != (double)((trial.stamp + (long)i) * trial.pes + sum_of_pes))
            return false;
    }
    return true;
}

static bool sum_in_set(struct trial trial)
{
    const size_t elements = fill_terms(trial);
    const struct workspace space = workspace_create(elements);

    timing_start();
    for (long i = 0; i < trial.count; i++) {
        shmem_double_sum_to_all(trial.target, trial.source, (int)elements, 0, 0, trial.pes,
                                space.work[i & 1], space.sync[i & 1]);
    }
    timing_stop();
    workspace_destroy(space);
    return sums_are_right(trial);
}

#if HAVE_TEAMS
static bool sum_in_team(struct trial trial)
{
    const size_t elements = fill_terms(trial);
    int failed = 0;

    timing_start();
    for (long i = 0; i < trial.count; i++)
        failed |= shmem_double_sum_reduce(SHMEM_TEAM_WORLD, trial.target, trial.source, elements);
    timing_stop();
    return !failed && sums_are_right(trial);
}
#endif

const struct row reduction_rows[] = {
    EVERY_SIZE("sum", "-set", "double_sum_to_all of", sum_in_set, 0),
#if HAVE_TEAMS
    EVERY_SIZE("sum", "-team", "double_sum_reduce of", sum_in_team, 0),
#endif
    {0},
};

#endif
