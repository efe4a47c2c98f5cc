/* What the programs of this folder share. Each prints "ok" once, if every PE has passed. */
#ifndef TESTS_NEIGHBOUR_H
#define TESTS_NEIGHBOUR_H

#include "../heap/probe.h"

/* Collective: every PE reaches its neighbours' heaps and globals, with words and with a block. */
static inline void exchange(void)
{
    static _Alignas(long) char global[MIB];
    char *block = shmem_malloc(MIB);
    check_ends(block, MIB);
    check_ends(global, MIB);
    memset(block, shmem_my_pe() + 1, MIB);
    shmem_putmem(global, block, MIB, next_pe());
    shmem_barrier_all();
    CHECK(is_filled(global, previous_pe() + 1, MIB));
    shmem_free(block);
}

/* Returns main's status. */
static inline int finish(void)
{
    int me = shmem_my_pe();
    shmem_finalize();
    if (me == 0)
        puts("ok");
    return 0;
}

static inline bool is(const char *argument, const char *name)
{
    return argument && name && strcmp(argument, name) == 0;
}

static inline int number(const char *argument)
{
    return (int)strtol(argument, NULL, 10);
}

#endif
