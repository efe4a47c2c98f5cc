/* Collectives that move data among all PEs, back to back, in active-set and team forms. */
#include "bench.h"

#ifndef BENCH_FLOOR
#ifdef ISOHEAP_VERSION
#include <shmemx.h>
#endif

/* Active sets are deprecated, but they are all that a 1.4 library has. */
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"

#define OVERLAP_NS 5000000 /* several times a broadcast of 1 MiB over TCP */

enum pattern {
    BROADCAST,
    COLLECT,
    FCOLLECT,
    ALLTOALL,
    ALLTOALLS
};

static int64_t parcel_word(struct trial trial, size_t from, size_t to, size_t index)
{
    const size_t pes = (size_t)trial.pes;
    return (int64_t)((((size_t)trial.stamp * pes + from) * pes + to) * trial.bytes + index);
}

static bool is_personal(enum pattern pattern)
{
    return pattern == ALLTOALL || pattern == ALLTOALLS;
}

/* Returns the number of words in a parcel. */
static size_t fill_parcels(struct trial trial, enum pattern pattern)
{
    const size_t words = trial.bytes / sizeof(int64_t);
    int64_t *parcels = trial.source;

    for (size_t i = 0; i < words * (is_personal(pattern) ? (size_t)trial.pes : 1); i++)
        parcels[i] = parcel_word(trial, (size_t)trial.me, i / words, i % words);
    return words;
}

static bool parcels_arrived(struct trial trial, enum pattern pattern)
{
    const size_t words = trial.bytes / sizeof(int64_t);
    const size_t senders = pattern == BROADCAST ? trial.me != 0 : (size_t)trial.pes;
    const size_t addressee = is_personal(pattern) ? (size_t)trial.me : 0;
    const int64_t *parcels = trial.target;

    for (size_t i = 0; i < words * senders; i++) {
        if (parcels[i] != parcel_word(trial, i / words, addressee, i % words))
            return false;
    }
    return true;
}

static inline bool in_set(struct trial trial, enum pattern pattern)
{
    const size_t words = fill_parcels(trial, pattern);
    const struct workspace space = workspace_create(0);

    timing_start();
    for (long i = 0; i < trial.count; i++) {
        long *sync = space.sync[i & 1];
        if (pattern == BROADCAST)
            shmem_broadcast64(trial.target, trial.source, words, 0, 0, 0, trial.pes, sync);
        else if (pattern == COLLECT)
            shmem_collect64(trial.target, trial.source, words, 0, 0, trial.pes, sync);
        else if (pattern == FCOLLECT)
            shmem_fcollect64(trial.target, trial.source, words, 0, 0, trial.pes, sync);
        else if (pattern == ALLTOALL)
            shmem_alltoall64(trial.target, trial.source, words, 0, 0, trial.pes, sync);
        else
            shmem_alltoalls64(trial.target, trial.source, 1, 1, words, 0, 0, trial.pes, sync);
    }
    timing_stop();
    workspace_destroy(space);
    return parcels_arrived(trial, pattern);
}

#define ROW_FUNCTION(name, form, pattern)                                                          \
    static bool name##_##form(struct trial trial)                                                  \
    {                                                                                              \
        return form(trial, pattern);                                                               \
    }

ROW_FUNCTION(broadcast, in_set, BROADCAST)
ROW_FUNCTION(collect, in_set, COLLECT)
ROW_FUNCTION(fcollect, in_set, FCOLLECT)
ROW_FUNCTION(alltoall, in_set, ALLTOALL)
ROW_FUNCTION(alltoalls, in_set, ALLTOALLS)

#if HAVE_TEAMS
static inline bool in_team(struct trial trial, enum pattern pattern)
{
    const size_t words = fill_parcels(trial, pattern);
    int failed = 0;

    timing_start();
    for (long i = 0; i < trial.count; i++) {
        if (pattern == BROADCAST)
            failed |= shmem_int64_broadcast(SHMEM_TEAM_WORLD, trial.target, trial.source, words, 0);
        else
            failed |= shmem_int64_alltoall(SHMEM_TEAM_WORLD, trial.target, trial.source, words);
    }
    timing_stop();
    return !failed && parcels_arrived(trial, pattern);
}

ROW_FUNCTION(broadcast, in_team, BROADCAST)
ROW_FUNCTION(alltoall, in_team, ALLTOALL)
#endif

#ifdef SHMEMX_REQ_INVALID
static bool broadcast_behind_computation(struct trial trial)
{
    int failed = 0;

    fill_parcels(trial, BROADCAST);
    timing_start();
    for (long i = 0; i < trial.count; i++) {
        shmemx_req_h request;
        failed |= shmemx_broadcastmem_nb(SHMEM_TEAM_WORLD, trial.target, trial.source, trial.bytes,
                                         0, &request);
        compute_for(OVERLAP_NS);
        failed |= shmemx_req_wait(&request);
    }
    timing_stop();
    return !failed && parcels_arrived(trial, BROADCAST);
}
#endif

const struct row exchange_rows[] = {
    EVERY_SIZE("broadcast", "-set", "broadcast64 of", broadcast_in_set, 0),
    EVERY_SIZE("collect", "-set", "collect64 of", collect_in_set, EXTENT_PER_PE),
    EVERY_SIZE("fcollect", "-set", "fcollect64 of", fcollect_in_set, EXTENT_PER_PE),
    EVERY_SIZE("alltoall", "-set", "alltoall64, for each PE", alltoall_in_set, EXTENT_PER_PE),
    EVERY_SIZE("alltoalls", "-set", "alltoalls64 with strides of 1, for each PE", alltoalls_in_set,
               EXTENT_PER_PE | ON_REQUEST),
#if HAVE_TEAMS
    EVERY_SIZE("broadcast", "-team", "int64_broadcast of", broadcast_in_team, 0),
    EVERY_SIZE("alltoall", "-team", "int64_alltoall, for each PE", alltoall_in_team, EXTENT_PER_PE),
#endif
#ifdef SHMEMX_REQ_INVALID
    {"broadcast-overlap", "start and wait of a 1 MiB broadcast, with 5 ms of computation between",
     broadcast_behind_computation, .bytes = MIB},
#endif
    {0},
};

#endif
