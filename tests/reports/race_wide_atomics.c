/* A program uses 16-byte atomics, as lock-free stacks with a counted pointer do. */
#include "case.h"

typedef unsigned __int128 wide;
static wide word;

int main(void)
{
    const wide high = (wide)1 << 100;
    wide expected = high;
    start();
    __atomic_store_n(&word, high, __ATOMIC_RELEASE);
    NEED(__atomic_compare_exchange_n(&word, &expected, high - 1, 0, __ATOMIC_ACQ_REL,
                                     __ATOMIC_ACQUIRE));
    NEED(__atomic_fetch_add(&word, 2, __ATOMIC_RELAXED) == high - 1);
    NEED(__atomic_exchange_n(&word, 3 * high, __ATOMIC_SEQ_CST) == high + 1);
    NEED(__atomic_load_n(&word, __ATOMIC_ACQUIRE) == 3 * high);
    return finish();
}
