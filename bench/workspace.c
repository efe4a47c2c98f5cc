/* What active-set collectives need besides their data. */
#include "bench.h"

#ifndef BENCH_FLOOR

struct workspace workspace_create(size_t reduced_elements)
{
    const size_t work_elements = reduced_elements / 2 + 1 + SHMEM_REDUCE_MIN_WRKDATA_SIZE;
    struct workspace space;

    for (int turn = 0; turn < 2; turn++) {
        space.sync[turn] = symmetric_buffer(SHMEM_SYNC_SIZE * sizeof(long));
        space.work[turn] = symmetric_buffer(work_elements * sizeof(double));
        for (size_t i = 0; i < SHMEM_SYNC_SIZE; i++)
            space.sync[turn][i] = SHMEM_SYNC_VALUE;
    }
    return space;
}

void workspace_destroy(struct workspace space)
{
    for (int turn = 1; turn >= 0; turn--) {
        shmem_free(space.work[turn]);
        shmem_free(space.sync[turn]);
    }
}

#endif
