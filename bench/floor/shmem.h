/*
 * The floor on a node: what the hardware needs for each row, with no library at all.
 *
 *     cd bench && cc -O2 -Ifloor *.c floor/floor.c -o shmem-floor && ./shmem-floor
 *
 * This header stands in for a library's, so the timed loops are the very same source. Each name
 * becomes a bare load, store, atomic or memcpy between two pinned processes, and checks nothing.
 * Rows that would need an algorithm are left out.
 */
#ifndef BENCH_FLOOR
#define BENCH_FLOOR

#include <stdbool.h>
#include <stddef.h>
#include <string.h>

#define SHMEM_MAJOR_VERSION 1
#define SHMEM_MINOR_VERSION 4
#define SHMEM_MAX_NAME_LEN 64
#define SHMEM_CMP_EQ 0

#define FLOOR_HEAP_BYTES ((ptrdiff_t)128 << 20)

void shmem_init(void);
void shmem_finalize(void);
void shmem_global_exit(int status);
void shmem_info_get_name(char *name);
void shmem_barrier_all(void);

/* Blocks must be freed in the reverse of the order in which they were allocated. */
void *shmem_align(size_t alignment, size_t bytes);
void shmem_free(void *block);

/* Being const, it lets the compiler move all address arithmetic out of a loop. */
__attribute__((const)) int shmem_my_pe(void);

static inline int shmem_n_pes(void)
{
    return 2;
}

static inline void *floor_address(const void *mine, int pe)
{
    return (char *)mine + (pe - shmem_my_pe()) * FLOOR_HEAP_BYTES;
}

static inline void shmem_quiet(void)
{
    __atomic_thread_fence(__ATOMIC_SEQ_CST);
}

static inline void shmem_long_p(long *target, long value, int pe)
{
    __atomic_store_n((long *)floor_address(target, pe), value, __ATOMIC_RELAXED);
}

static inline long shmem_long_g(const long *source, int pe)
{
    return __atomic_load_n((long *)floor_address(source, pe), __ATOMIC_RELAXED);
}

static inline void shmem_putmem(void *target, const void *source, size_t bytes, int pe)
{
    memcpy(floor_address(target, pe), source, bytes);
}

static inline void shmem_getmem(void *target, const void *source, size_t bytes, int pe)
{
    memcpy(target, floor_address(source, pe), bytes);
}

static inline void shmem_long_get_nbi(long *target, const long *source, size_t count, int pe)
{
    shmem_getmem(target, source, count * sizeof(long), pe);
}

static inline void shmem_long_iput(long *target, const long *source, ptrdiff_t target_stride,
                                   ptrdiff_t source_stride, size_t count, int pe)
{
    long *theirs = floor_address(target, pe);
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        theirs[i * target_stride] = source[i * source_stride];
}

static inline long shmem_long_atomic_fetch_add(long *target, long value, int pe)
{
    return __atomic_fetch_add((long *)floor_address(target, pe), value, __ATOMIC_RELAXED);
}

static inline void shmem_long_atomic_add(long *target, long value, int pe)
{
    shmem_long_atomic_fetch_add(target, value, pe);
}

static inline long shmem_long_atomic_compare_swap(long *target, long expected, long value, int pe)
{
    __atomic_compare_exchange_n((long *)floor_address(target, pe), &expected, value, false,
                                __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return expected;
}

static inline void shmem_long_wait_until(const long *flag, int equal, long value)
{
    (void)equal;
    while (__atomic_load_n(flag, __ATOMIC_ACQUIRE) != value)
        continue;
}

#endif
