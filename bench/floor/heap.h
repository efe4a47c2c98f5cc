/* What the two floors share: a heap that is a stack, and a way to fail. */
#ifndef BENCH_FLOOR_HEAP_H
#define BENCH_FLOOR_HEAP_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#define FLOOR_MADV_COLLAPSE 25 /* which only new C libraries name */
#define FLOOR_HUGE_PAGE ((size_t)2 << 20)

struct floor_heap {
    char *top;
    char *end;
};

static inline _Noreturn void floor_fail(const char *what)
{
    fputs("shmem-floor: ", stderr);
    perror(what);
    exit(1);
}

static inline char *floor_align_up(char *address, size_t alignment)
{
    return address + -(uintptr_t)address % alignment;
}

static inline void *floor_allocate(struct floor_heap *heap, size_t alignment, size_t bytes)
{
    const bool huge = bytes >= FLOOR_HUGE_PAGE;
    char *block = floor_align_up(heap->top, huge ? FLOOR_HUGE_PAGE : alignment);

    if (bytes > (size_t)(heap->end - block))
        return NULL;
    heap->top = block + bytes;
    if (huge) {
        /* A library may use huge pages, so a floor without them would not be one. */
        memset(block, 0, bytes);
        (void)madvise(block, bytes, FLOOR_MADV_COLLAPSE);
    }
    return block;
}

#endif
