/* A round of puts, gets and atomics on the heap and on a static variable, checked on every PE. */
#ifndef TESTS_EXCHANGE_H
#define TESTS_EXCHANGE_H

#include "check.h"

static inline void exchange(void)
{
    enum {
        WORDS = 1 << 14
    };
    static long total;
    int me = shmem_my_pe(), pes = shmem_n_pes();
    int right = (me + 1) % pes, left = (me + pes - 1) % pes;
    long *mine = malloc(WORDS * sizeof *mine);
    CHECK(mine != NULL);
    for (long i = 0; i < WORDS; i++)
        mine[i] = i * pes + me;
    total = 0;

    /* Only another PE writes this block, which a memory checker cannot see. */
    long *block = shmem_malloc(WORDS * sizeof *block);
    CHECK(block != NULL);
    shmem_long_put(block, mine, WORDS, right);
    for (int pe = 0; pe < pes; pe++)
        shmem_long_atomic_add(&total, me + 1, pe);
    shmem_barrier_all();

    for (long i = 0; i < WORDS; i++)
        CHECK_EQUAL(block[i], i * pes + left);
    CHECK_EQUAL(total, pes * (pes + 1) / 2);
    CHECK_EQUAL(shmem_long_g(&block[WORDS - 1], right), mine[WORDS - 1]);
    shmem_free(block);
    free(mine);
}

#endif
