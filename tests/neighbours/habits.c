/* What Open MPI lets a C99 program do, though the standard does not. */
#include <shmem.h>

#include "check.h"

static long cell = 1L << 40, one = 1, sum = -1;
static long sync[SHMEM_SYNC_SIZE], work[SHMEM_REDUCE_MIN_WRKDATA_SIZE];

int my_pe(void)
{
    return shmem_my_pe();
}

static long num_pes(int more)
{
    return shmem_n_pes() + more;
}

static void *shmalloc(size_t size)
{
    return shmem_calloc(size, 1);
}

void shfree(void *block)
{
    shmem_free(block);
}

int main(void)
{
    shmem_init();
    shfree(shmalloc(8));
    CHECK_EQUAL(shmem_swap(&cell, 5L, (int)((my_pe() + 1) % num_pes(0))), 1L << 40);
    int evens = (int)num_pes(1) / 2;
    shmem_long_sum_to_all(&sum, &one, 1, 0, 1, evens, work, sync);
    CHECK_EQUAL(sum, my_pe() % 2 ? -1 : evens);
    shmem_finalize();
    shmem_finalize();
    return 0;
}
