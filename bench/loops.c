/* Loops of blocking calls, plainly and through shmemx_forall, with the same body. Every PE works on
 * random places of the other PEs, in a table of 8 MiB each. */
#include "bench.h"

#ifndef BENCH_FLOOR
#ifdef ISOHEAP_VERSION
#include <shmemx.h>
#endif

#define WORDS ((size_t)1 << 20)
#define EXTENT (WORDS * sizeof(long))
#define CHAIN 8
#define CHUNK 65536 /* of non-blocking gets between quiets */

static struct trial now;
static long *table;
static uint64_t sum;

static uint64_t mix(uint64_t x)
{
    x = (x + 1) * 0x9e3779b97f4a7c15;
    return (x ^ x >> 29) * 0xbf58476d1ce4e5b9;
}

static uint64_t draw(size_t i)
{
    return mix(i * (size_t)now.pes + (size_t)now.me);
}

static size_t index_of(uint64_t x)
{
    return (x >> 16) % WORDS;
}

static int pe_of(uint64_t x)
{
    int pe = now.me + 1 + (int)random_below((uint32_t)(x >> 32), (size_t)now.pes - 1);
    return pe < now.pes ? pe : pe - now.pes;
}

static void get(size_t i, void *unused)
{
    (void)unused;
    const uint64_t x = draw(i);
    const long value = shmem_long_g(&table[index_of(x)], pe_of(x));
    sum += (uint64_t)value;
}

static void follow_chain(size_t i, void *unused)
{
    (void)unused;
    uint64_t x = draw(i);
    for (int step = 0; step < CHAIN; step++)
        x = (uint64_t)shmem_long_g(&table[index_of(x)], pe_of(x));
    sum += x;
}

/* There are half as many keys as slots. */
static uint64_t key_of(size_t i)
{
    return mix(draw(i) >> 45) | 1;
}

static void insert(size_t i, void *unused)
{
    (void)unused;
    const long key = (long)key_of(i);
    const int pe = pe_of((uint64_t)key);
    size_t slot = index_of((uint64_t)key);
    long old;
    while ((old = shmem_long_atomic_compare_swap(&table[slot], 0, key, pe)) && old != key)
        slot = (slot + 1) % WORDS;
    sum += old == 0;
}

enum form {
    PLAIN,
    NONBLOCKING,
    FORALL
};

static void get_in_chunks(void)
{
    long *values = now.source;
    for (size_t first = 0, count = (size_t)now.count; first < count; first += CHUNK) {
        const size_t length = count - first < CHUNK ? count - first : CHUNK;
        for (size_t i = 0; i < length; i++) {
            const uint64_t x = draw(first + i);
            shmem_long_get_nbi(&values[i], &table[index_of(x)], 1, pe_of(x));
        }
        shmem_quiet();
        for (size_t i = 0; i < length; i++)
            sum += (uint64_t)values[i];
    }
}

static inline void time_loop(struct trial trial, void (*body)(size_t, void *), enum form form)
{
    now = trial;
    table = trial.target;
    sum = 0;
    for (size_t i = 0; i < WORDS; i++)
        table[i] = body == insert ? 0 : (long)mix(i);
    timing_start();
    for (size_t i = 0; form == PLAIN && i < (size_t)trial.count; i++)
        body(i, NULL);
    if (form == NONBLOCKING)
        get_in_chunks();
#ifdef SHMEMX_FORALL
    if (form == FORALL)
        shmemx_forall((size_t)trial.count, body, NULL);
#endif
    timing_stop();
}

static inline bool read_table(struct trial trial, int steps, enum form form)
{
    time_loop(trial, steps == 1 ? get : follow_chain, form);
    for (size_t i = 0; i < (size_t)trial.count; i++) {
        uint64_t x = draw(i);
        for (int step = 0; step < steps; step++)
            x = mix(index_of(x));
        sum -= x;
    }
    return sum == 0;
}

/* Each slot that is in use was claimed once. */
static inline bool fill_table(struct trial trial, enum form form)
{
    static long balance; /* on PE 0 */
    balance = 0;
    time_loop(trial, insert, form);
    long claims = (long)sum;
    for (size_t i = 0; i < WORDS; i++)
        claims -= table[i] != 0;
    shmem_long_atomic_add(&balance, claims, 0);
    shmem_barrier_all();
    return balance == 0 && (sum > 0 || trial.pes > 2);
}

static bool get_plainly(struct trial trial)
{
    return read_table(trial, 1, PLAIN);
}

static bool get_without_blocking(struct trial trial)
{
    return read_table(trial, 1, NONBLOCKING);
}

static bool follow_plainly(struct trial trial)
{
    return read_table(trial, CHAIN, PLAIN);
}

static bool insert_plainly(struct trial trial)
{
    return fill_table(trial, PLAIN);
}

#ifdef SHMEMX_FORALL
static bool get_in_tasks(struct trial trial)
{
    return read_table(trial, 1, FORALL);
}

static bool follow_in_tasks(struct trial trial)
{
    return read_table(trial, CHAIN, FORALL);
}

static bool insert_in_tasks(struct trial trial)
{
    return fill_table(trial, FORALL);
}
#endif

const struct row loop_rows[] = {
    {"loop-get", "random long_g", get_plainly, .extent = EXTENT},
    {"loop-get-nbi", "the same by get_nbi", get_without_blocking, .extent = EXTENT},
    {"loop-chain", "a chain of 8 dependent gets", follow_plainly, .extent = EXTENT},
    {"loop-insert", "insert by compare_swap, with probing", insert_plainly, .extent = EXTENT},
#ifdef SHMEMX_FORALL
    {"forall-get", "loop-get in shmemx_forall", get_in_tasks, .extent = EXTENT},
    {"forall-chain", "loop-chain in shmemx_forall", follow_in_tasks, .extent = EXTENT},
    {"forall-insert", "loop-insert in shmemx_forall", insert_in_tasks, .extent = EXTENT},
#endif
    {0},
};

#endif
