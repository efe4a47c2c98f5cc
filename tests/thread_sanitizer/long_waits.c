/* Several threads wait long enough to sleep and to tell the library's monitor what they wait for.
 * Other programs do that only on a busy machine. */
#include <pthread.h>
#include <unistd.h>

#include "check.h"

#define THREADS 3
#define WAIT_MICROSECONDS 700000

static long flags[THREADS];

static void *await_flag(void *flag)
{
    shmem_long_wait_until((long *)flag, SHMEM_CMP_EQ, 1);
    return NULL;
}

int main(void)
{
    int level;
    pthread_t threads[THREADS];
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0);
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, await_flag, &flags[i]) == 0);
    usleep(WAIT_MICROSECONDS);
    for (int i = 0; i < THREADS; i++)
        shmem_long_atomic_set(&flags[i], 1, (shmem_my_pe() + 1) % shmem_n_pes());
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    shmem_finalize();
    return 0;
}
