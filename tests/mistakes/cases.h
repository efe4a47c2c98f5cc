/* The main function of a program with many cases. A case is a function that the first argument
 * names, so link with -rdynamic. One named init_* starts the library itself. */
#ifndef TESTS_CASES_H
#define TESTS_CASES_H

#include <dlfcn.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "check.h"

#define BLOCK_BYTES 256

int me;
int last;    /* the highest PE, which is on the second host if there is one */
bool odd;    /* whether this is that PE: it makes the mistakes that one PE can make alone */
long *block; /* zeroed */
long word;
long lock;
long psync[SHMEM_SYNC_SIZE];
long number; /* the second argument */

static inline void nap(long milliseconds)
{
    struct timespec span = {milliseconds / 1000, milliseconds % 1000 * 1000000};
    while (nanosleep(&span, &span) != 0) {
    }
}

static inline pthread_t start_thread(void *(*run)(void *), void *argument)
{
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, argument) == 0);
    return thread;
}

/* A team of the first `size` PEs. */
static inline shmem_team_t split(int size)
{
    shmem_team_t team;
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, size, NULL, 0, &team) == 0);
    return team;
}

static inline shmem_ctx_t context(long options)
{
    shmem_ctx_t ctx;
    CHECK(shmem_ctx_create(options, &ctx) == 0);
    return ctx;
}

/* The address lets a test work out the ones that a message should give. */
static inline void set_up(void)
{
    me = shmem_my_pe();
    last = shmem_n_pes() - 1;
    odd = me == last;
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++)
        psync[i] = SHMEM_SYNC_VALUE;
    block = shmem_calloc(1, BLOCK_BYTES);
    if (me == 0)
        printf("block %p\n", (void *)block);
    fflush(stdout);
    shmem_barrier_all();
}

int main(int argc, char **argv)
{
    CHECK(argc >= 2);
    CHECK(setvbuf(stdout, NULL, _IOFBF, BUFSIZ) == 0); /* a launcher may give it a terminal */
    void (*run)(void) = (void (*)(void))dlsym(dlopen(NULL, RTLD_NOW), argv[1]);
    CHECK(run != NULL);
    number = argc > 2 ? strtol(argv[2], NULL, 10) : 0;
    if (strncmp(argv[1], "init_", 5) != 0) {
        shmem_init();
        set_up();
    }
    run();
    shmem_barrier_all();
    shmem_free(block);
    if (me == 0)
        puts("finished");
    shmem_finalize();
    return 0;
}

#endif
