/* What the programs in this folder share. A comment such as "@put" marks a line that a report must
 * name. */
#ifndef CASE_H
#define CASE_H

#include <shmemx.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#define APART __attribute__((noinline))
#define NEED(condition)                                                                            \
    ((condition) ? (void)0 : (fprintf(stderr, "WRONG: %s\n", #condition), _exit(99)))
#define GIVEN(word) (argc > 1 && strcmp(argv[1], word) == 0)

static inline int start(void)
{
    shmem_init();
    return shmem_my_pe();
}

static inline int start_with_threads(void)
{
    int provided;
    NEED(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &provided) == 0);
    return shmem_my_pe();
}

/* Tells the driver that this PE is about to get stuck. */
static inline void ready(void)
{
    puts("ready");
    fflush(stdout);
}

/* Stands for a long computation, without taking a core. */
static inline void compute_for_ever(void)
{
    for (;;)
        sleep(1);
}

static inline int finish(void)
{
    int me = shmem_my_pe();
    shmem_barrier_all();
    shmem_finalize();
    if (me == 0)
        puts("finished");
    return 0;
}

#endif
