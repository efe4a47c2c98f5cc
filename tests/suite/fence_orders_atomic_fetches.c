/* Dekker's pattern: of two PEs that each set a flag, fence and fetch the other's, at least one must
 * see it set. */
#include "check.h"

#define MOST_ROUNDS 20000

static long flags[2][MOST_ROUNDS], seen[MOST_ROUNDS];

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    int npes = shmem_n_pes();
    /* Only two PEs with a core each can race this closely. */
    int rounds = npes == 2 ? MOST_ROUNDS : 50;
    for (int round = 0; round < rounds; round++) {
        shmem_sync_all();
        if (me >= 2)
            continue;
        long (*fetch)(const long *, int) = shmem_long_atomic_fetch; /* not inlined */
        shmem_long_atomic_set(&flags[me][round], 1, 0);
        shmem_fence();
        seen[round] = round % 2 ? fetch(&flags[1 - me][round], 0)
                                : shmem_long_atomic_fetch(&flags[1 - me][round], 0);
    }
    shmem_barrier_all();
    for (int round = 0; me == 0 && round < rounds; round++)
        CHECK(npes == 1 ? seen[round] == 0 : seen[round] + shmem_long_g(&seen[round], 1) > 0);
    shmem_finalize();
    return 0;
}
