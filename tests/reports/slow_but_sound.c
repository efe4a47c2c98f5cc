/* Every wait ends in time, though all but the last PE, or all, are blocked for 5 seconds. */
#include <pthread.h>

#include "case.h"

static long flag;
static uint64_t signal_word;

static void *set_later(void *unused)
{
    sleep(5);
    __atomic_store_n(&flag, 1, __ATOMIC_RELEASE);
    return unused;
}

int main(int argc, char **argv)
{
    int provided;
    NEED(shmem_init_thread(SHMEM_THREAD_FUNNELED, &provided) == 0);
    if (shmem_my_pe() < shmem_n_pes() - 1)
        return finish();
    if (GIVEN("computes")) {
        sleep(5);
    } else if (GIVEN("thread")) {
        pthread_t thread;
        NEED(pthread_create(&thread, NULL, set_later, NULL) == 0);
        shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 1);
        pthread_join(thread, NULL);
    } else {
        uint64_t seen = 9;
        double began = shmemx_wtime();
        NEED(shmemx_long_wait_until_timed(&flag, SHMEM_CMP_EQ, 1, 5) == 0);
        NEED(shmemx_wtime() - began >= 5);
        NEED(shmemx_long_wait_until_timed(&flag, SHMEM_CMP_EQ, 0, 0) == 1);
        NEED(shmemx_signal_wait_until_timed(&signal_word, SHMEM_CMP_GT, 0, -1, &seen) == 0 &&
             !seen);
        shmem_signal_set(&signal_word, 7, shmem_my_pe());
        NEED(shmemx_signal_wait_until_timed(&signal_word, SHMEM_CMP_GT, 0, 1e30, &seen) &&
             seen == 7);
    }
    return finish();
}
