/* A thread that sleeps through shmem_init does not keep the statics private, and still wakes. With
 * an argument, a signal handler could run on it, so they do stay private. */
#include "probe.h"

#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>

static sem_t work;
static long words[2];
static atomic_int sleeper; /* its thread id */

static void *await_work(void *unused)
{
    sleeper = gettid();
    CHECK(sem_wait(&work) == 0);
    return unused;
}

static bool is_asleep(int thread)
{
    char path[64], state = 0;
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", thread);
    FILE *file = fopen(path, "r");
    CHECK(file && fscanf(file, "%*s (%*[^)]) %c", &state) == 1 && fclose(file) == 0);
    return state == 'S';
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
    while (!sleeper || !is_asleep(sleeper))
        usleep(1000);
    shmem_init();
    CHECK(sem_post(&work) == 0 && pthread_join(thread, NULL) == 0);
    CHECK_EQUAL(shmem_ptr(words, next_pe()) != NULL, argc == 1);
    check_ends(words, sizeof words);
    shmem_finalize();
    return 0;
}
