/* Words at odd addresses, on which an Arm CPU's atomics and ordered accesses fault. PE 0 aims at
 * the last PE. The word spans two cache lines, which no version of the architecture allows. */
#include "../mistakes/cases.h"

static long *odd_word(void)
{
    return (long *)((char *)block + 60);
}

#define ON_PE_0(name, call)                                                                        \
    void name(void)                                                                                \
    {                                                                                              \
        if (me == 0)                                                                               \
            (call);                                                                                \
    }

ON_PE_0(add, shmem_long_atomic_add(odd_word(), 1, last))
ON_PE_0(fetch_add, shmem_long_atomic_fetch_add(odd_word(), 1, last))
ON_PE_0(fetch, shmem_long_atomic_fetch(odd_word(), last))
ON_PE_0(swap, shmem_long_atomic_swap(odd_word(), 1, last))
ON_PE_0(compare_swap, shmem_long_atomic_compare_swap(odd_word(), 0, 1, last))
ON_PE_0(fetch_into, shmem_long_atomic_fetch_nbi(odd_word(), block, last))
ON_PE_0(put_signal,
        shmem_putmem_signal(block, &word, 8, (uint64_t *)odd_word(), 1, SHMEM_SIGNAL_ADD, last))
ON_PE_0(wait_until, shmem_long_wait_until(odd_word(), SHMEM_CMP_EQ, 0))
ON_PE_0(set_lock, shmem_set_lock(odd_word()))

/* After enough others for it to join a batch. */
void set_in_a_stream(void)
{
    for (int i = 0; me == 0 && i <= 1000; i++)
        shmem_long_atomic_set(i < 1000 ? block : odd_word(), 1, last);
}

void puts_and_gets_arrive(void)
{
    for (long i = 1; me == 0 && i <= 1000; i++)
        shmem_long_p(odd_word(), i * 0x101010101, last);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_g(odd_word(), last), 1000 * 0x101010101);
    long value;
    shmem_long_get(&value, odd_word(), 1, last);
    CHECK_EQUAL(value, 1000 * 0x101010101);
}
