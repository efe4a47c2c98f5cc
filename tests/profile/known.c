/* Makes calls that can be counted on paper. Each PE's share differs, so no two can be confused. */
#include <shmem.h>

#include "check.h"

static long word;
static long total;
static uint64_t signal_word;

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    int n = shmem_n_pes();
    int next = (me + 1) % n;
    int previous = (me + n - 1) % n;
    char local[5000] = {0};
    int spread[6] = {0};

    char *block = shmem_malloc(1 << 16);
    shmem_free(shmem_malloc(1 << 20));
    for (int i = 0; i < 100 * (me + 1); i++)
        shmem_long_p((long *)block, i, next);
    shmem_putmem(block + 1024, local, 1024, next);
    shmem_putmem(block, local, 0, next);
    shmem_int_iput((int *)(block + 64), spread, 4, 2, 3, next);
    shmem_putmem_signal(block + 2048, local, 100, &signal_word, 1, SHMEM_SIGNAL_SET, next);
    shmem_getmem(local, block + 8192, sizeof local, previous);
    for (int i = 0; i < 7; i++)
        shmem_long_atomic_inc(&word, 0);
    shmem_barrier_all();
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &total, &word, 1);
    CHECK_EQUAL(total, 7 * n);
    shmem_finalize();
    return 0;
}
