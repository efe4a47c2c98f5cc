/*
 * The floor between two hosts: aggregation written by hand on one plain socket, with no library.
 *
 *     cd bench && cc -O2 -Ifloor/tcp *.c floor/tcp/floor.c -o shmem-floor
 *     mpirun --host a,b -n 2 -x FLOOR_SERVER=a ./shmem-floor p-stream get-stream add-random g
 *
 * An operation is 16 bytes in a buffer that is written when it is full or its sender waits. The
 * other side polls, and checks nothing. There are no threads, so it serves only while it waits or
 * sends. Long transfers are read straight into place. The other rows are not floors.
 */
#ifndef BENCH_FLOOR
#define BENCH_FLOOR

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>

#define SHMEM_MAJOR_VERSION 1
#define SHMEM_MINOR_VERSION 4
#define SHMEM_MAX_NAME_LEN 64
#define SHMEM_CMP_EQ 0

enum floor_kind {
    FLOOR_PUT,
    FLOOR_ADD,
    FLOOR_GET, /* the value is where the answer goes */
    FLOOR_ANSWER,
    FLOOR_QUIET,
    FLOOR_QUIETED,
    FLOOR_BARRIER,
    FLOOR_BLOCK, /* that many bytes follow; or, if it is negative, are asked for */
};

struct floor_record {
    uint64_t what; /* an address, which is the same on both sides, times 8 plus the kind */
    long value;
};

#define FLOOR_RECORDS 4096

extern struct floor_record floor_outbox[FLOOR_RECORDS];
extern size_t floor_count;

void floor_send(void);
void floor_wait_for(const long *word, long value);
long floor_get(const long *source);

/* For one PE at a time, and to the other. */
#define FLOOR_LEAST_BLOCK 65536
void floor_put_block(void *target, const void *source, size_t bytes);
void floor_get_block(void *target, const void *source, size_t bytes);

void shmem_init(void);
void shmem_finalize(void);
void shmem_global_exit(int status);
void shmem_info_get_name(char *name);
void shmem_barrier_all(void);
void shmem_quiet(void);

/* Blocks must be freed in the reverse of the order in which they were allocated. */
void *shmem_align(size_t alignment, size_t bytes);
void shmem_free(void *block);

__attribute__((const)) int shmem_my_pe(void);

static inline int shmem_n_pes(void)
{
    return 2;
}

static inline void floor_append(enum floor_kind kind, const void *address, long value)
{
    floor_outbox[floor_count] = (struct floor_record){(uintptr_t)address * 8 + kind, value};
    if (++floor_count == FLOOR_RECORDS)
        floor_send();
}

static inline void shmem_long_p(long *target, long value, int pe)
{
    if (pe == shmem_my_pe())
        *target = value;
    else
        floor_append(FLOOR_PUT, target, value);
}

static inline void shmem_long_atomic_add(long *target, long value, int pe)
{
    if (pe == shmem_my_pe())
        __atomic_fetch_add(target, value, __ATOMIC_RELAXED);
    else
        floor_append(FLOOR_ADD, target, value);
}

static inline long shmem_long_g(const long *source, int pe)
{
    return pe == shmem_my_pe() ? *source : floor_get(source);
}

static inline void shmem_long_get_nbi(long *target, const long *source, size_t count, int pe)
{
    for (size_t i = 0; i < count; i++) {
        if (pe == shmem_my_pe())
            target[i] = source[i];
        else
            floor_append(FLOOR_GET, &source[i], (long)&target[i]);
    }
}

static inline void shmem_long_iput(long *target, const long *source, ptrdiff_t target_stride,
                                   ptrdiff_t source_stride, size_t count, int pe)
{
    for (ptrdiff_t i = 0; i < (ptrdiff_t)count; i++)
        shmem_long_p(&target[i * target_stride], source[i * source_stride], pe);
}

/* The benchmark moves only whole words. */
static inline void shmem_putmem(void *target, const void *source, size_t bytes, int pe)
{
    if (bytes >= FLOOR_LEAST_BLOCK && pe != shmem_my_pe())
        floor_put_block(target, source, bytes);
    else
        shmem_long_iput(target, source, 1, 1, bytes / sizeof(long), pe);
}

static inline void shmem_getmem(void *target, const void *source, size_t bytes, int pe)
{
    if (bytes >= FLOOR_LEAST_BLOCK && pe != shmem_my_pe()) {
        floor_get_block(target, source, bytes);
        return;
    }
    shmem_long_get_nbi(target, source, bytes / sizeof(long), pe);
    shmem_quiet();
}

/* One PE at a time uses these two, so they need not be atomic. */

static inline long shmem_long_atomic_fetch_add(long *target, long value, int pe)
{
    long old = shmem_long_g(target, pe);
    shmem_long_atomic_add(target, value, pe);
    return old;
}

static inline long shmem_long_atomic_compare_swap(long *target, long expected, long value, int pe)
{
    long old = shmem_long_g(target, pe);
    if (old == expected)
        shmem_long_p(target, value, pe);
    return old;
}

static inline void shmem_long_wait_until(const long *flag, int equal, long value)
{
    (void)equal;
    floor_wait_for(flag, value);
}

#endif
