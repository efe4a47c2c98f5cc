/* Bandwidth by size, and strided puts. Every transfer is complete before the next one starts. */
#include "bench.h"

#define STRIDE 2

static long pattern(const struct trial *trial, int pe, size_t index)
{
    return (trial->stamp * trial->pes + pe) * (long)trial->extent + (long)index;
}

static void fill_source(struct trial trial)
{
    long *source = trial.source;
    for (size_t i = 0; i < trial.bytes / sizeof(long); i++)
        source[i] = pattern(&trial, trial.me, i);
}

static bool target_holds_source_of(struct trial trial, int pe)
{
    const long *target = trial.target;
    for (size_t i = 0; i < trial.bytes / sizeof(long); i++) {
        if (target[i] != pattern(&trial, pe, i))
            return false;
    }
    return true;
}

static bool put(struct trial trial)
{
    if (trial.me == 0)
        fill_source(trial);
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            shmem_putmem(trial.target, trial.source, trial.bytes, trial.partner);
            shmem_quiet();
            keep_operation();
        }
    }
    timing_stop();
    return trial.me != trial.partner || target_holds_source_of(trial, 0);
}

static bool get(struct trial trial)
{
    if (trial.me == trial.partner)
        fill_source(trial);
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            shmem_getmem(trial.target, trial.source, trial.bytes, trial.partner);
            keep_operation();
        }
    }
    timing_stop();
    return trial.me != 0 || target_holds_source_of(trial, trial.partner);
}

static bool put_strided(struct trial trial)
{
    const size_t words = trial.bytes / sizeof(long);
    long *target = trial.target;

    if (trial.me == 0)
        fill_source(trial);
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            shmem_long_iput(target, trial.source, STRIDE, 1, words, trial.partner);
            shmem_quiet();
            keep_operation();
        }
    }
    timing_stop();
    for (size_t i = 0; trial.me == trial.partner && i < words * STRIDE; i++) {
        if (target[i] != (i % STRIDE ? 0 : pattern(&trial, 0, i / STRIDE)))
            return false;
    }
    return true;
}

const struct row block_rows[] = {
    EVERY_SIZE("put", "", "putmem + quiet of", put, 0),
    EVERY_SIZE("get", "", "getmem of", get, 0),
    {"iput", "long_iput of 1,024 elements + quiet", put_strided, .bytes = 1024 * sizeof(long),
     .extent = 1024 * sizeof(long) * STRIDE},
    {0},
};
