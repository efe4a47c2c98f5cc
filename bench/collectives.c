/* Sums and all-to-all exchanges among all PEs, back to back, in active-set and team forms. */
#include "bench.h"

#ifndef BENCH_FLOOR

/* Active sets are deprecated, but they are all that a 1.4 library has. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

/*
 * Successive active-set calls alternate between two of these, as the standard asks. They are on the
 * heap because some libraries reach static variables much more slowly.
 */
struct workspace {
    long *sync;
    double *work;
};

static struct workspace workspace_create(size_t elements)
{
    const size_t work_elements = elements / 2 + 1 + SHMEM_REDUCE_MIN_WRKDATA_SIZE;
    struct workspace space;

    space.sync = symmetric_buffer(SHMEM_SYNC_SIZE * sizeof(long));
    space.work = symmetric_buffer(work_elements * sizeof(double));
    for (size_t i = 0; i < SHMEM_SYNC_SIZE; i++)
        space.sync[i] = SHMEM_SYNC_VALUE;
    return space;
}

static void workspace_destroy(struct workspace space)
{
    shmem_free(space.work);
    shmem_free(space.sync);
}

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
    struct workspace spaces[2];

    spaces[0] = workspace_create(elements);
    spaces[1] = workspace_create(elements);
    timing_start();
    for (long i = 0; i < trial.count; i++) {
        shmem_double_sum_to_all(trial.target, trial.source, (int)elements, 0, 0, trial.pes,
                                spaces[i & 1].work, spaces[i & 1].sync);
    }
    timing_stop();
    workspace_destroy(spaces[1]);
    workspace_destroy(spaces[0]);
    return sums_are_right(trial);
}

static int64_t parcel_word(struct trial trial, size_t from, size_t to, size_t index)
{
    const size_t pes = (size_t)trial.pes;
    return (int64_t)((((size_t)trial.stamp * pes + from) * pes + to) * trial.bytes + index);
}

/* Returns the number of words for each PE. */
static size_t fill_parcels(struct trial trial)
{
    const size_t words = trial.bytes / sizeof(int64_t);
    int64_t *parcels = trial.source;

    for (size_t i = 0; i < words * (size_t)trial.pes; i++)
        parcels[i] = parcel_word(trial, (size_t)trial.me, i / words, i % words);
    return words;
}

static bool parcels_arrived(struct trial trial)
{
    const size_t words = trial.bytes / sizeof(int64_t);
    const int64_t *parcels = trial.target;

    for (size_t i = 0; i < words * (size_t)trial.pes; i++) {
        if (parcels[i] != parcel_word(trial, i / words, (size_t)trial.me, i % words))
            return false;
    }
    return true;
}

static bool alltoall_in_set(struct trial trial)
{
    const size_t words = fill_parcels(trial);
    struct workspace spaces[2];

    spaces[0] = workspace_create(0);
    spaces[1] = workspace_create(0);
    timing_start();
    for (long i = 0; i < trial.count; i++)
        shmem_alltoall64(trial.target, trial.source, words, 0, 0, trial.pes, spaces[i & 1].sync);
    timing_stop();
    workspace_destroy(spaces[1]);
    workspace_destroy(spaces[0]);
    return parcels_arrived(trial);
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

static bool alltoall_in_team(struct trial trial)
{
    const size_t words = fill_parcels(trial);
    int failed = 0;

    timing_start();
    for (long i = 0; i < trial.count; i++)
        failed |= shmem_int64_alltoall(SHMEM_TEAM_WORLD, trial.target, trial.source, words);
    timing_stop();
    return !failed && parcels_arrived(trial);
}
#endif

const struct row collective_rows[] = {
    {"sum-8-set", "double_sum_to_all of 1 double", sum_in_set, .bytes = 8, .flags = QUICK},
    {"sum-1m-set", "double_sum_to_all of 1 MiB", sum_in_set, .bytes = MIB},
    {"alltoall-4k-set", "alltoall64 of 4 KiB per PE", alltoall_in_set, .bytes = 4 * KIB,
     .flags = EXTENT_PER_PE},
#if HAVE_TEAMS
    {"sum-8-team", "double_sum_reduce of 1 double", sum_in_team, .bytes = 8},
    {"sum-1m-team", "double_sum_reduce of 1 MiB", sum_in_team, .bytes = MIB},
    {"alltoall-4k-team", "int64_alltoall of 4 KiB per PE", alltoall_in_team, .bytes = 4 * KIB,
     .flags = EXTENT_PER_PE},
#endif
    {0},
};

#endif
