/* The main threads have ended, and the only others wait for a flag that nobody sets. */
#include "case.h"

#include <pthread.h>

static long flag;

static void *wait_in_vain(void *unused)
{
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1); /* @wait */
    return unused;
}

int main(void)
{
    pthread_t thread;
    start();
    ready();
    if (pthread_create(&thread, NULL, wait_in_vain, NULL) != 0)
        return 1;
    pthread_exit(NULL);
}
