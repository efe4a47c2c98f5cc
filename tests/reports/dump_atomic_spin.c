/* PE 0 spins on shmem_long_atomic_fetch. PE 1 made the same call once, and computes. SIGUSR1 comes.
 */
#include "case.h"

static long flag;

int main(void)
{
    int me = start();
    ready();
    while (shmem_long_atomic_fetch(&flag, 1) == 0 && me == 0) /* @loop */
        ;
    compute_for_ever();
}
