/* PEs 0 and 1 take two locks in opposite orders, while PE 2 polls for their result. Any others only
 * queue for one. Each has a thread that never calls the library. */
#include <pthread.h>

#include "case.h"

static long left, right, result;

static void *doze(void *unused)
{
    while (usleep(100000) == 0) {
    }
    return unused;
}

int main(void)
{
    NEED(shmem_init_thread(SHMEM_THREAD_FUNNELED, &(int){0}) == 0);
    int me = shmem_my_pe();
    NEED(pthread_create(&(pthread_t){0}, NULL, doze, NULL) == 0);
    if (me < 2)
        shmem_set_lock(me == 0 ? &left : &right);
    shmem_barrier_all();
    ready();
    if (me > 2) {
        shmem_set_lock(&left);
    } else if (me == 0) {
        shmem_set_lock(&right); /* @zero */
        shmem_long_atomic_set(&result, 1, 2);
    } else if (me == 1) {
        usleep(200000);
        shmem_set_lock(&left); /* @one */
        shmem_long_atomic_set(&result, 2, 2);
    } else {
        while (!shmem_long_test(&result, SHMEM_CMP_NE, 0))
            usleep(1000);
    }
    return finish();
}
