/* Programs with several findings, which all PEs make many times. */
#include "cases.h"

__attribute__((noinline)) static void overrun(void)
{
    shmem_long_p(block + BLOCK_BYTES / sizeof *block, 1, 0);
}

__attribute__((noinline)) static void overlap(void)
{
    shmem_long_put(block + 1, block, 4, me);
}

void harmless_in_a_loop(void)
{
    long pair[2] = {11, 22};
    for (int i = 0; i < 1000; i++) {
        shmem_put128(block + 1, pair, 1, (me + 1) % (last + 1));
        shmem_put128(block + 3, pair, 1, (me + 1) % (last + 1));
    }
    shmem_barrier_all();
    CHECK(block[1] == 11 && block[2] == 22 && block[3] == 11 && block[4] == 22);
}

void two_errors(void)
{
    for (int i = 0; i < 100; i++) {
        overrun();
        overlap();
    }
}

void error_without_finalize(void)
{
    if (odd)
        overrun();
    shmem_barrier_all();
    if (me == 0)
        puts("finished");
    exit(0);
}

void error_then_global_exit(void)
{
    if (odd)
        overrun();
    shmem_barrier_all();
    if (me == 0) {
        puts("finished");
        shmem_global_exit(0);
    }
    shmem_barrier_all();
}

void error_then_null(void)
{
    overrun();
    shmem_barrier_all();
    shmem_long_p(NULL, 1, 0);
}
