/* Two PEs are in a barrier, and the third waits for a flag that is set only after that barrier. */
#include "case.h"

static long flag;

int main(void)
{
    int me = start();
    ready();
    if (me == 2)
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1); /* @wait */
    shmem_barrier_all();                               /* @barrier */
    shmem_long_atomic_set(&flag, 1, 2);
    return finish();
}
