/* PE 0 is in the barrier of all PEs, and PE 1 in the sync of another team that has both. */
#include "case.h"

int main(void)
{
    shmem_team_t pair;
    int me = start();
    NEED(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, 2, NULL, 0, &pair) == 0);
    ready();
    if (me == 1)
        shmem_team_sync(pair); /* @sync */
    shmem_barrier_all();       /* @barrier */
    if (me == 0)
        shmem_team_sync(pair);
    return finish();
}
