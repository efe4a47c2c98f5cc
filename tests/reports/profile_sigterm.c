/* A profiled job reaches its time limit: oshrun gets one SIGTERM. */
#include "case.h"

static long count;

int main(void)
{
    int me = start();
    for (int i = 0; i < 100; i++)
        shmem_long_atomic_add(&count, 1, 1 - me);
    shmem_barrier_all();
    if (me == 0)
        sleep(1); /* a dump shows a wait only once it has lasted 0.1 s */
    ready();
    if (me == 0)
        compute_for_ever();
    return finish();
}
