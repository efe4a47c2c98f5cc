/* A PE loops on shmem_signal_fetch until the signal is 5 or more, and is sent SIGUSR1. */
#include "case.h"

static uint64_t arrived = 2;

int main(void)
{
    int me = start();
    ready();
    if (me == 0)
        while (shmem_signal_fetch(&arrived) < 5) /* @loop */
            ;
    return finish();
}
