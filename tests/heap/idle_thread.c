/* A thread that sleeps through shmem_init does not keep the statics private, and still wakes. With
 * an argument, a signal handler could run on it, so they do stay private. */
#include "probe.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>

static sem_t work;
static long words[2];

static void *await_work(void *unused)
{
    CHECK(sem_wait(&work) == 0);
    return unused;
}

static void on_signal(int signal)
{
    words[0] = signal;
}

int main(int argc, char **argv)
{
    (void)argv;
    pthread_t thread;
    CHECK(argc == 1 || signal(SIGUSR1, on_signal) != SIG_ERR);
    CHECK(sem_init(&work, 0, 0) == 0 && pthread_create(&thread, NULL, await_work, NULL) == 0);
    usleep(100000);
    shmem_init();
    CHECK(sem_post(&work) == 0 && pthread_join(thread, NULL) == 0);
    CHECK_EQUAL(shmem_ptr(words, next_pe()) != NULL, argc == 1);
    check_ends(words, sizeof words);
    shmem_finalize();
    return 0;
}
