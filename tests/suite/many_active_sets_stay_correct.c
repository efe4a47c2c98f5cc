/* Threads tell their collectives apart by pSync, so each pSync makes a team. The library keeps only
 * so many, and must go on without keeping the rest. */
#include "check.h"

#define SYNCS 530

static long syncs[SYNCS][SHMEM_SYNC_SIZE];
static long work[SHMEM_REDUCE_MIN_WRKDATA_SIZE], mine, sums[2];

int main(void)
{
    int level;
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level), 0);
    long npes = shmem_n_pes();
    for (long i = 0; i < SYNCS + 10; i++) {
        mine = i + shmem_my_pe();
        shmem_long_sum_to_all(&sums[i % 2], &mine, 1, 0, 0, (int)npes, work,
                              syncs[i < SYNCS ? i : SYNCS - 1 - i % 2]);
        CHECK_EQUAL(sums[i % 2], i * npes + npes * (npes - 1) / 2);
    }
    shmem_finalize();
    return 0;
}
