/* What the heap's test programs share: a check of a block between PEs, and the kernel's view. */
#ifndef TESTS_PROBE_H
#define TESTS_PROBE_H

#define _GNU_SOURCE
#include <shmemx.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "check.h"

#define MIB ((size_t)1 << 20)
#define GIB ((size_t)1 << 30)

static inline int next_pe(void)
{
    return (shmem_my_pe() + 1) % shmem_n_pes();
}

static inline int previous_pe(void)
{
    return (shmem_my_pe() + shmem_n_pes() - 1) % shmem_n_pes();
}

static inline shmemx_heap_info_t heap_info(void)
{
    shmemx_heap_info_t info;
    CHECK_EQUAL(shmemx_heap_info(&info), 0);
    return info;
}

/* Collective: a put, an atomic and a get reach the first and last words on the proper PE. */
static inline void check_ends(void *block, size_t bytes)
{
    CHECK(block != NULL);
    long *ends[] = {block, (long *)block + bytes / sizeof(long) - 1};
    for (int i = 0; i < 2; i++) {
        shmem_barrier_all();
        shmem_long_p(ends[i], 1000 * (i + 1) + shmem_my_pe(), next_pe());
        shmem_barrier_all();
        shmem_long_atomic_add(ends[i], 100, previous_pe());
        shmem_barrier_all();
        CHECK_EQUAL(*ends[i], 1000 * (i + 1) + 100 + previous_pe());
        CHECK_EQUAL(shmem_long_g(ends[i], next_pe()), 1000 * (i + 1) + 100 + shmem_my_pe());
    }
    shmem_barrier_all();
}

static inline bool is_filled(const void *block, int byte, size_t bytes)
{
    const unsigned char *start = block;
    return start[0] == byte && memcmp(start, start + 1, bytes - 1) == 0;
}

/* The memory behind a range, whichever process touched it. */
static inline size_t resident(const void *start, size_t bytes)
{
    size_t page = (size_t)getpagesize();
    size_t skew = (uintptr_t)start % page;
    size_t pages = (skew + bytes + page - 1) / page;
    unsigned char *flags = malloc(pages);
    CHECK(flags && mincore((char *)start - skew, pages * page, flags) == 0);
    size_t total = 0;
    for (size_t i = 0; flags && i < pages; i++)
        total += (flags[i] & 1) * page;
    free(flags);
    return total;
}

/* Waits for up to ten seconds for something that a thread of the library does. */
#define EVENTUALLY(condition)                                                                      \
    for (int tries = 0; !(condition); tries++, usleep(5000))                                       \
    CHECK(tries < 2000)

/* A field that a file of /proc gives in KiB, in bytes. */
static inline size_t proc_bytes(const char *path, const char *label)
{
    char line[256];
    size_t bytes = SIZE_MAX;
    FILE *file = fopen(path, "r");
    while (file && fgets(line, sizeof line, file))
        if (strncmp(line, label, strlen(label)) == 0)
            bytes = 1024 * strtoul(line + strlen(label), NULL, 10);
    CHECK(file && fclose(file) == 0 && bytes != SIZE_MAX);
    return bytes;
}

/* One line of JSON for each PE, which `reports` in jobs.py reads. */
static inline void report(const void *block)
{
    shmemx_heap_info_t info = heap_info();
    printf("{\"pe\": %d, \"pointer\": %zu, \"capacity\": %zu, \"segment\": \"%s\", \"mapped\": %d, "
           "\"private\": %zu, \"shared\": %zu, \"tables\": %zu}\n",
           shmem_my_pe(), (size_t)block, info.capacity, info.segment,
           block && shmem_ptr(block, next_pe()), proc_bytes("/proc/self/status", "RssAnon:"),
           proc_bytes("/proc/self/status", "RssShmem:"), proc_bytes("/proc/self/status", "VmPTE:"));
    fflush(stdout);
}

#endif
