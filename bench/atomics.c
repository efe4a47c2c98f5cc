/* Atomics on one word, and random access to a table that is spread over all PEs. */
#include "bench.h"

#include <stdio.h>

#define TABLE_WORDS (32 * MIB / sizeof(long))
#define LARGE_TABLE_WORDS (1024 * MIB / sizeof(long))

static bool fetch_add(struct trial trial)
{
    long *word = trial.target;
    long sum = 0;

    *word = 0;
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            sum += shmem_long_atomic_fetch_add(word, 1, trial.partner);
            keep_operation();
        }
    }
    timing_stop();
    return (trial.me != 0 || sum == trial.count * (trial.count - 1) / 2) &&
           (trial.me != trial.partner || *word == trial.count);
}

static bool compare_swap(struct trial trial)
{
    long *word = trial.target;
    long differences = 0;

    *word = 0;
    timing_start();
    if (trial.me == 0) {
        for (long i = 0; i < trial.count; i++) {
            differences |= i ^ shmem_long_atomic_compare_swap(word, i, i + 1, trial.partner);
            keep_operation();
        }
    }
    timing_stop();
    return differences == 0 && (trial.me != trial.partner || *word == trial.count);
}

static bool add_contended(struct trial trial)
{
    long *word = trial.target;

    *word = 0;
    timing_start();
    for (long i = 0; i < trial.count; i++) {
        shmem_long_atomic_add(word, 1, trial.partner);
        keep_operation();
    }
    shmem_quiet();
    timing_stop();
    return trial.me != trial.partner || *word == trial.count * trial.pes;
}

static uint64_t first_state(struct trial trial, int pe)
{
    return random_next((uint64_t)(trial.stamp * trial.pes + pe));
}

static int random_pe(uint64_t state, int pes)
{
    return (int)random_below((uint32_t)(state >> 32), (size_t)pes);
}

/* `words` is a power of two. */
static size_t random_word(uint64_t state, size_t words)
{
    return (state >> 24) & (words - 1);
}

/* Replays every PE's updates as subtractions, which must leave this PE's table zero again. */
static bool undo_updates(struct trial trial, size_t words)
{
    long *table = trial.target;
    long remains = 0;

    for (int pe = 0; pe < trial.pes; pe++) {
        uint64_t state = first_state(trial, pe);
        for (long i = 0; i < trial.count; i++) {
            state = random_next(state);
            if (random_pe(state, trial.pes) == trial.me)
                table[random_word(state, words)]--;
        }
    }
    for (size_t i = 0; i < words; i++)
        remains |= table[i];
    return remains == 0;
}

static inline bool add_over(struct trial trial, size_t words)
{
    long *table = trial.target;
    uint64_t state = first_state(trial, trial.me);

    timing_start();
    for (long i = 0; i < trial.count; i++) {
        state = random_next(state);
        shmem_long_atomic_add(&table[random_word(state, words)], 1, random_pe(state, trial.pes));
        keep_operation();
    }
    shmem_quiet();
    timing_stop();
    return undo_updates(trial, words);
}

static bool add_randomly(struct trial trial)
{
    return add_over(trial, TABLE_WORDS);
}

#ifndef BENCH_FLOOR
/* A record's words all hold its place plus the stamp, so any order of arrival leaves the same. */
static inline __attribute__((always_inline)) bool put_records(struct trial trial, size_t words)
{
    long *table = trial.target;
    uint64_t state = first_state(trial, trial.me);
    bool is_right = true;

    timing_start();
    for (long i = 0; i < trial.count; i++) {
        long record[8];
        state = random_next(state);
        size_t at = random_word(state, TABLE_WORDS) & -words;
        for (size_t word = 0; word < words; word++)
            record[word] = (long)at + trial.stamp;
        shmem_putmem(&table[at], record, words * sizeof(long), random_pe(state, trial.pes));
        keep_operation();
    }
    shmem_quiet();
    timing_stop();
    for (int pe = 0; pe < trial.pes; pe++) {
        state = first_state(trial, pe);
        for (long i = 0; i < trial.count; i++) {
            state = random_next(state);
            size_t at = random_word(state, TABLE_WORDS) & -words;
            if (random_pe(state, trial.pes) == trial.me)
                is_right &=
                    table[at] == (long)at + trial.stamp && table[at + words - 1] == table[at];
        }
    }
    return is_right;
}

static bool put_pairs(struct trial trial)
{
    return put_records(trial, 2);
}

static bool put_lines(struct trial trial)
{
    return put_records(trial, 8);
}

static long *large_table;

static void allocate_large_table(void)
{
    large_table = shmem_calloc(LARGE_TABLE_WORDS, sizeof(long));
}

static bool free_large_table(void)
{
    shmem_free(large_table);
    return true;
}

static bool add_to_large_table(struct trial trial)
{
    if (!large_table) {
        fputs("shmem-bench: no room for 1 GiB; raise SHMEM_SYMMETRIC_SIZE\n", stderr);
        shmem_global_exit(1);
    }
    trial.target = large_table;
    return add_over(trial, LARGE_TABLE_WORDS);
}

static bool fetch_add_static(struct trial trial)
{
    /* Fills a pair of cache lines, which it therefore shares with no other variable. */
    static _Alignas(128) long words[128 / sizeof(long)];

    trial.target = words;
    return fetch_add(trial);
}
#endif

const struct row atomic_rows[] = {
    {"fetch-add", "long_atomic_fetch_add", fetch_add, .flags = QUICK},
#ifndef BENCH_FLOOR
    {"fetch-add-static", "long_atomic_fetch_add on a static", .run = fetch_add_static},
#endif
    {"compare-swap", "long_atomic_compare_swap", .run = compare_swap},
    {"add-contended", "long_atomic_add by all PEs to one word", .run = add_contended},
    {"add-random", "long_atomic_add by all PEs, at random over 32 MiB per PE", add_randomly,
     .extent = TABLE_WORDS * sizeof(long)},
#ifndef BENCH_FLOOR
    {"put-random-16", "putmem of 16 bytes, likewise", put_pairs,
     .extent = TABLE_WORDS * sizeof(long)},
    {"put-random-64", "putmem of 64 bytes, likewise", put_lines,
     .extent = TABLE_WORDS * sizeof(long)},
    {"add-random-1g", "add-random over 1 GiB per PE from calloc", add_to_large_table,
     .flags = ON_REQUEST, .set_up = allocate_large_table, .tear_down = free_large_table},
#endif
    {0},
};
