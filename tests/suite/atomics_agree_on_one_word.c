/* Atomics on one word exclude each other, from its owner, its neighbours and remote PEs alike. */
#include "suite.h"

#include <sched.h>

#define ROUNDS 40

struct words {
    long counter, finished, ticket, swapped;
    uint64_t bits;
    uint32_t halves[2];
};

static long tally, total;

static long sum_over_pes(long value)
{
    tally = value;
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &total, &tally, 1);
    long sum = total;
    shmem_barrier_all();
    return sum;
}

/* Returns how much it added. */
static long add_in_every_way(long *counter, int home)
{
    long before, after;
    shmem_long_atomic_add(counter, 3, home);
    shmem_long_atomic_inc(counter, home);
    shmem_long_atomic_fetch_add_nbi(&before, counter, 5, home);
    shmem_quiet();
    after = shmem_long_atomic_fetch_add(counter, 7, home);
    CHECK(after >= before + 5);
    bool won = shmem_long_atomic_compare_swap(counter, after + 7, after + 9, home) == after + 7;
    return 16 + (won ? 2 : 0);
}

static void no_update_is_lost(struct words *words, int home)
{
    long added = 0;
    for (int i = 0; i < ROUNDS; i++)
        added += add_in_every_way(&words->counter, home);
    shmem_long_atomic_inc(&words->finished, home);
    /* PEs that map the word are far faster, so they go on until the others have finished. */
    while (shmem_ptr(words, home) && shmem_long_atomic_fetch(&words->finished, home) < npes) {
        for (int i = 0; i < ROUNDS; i++)
            added += add_in_every_way(&words->counter, home);
        sched_yield();
    }
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_atomic_fetch(&words->counter, home), sum_over_pes(added));
}

static void tickets_are_unique(struct words *words, int home)
{
    long tickets[ROUNDS];
    int *drawn = allocate(ROUNDS, sizeof *drawn);
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 4)
            shmem_long_atomic_fetch_inc_nbi(&tickets[i], &words->ticket, home);
        else
            tickets[i] = shmem_long_atomic_fetch_inc(&words->ticket, home);
    }
    shmem_quiet();
    for (int i = 0; i < ROUNDS; i++) {
        CHECK(tickets[i] >= 0 && tickets[i] < (long)ROUNDS * npes);
        shmem_int_atomic_inc(&drawn[tickets[i] % ROUNDS], (int)(tickets[i] / ROUNDS));
    }
    shmem_barrier_all();
    for (int i = 0; i < ROUNDS; i++)
        CHECK_EQUAL(drawn[i], 1);
    shmem_free(drawn);
}

static void swaps_conserve_values(struct words *words, int home)
{
    long balance = 0;
    for (int i = 0; i < ROUNDS; i++) {
        long given = (long)(seed_of(i, me) >> 24);
        balance += given - shmem_long_atomic_swap(&words->swapped, given, home);
    }
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_atomic_fetch(&words->swapped, home), sum_over_pes(balance));
}

/* Each PE owns one bit, so it knows what it must find there whatever the others do. */
static void bits_are_independent(struct words *words, int home)
{
    uint64_t mine = me < 64 ? UINT64_C(1) << (63 - me) : 0;
    for (int i = 0; i < ROUNDS / 4; i++) {
        CHECK_EQUAL(shmem_uint64_atomic_fetch_or(&words->bits, mine, home) & mine, 0);
        CHECK_EQUAL(shmem_uint64_atomic_fetch_and(&words->bits, ~mine, home) & mine, mine);
        CHECK_EQUAL(shmem_uint64_atomic_fetch_xor(&words->bits, mine, home) & mine, 0);
        shmem_uint64_atomic_xor(&words->bits, mine, home);
        shmem_fence();
    }
    shmem_uint64_atomic_or(&words->bits, mine, home);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_uint64_atomic_fetch(&words->bits, home),
                npes < 64 ? ~(UINT64_MAX >> npes) : UINT64_MAX);
}

static void carries_stay_inside_32_bits(struct words *words, int home)
{
    for (int i = 0; i < ROUNDS; i++) {
        shmem_uint32_atomic_add(&words->halves[0], UINT32_MAX, home);
        shmem_uint32_atomic_add(&words->halves[1], UINT32_MAX - 1, home);
    }
    shmem_barrier_all();
    CHECK_EQUAL(shmem_uint32_atomic_fetch(&words->halves[0], home), (uint32_t)(-ROUNDS * npes));
    CHECK_EQUAL(shmem_uint32_atomic_fetch(&words->halves[1], home), (uint32_t)(-2 * ROUNDS * npes));
}

static void contend(struct words *words, int home)
{
    no_update_is_lost(words, home);
    tickets_are_unique(words, home);
    swaps_conserve_values(words, home);
    bits_are_independent(words, home);
    carries_stay_inside_32_bits(words, home);
}

int main(void)
{
    static struct words static_words;

    shmem_init();
    join_ring();
    struct words *heap_words = allocate(1, sizeof *heap_words);
    contend(heap_words, 0);
    contend(&static_words, npes / 2);
    shmem_free(heap_words);
    shmem_finalize();
    return 0;
}
