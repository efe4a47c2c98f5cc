/* paging CASE: when the heap's pages are committed, made huge and given back. */
#include "probe.h"

#include <sys/resource.h>

static long page_faults(void)
{
    struct rusage usage;
    CHECK(getrusage(RUSAGE_THREAD, &usage) == 0);
    return usage.ru_minflt;
}

/* A round that the machine holds up for long may lose its pages, but not most rounds. */
static void reuse(void)
{
    int rounds_that_faulted = 0;
    for (int round = 0; round < 12; round++) {
        char *block = shmem_malloc(64 * MIB);
        long before = page_faults();
        memset(block, 1, 64 * MIB);
        rounds_that_faulted += page_faults() - before > 1000;
        shmem_free(block);
    }
    CHECK(rounds_that_faulted < 6);
}

/* What is free goes back before the heap takes more. */
static void growth(void)
{
    char *first = memset(shmem_malloc(64 * MIB), 1, 64 * MIB);
    void *obstacle = shmem_malloc(64);
    shmem_free(first);
    CHECK((char *)shmem_malloc(80 * MIB) > (char *)obstacle && resident(first, 60 * MIB) == 0);
}

static void untouched(void)
{
    char *first = shmem_calloc(1, 320); /* so that the others straddle frames */
    for (int i = 0; i < 20; i++)
        CHECK(shmem_calloc(10, MIB));
    CHECK(resident(first, 200 * MIB) < MIB);
}

static void sparse_realloc(void)
{
    char *block = shmem_calloc(512, MIB);
    CHECK(block && shmem_malloc(64)); /* so that the block cannot simply grow */
    for (size_t i = 0; i < 16; i++)
        block[i * 32 * MIB + i] = (char)(i + 1);
    shmem_char_p(&block[512 * MIB - 1], 7, next_pe());
    char *moved = shmem_realloc(block, 513 * MIB);
    CHECK(moved && moved != block && resident(moved, 513 * MIB) < 8 * MIB);
    CHECK(proc_bytes("/proc/self/status", "VmHWM:") < 128 * MIB);
    for (size_t i = 0; i < 16; i++)
        CHECK(moved[i * 32 * MIB + i] == (char)(i + 1) && moved[i * 32 * MIB + MIB] == 0);
    CHECK_EQUAL(moved[512 * MIB - 1], 7);
}

/* The first part of a table is filled, and the rest touched here and there. */
static void promotion(void)
{
    char *table = shmem_calloc(300, MIB);
    memset(table, 3, 32 * MIB);
    for (size_t at = 32 * MIB; at < 300 * MIB; at += MIB)
        table[at] = 1;
    EVENTUALLY(heap_info().huge_bytes >= 24 * MIB);
    CHECK(heap_info().huge_bytes <= 32 * MIB && resident(table + 32 * MIB, 268 * MIB) < 20 * MIB);
    CHECK(is_filled(table, 3, 32 * MIB));
}

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    shmem_init();
    if (strcmp(argv[1], "reuse") == 0)
        reuse();
    else if (strcmp(argv[1], "growth") == 0)
        growth();
    else if (strcmp(argv[1], "untouched") == 0)
        untouched();
    else if (strcmp(argv[1], "promotion") == 0)
        promotion();
    else
        sparse_realloc();
    shmem_finalize();
    return 0;
}
