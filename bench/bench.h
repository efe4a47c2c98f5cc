/*
 * Microbenchmarks for any OpenSHMEM library of version 1.4 or later:
 *
 *     cd bench && oshcc -O2 *.c -o shmem-bench && oshrun -np 2 ./shmem-bench
 *
 * A row is one timed loop and a check of its result. Every PE runs every row. In a row between two
 * PEs the first acts on the last, so that a job on several hosts measures the network, and the
 * others wait in a barrier, where any library makes progress.
 */
#ifndef BENCH_H
#define BENCH_H

#include <shmem.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define KIB ((size_t)1 << 10)
#define MIB ((size_t)1 << 20)

/* Open MPI 5 declares teams, but they are stubs, and it rightly calls itself 1.4. */
#define HAVE_TEAMS (SHMEM_MAJOR_VERSION > 1 || SHMEM_MINOR_VERSION >= 5)

/* One run of a row's loop. The two buffers are symmetric, page-aligned and resident. */
struct trial {
    long count;
    long stamp; /* differs between trials, so that an earlier result cannot pass a check */
    size_t bytes;
    size_t extent;
    void *source;
    void *target;
    int me;
    int pes;
    int partner; /* the last PE */
};

enum row_flag {
    QUICK = 1,      /* part of --quick */
    ON_REQUEST = 2, /* runs only when named */
    EXTENT_PER_PE = 4,
};

struct row {
    const char *name;
    const char *operation;
    /* Brackets its loop with timing_start and timing_stop; false if this PE saw a wrong result. */
    bool (*run)(struct trial trial);
    size_t bytes;  /* moved by one operation, where a bandwidth makes sense */
    size_t extent; /* of each buffer, if more than `bytes` */
    unsigned flags;
    void (*set_up)(void); /* optional, once around all trials */
    bool (*tear_down)(void);
};

/* Rows for each size of the sweep, such as put-4k. Four of the sizes run by default. */
#define SIZED_ROW(stem, form, what, run, flags_, size, in_words, bytes_)                           \
    {                                                                                              \
        stem "-" size form, what " " in_words, run, .bytes = (bytes_), .flags = (flags_)           \
    }
#define EVERY_SIZE(stem, form, what, run, flags)                                                   \
    SIZED_ROW(stem, form, what, run, flags, "8", "8 bytes", 8),                                    \
        SIZED_ROW(stem, form, what, run, (flags) | ON_REQUEST, "64", "64 bytes", 64),              \
        SIZED_ROW(stem, form, what, run, (flags) | ON_REQUEST, "512", "512 bytes", 512),           \
        SIZED_ROW(stem, form, what, run, flags, "4k", "4 KiB", 4 * KIB),                           \
        SIZED_ROW(stem, form, what, run, (flags) | ON_REQUEST, "16k", "16 KiB", 16 * KIB),         \
        SIZED_ROW(stem, form, what, run, flags, "64k", "64 KiB", 64 * KIB),                        \
        SIZED_ROW(stem, form, what, run, (flags) | ON_REQUEST, "256k", "256 KiB", 256 * KIB),      \
        SIZED_ROW(stem, form, what, run, flags, "1m", "1 MiB", MIB),                               \
        SIZED_ROW(stem, form, what, run, (flags) | ON_REQUEST, "4m", "4 MiB", 4 * MIB),            \
        SIZED_ROW(stem, form, what, run, (flags) | ON_REQUEST, "32m", "32 MiB", 32 * MIB)

/* Each table ends with a row that has no name. */
extern const struct row word_rows[], stream_rows[], block_rows[], atomic_rows[], barrier_rows[];
extern const struct row reduction_rows[], exchange_rows[], lock_rows[], allocation_rows[];
extern const struct row message_rows[], loop_rows[];

/* Every row in turn, then NULL. */
const struct row *row_at(size_t index);

struct options {
    bool csv;
    bool quick;
    double row_seconds;
    int name_count;
    char **names;
};

enum request {
    REQUEST_RUN,
    REQUEST_LIST,
    REQUEST_HELP,
    REQUEST_INVALID, /* PE 0 has said why */
};

enum request options_parse(int argc, char **argv, struct options *options);
bool options_select(const struct options *options, const struct row *row);
void options_print_help(void);

/* Nanoseconds per operation on the slowest PE; the same on every PE. */
struct measurement {
    long count;
    double median;
    double least;
    double most;
    bool correct;
};

struct measurement measure(const struct row *row, double seconds);

/* Both are barriers. The clock runs from the end of the first to the start of the second. */
void timing_start(void);
void timing_stop(void);

/* Keeps the CPU busy with no library call. That time is left out of the row's figure. */
void compute_for(long nanoseconds);

/* Symmetric, page-aligned and zeroed on every PE. Ends the job if the heap is too small. */
void *symmetric_buffer(size_t bytes);

/* pSync and pWrk. Successive active-set calls alternate between two, as the standard asks. They
 * are on the heap because some libraries reach static variables much more slowly. */
struct workspace {
    long *sync[2];
    double *work[2];
};

struct workspace workspace_create(size_t reduced_elements);
void workspace_destroy(struct workspace space);

/* Whether the partner has what a stream of `count` puts of 1, 2, 3... round that many words leaves.
 */
bool stream_arrived(struct trial trial, long words);

void report_header(const struct options *options);
void report_row(const struct options *options, const struct row *row, struct measurement result);
void report_list(void);

/* Costs no instruction, but stops the compiler from merging inlined operations across it. */
static inline void keep_operation(void)
{
    __asm__ volatile("" ::: "memory");
}

/* A 64-bit linear congruential step: only the high bits are fit for use. */
static inline uint64_t random_next(uint64_t state)
{
    return state * 6364136223846793005U + 1442695040888963407U;
}

/* Maps 32 random bits below a bound without a division, which would cost more than a put. */
static inline size_t random_below(uint32_t bits, size_t bound)
{
    return (size_t)((uint64_t)bits * bound >> 32);
}

#endif
