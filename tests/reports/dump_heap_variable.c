/* A PE waits for a word in one of several heap blocks, and is sent SIGUSR1. */
#include "case.h"

int main(void)
{
    int me = start();
    long *data = shmem_calloc(100, sizeof *data);  /* @other */
    long *flags = shmem_calloc(16, sizeof *flags); /* @allocation */
    NEED(data && flags && shmem_calloc(100, 1));
    ready();
    if (me == 0)
        shmem_long_wait_until(&flags[3], SHMEM_CMP_EQ, 1); /* @wait */
    return finish();
}
