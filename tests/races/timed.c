/* timed WAY: a thread gets into a buffer, which the main one reads after meeting it in that way, by
 * a call that could give up. Any other way leaves a race. */
#define _GNU_SOURCE
#include <pthread.h>
#include <shmem.h>
#include <stdbool.h>
#include <string.h>
#include <sys/syscall.h>
#include <threads.h>
#include <unistd.h>

#include "check.h"

static long source[4];
static pthread_rwlock_t rwlock = PTHREAD_RWLOCK_INITIALIZER;
static mtx_t mutex;
static int ends[2]; /* of a pipe, whose raw system calls the detector does not see */

static void *fetch(void *dest)
{
    CHECK(pthread_rwlock_wrlock(&rwlock) == 0 && mtx_lock(&mutex) == thrd_success);
    shmem_long_get(dest, source, 4, 0);
    CHECK(pthread_rwlock_unlock(&rwlock) == 0 && mtx_unlock(&mutex) == thrd_success);
    CHECK(syscall(SYS_write, ends[1], "", 1) == 1);
    return NULL;
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && pipe(ends) == 0 && mtx_init(&mutex, mtx_timed) == thrd_success);
    shmem_init();
    long *dest = calloc(4, sizeof *dest);
    struct timespec until = {time(NULL) + 60, 0};
    pthread_t thread;
    CHECK(dest && pthread_create(&thread, NULL, fetch, dest) == 0);
    CHECK(syscall(SYS_read, ends[0], &(char){0}, 1) == 1);
    bool joins = strcmp(argv[1], "join") == 0;
    if (joins)
        CHECK(pthread_timedjoin_np(thread, NULL, &until) == 0);
    else if (strcmp(argv[1], "rwlock") == 0)
        CHECK(pthread_rwlock_timedrdlock(&rwlock, &until) == 0);
    else if (strcmp(argv[1], "mutex") == 0)
        CHECK(mtx_timedlock(&mutex, &until) == thrd_success);
    CHECK_EQUAL(dest[2], 0);
    CHECK(joins || pthread_join(thread, NULL) == 0);
    free(dest);
    shmem_finalize();
}
