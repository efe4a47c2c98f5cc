/* shared semaphore|barrier together|apart: PE 0 puts, both PEs use a process-shared object, and PE
 * 1 reads. If each uses its own, that is a race. */
#include <fcntl.h>
#include <pthread.h>
#include <semaphore.h>
#include <shmem.h>
#include <stdbool.h>
#include <string.h>
#include <unistd.h>

#include "check.h"

static long data;
static int process;

static sem_t *open_semaphore(int owner, unsigned value)
{
    char name[32];
    snprintf(name, sizeof name, "/isoheap-test-%d", shmem_int_g(&process, owner));
    sem_t *semaphore = sem_open(name, O_CREAT, 0600, value);
    CHECK(semaphore != SEM_FAILED);
    shmem_barrier_all();
    CHECK(owner != shmem_my_pe() || sem_unlink(name) == 0);
    return semaphore;
}

static pthread_barrier_t *make_barrier(int owner, unsigned pes)
{
    pthread_barrierattr_t shared;
    pthread_barrier_t *barrier = shmem_malloc(sizeof *barrier);
    CHECK(pthread_barrierattr_init(&shared) == 0 &&
          pthread_barrierattr_setpshared(&shared, PTHREAD_PROCESS_SHARED) == 0);
    CHECK(owner != shmem_my_pe() || pthread_barrier_init(barrier, &shared, pes) == 0);
    shmem_barrier_all();
    return shmem_ptr(barrier, owner);
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    process = getpid();
    shmem_init();
    int me = shmem_my_pe();
    bool apart = strcmp(argv[2], "apart") == 0;
    sem_t *semaphore = open_semaphore(apart ? me : 0, apart);
    pthread_barrier_t *barrier = make_barrier(apart ? me : 0, apart ? 1 : 2);
    if (me == 0) {
        shmem_long_p(&data, 1, 1);
        shmem_quiet();
    }
    if (strcmp(argv[1], "barrier") == 0)
        pthread_barrier_wait(barrier);
    else
        CHECK((me == 0 ? sem_post : sem_wait)(semaphore) == 0);
    if (me == 1)
        printf("%ld\n", data);
    shmem_finalize();
}
