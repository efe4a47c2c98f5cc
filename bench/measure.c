/*
 * Fits a row's loop to a time budget, since one operation may take a nanosecond or many
 * milliseconds. Each decision rests on values that all PEs share, so they stay in step.
 */
#define _POSIX_C_SOURCE 200809L
#include "bench.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum {
    SAMPLES = 5,
    BUFFER_ALIGNMENT = 4096,
    SMALLEST_EXTENT = 256,
    LARGEST_GROWTH = 100,
    LARGEST_COUNT = 1 << 30,
};

struct outcome {
    long nanoseconds;
    long counted; /* less those of compute_for */
    long wrong;
};

static long started, elapsed, computed;

static long now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return time.tv_sec * 1000000000L + time.tv_nsec;
}

void timing_start(void)
{
    shmem_barrier_all();
    computed = 0;
    started = now();
}

void timing_stop(void)
{
    elapsed = now() - started;
    shmem_barrier_all();
}

void compute_for(long nanoseconds)
{
    const long start = now();
    long taken;
    do
        taken = now() - start;
    while (taken < nanoseconds);
    computed += taken;
}

void *symmetric_buffer(size_t bytes)
{
    void *buffer = shmem_align(BUFFER_ALIGNMENT, bytes);
    if (!buffer) {
        fprintf(stderr, "shmem-bench: no room for %zu bytes; raise SHMEM_SYMMETRIC_SIZE\n", bytes);
        shmem_global_exit(1);
        abort();
    }
    memset(buffer, 0, bytes);
    shmem_barrier_all();
    return buffer;
}

/* The longest time and any failure. Uses no reduction, as those are among the things under test. */
static struct outcome agree(struct outcome *shared, struct outcome mine)
{
    *shared = mine;
    shmem_barrier_all();
    if (shmem_my_pe() == 0) {
        for (int pe = 1; pe < shmem_n_pes(); pe++) {
            struct outcome theirs;
            shmem_getmem(&theirs, shared, sizeof theirs, pe);
            if (theirs.nanoseconds > mine.nanoseconds)
                mine.nanoseconds = theirs.nanoseconds;
            if (theirs.counted > mine.counted)
                mine.counted = theirs.counted;
            mine.wrong |= theirs.wrong;
        }
        for (int pe = 0; pe < shmem_n_pes(); pe++)
            shmem_putmem(shared, &mine, sizeof mine, pe);
    }
    shmem_barrier_all();
    return *shared;
}

static struct outcome run_trial(const struct row *row, struct trial *trial, struct outcome *shared)
{
    trial->stamp++;
    const bool correct = row->run(*trial);
    return agree(shared, (struct outcome){elapsed, elapsed - computed, !correct});
}

static long grown_count(long count, double factor)
{
    const double grown = (double)count * (factor < LARGEST_GROWTH ? factor : LARGEST_GROWTH);
    return grown < LARGEST_COUNT ? (long)grown : LARGEST_COUNT;
}

static int compare_doubles(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static struct measurement take_samples(const struct row *row, struct trial trial,
                                       struct outcome *shared, double seconds)
{
    const double wanted = seconds * 1e9 / SAMPLES;
    double samples[SAMPLES];
    int taken = 0;

    /* The first trial pays for connections and page tables, so its time is dropped. */
    bool correct = !run_trial(row, &trial, shared).wrong;
    while (taken < SAMPLES) {
        const struct outcome outcome = run_trial(row, &trial, shared);
        const double nanoseconds = (double)outcome.nanoseconds;
        correct &= !outcome.wrong;
        if (2 * (nanoseconds + 1) < wanted && trial.count < LARGEST_COUNT) {
            /* Earlier samples of this count were long enough only because they were disturbed. */
            trial.count = grown_count(trial.count, wanted / (nanoseconds + 1));
            taken = 0;
        } else {
            samples[taken++] = (double)outcome.counted / (double)trial.count;
        }
    }
    qsort(samples, SAMPLES, sizeof samples[0], compare_doubles);
    return (struct measurement){.count = trial.count,
                                .median = samples[SAMPLES / 2],
                                .least = samples[0],
                                .most = samples[SAMPLES - 1],
                                .correct = correct};
}

static size_t buffer_extent(const struct row *row)
{
    size_t extent = row->extent ? row->extent : row->bytes;
    if (row->flags & EXTENT_PER_PE)
        extent *= (size_t)shmem_n_pes();
    return extent > SMALLEST_EXTENT ? extent : SMALLEST_EXTENT;
}

struct measurement measure(const struct row *row, double seconds)
{
    struct outcome *shared = symmetric_buffer(sizeof *shared);
    struct trial trial = {.count = 1,
                          .bytes = row->bytes,
                          .extent = buffer_extent(row),
                          .me = shmem_my_pe(),
                          .pes = shmem_n_pes(),
                          .partner = shmem_n_pes() - 1};
    trial.source = symmetric_buffer(trial.extent);
    trial.target = symmetric_buffer(trial.extent);

    if (row->set_up)
        row->set_up();
    struct measurement result = take_samples(row, trial, shared, seconds);
    if (row->tear_down)
        result.correct &= !agree(shared, (struct outcome){.wrong = !row->tear_down()}).wrong;

    shmem_free(trial.target);
    shmem_free(trial.source);
    shmem_free(shared);
    return result;
}
