/* An extract of release 0.1.0's headers: what they compiled into a program for the routines below.
 * It stands for binaries that users already have, so it never follows a change of include/. Only
 * the fences are spelled portably here, and `library_calls` is added. */
#ifndef ISOHEAP_SHMEM_H
#define ISOHEAP_SHMEM_H

#include <stddef.h>
#include <stdint.h>

typedef struct isoheap_team *shmem_team_t;
typedef struct isoheap_ctx *shmem_ctx_t;

#define SHMEM_TEAM_WORLD ((shmem_team_t)1)
#define SHMEM_TEAM_SHARED ((shmem_team_t)2)
#define SHMEM_CTX_DEFAULT ((shmem_ctx_t)1)
#define SHMEM_CMP_EQ 1
#define SHMEM_SYNC_SIZE 16

void shmem_init(void);
void shmem_finalize(void);
void shmem_query_initialized(int *initialized);
void shmem_global_exit(int status);
int shmem_my_pe(void);
int shmem_n_pes(void);
int shmem_team_n_pes(shmem_team_t team);
int shmem_team_translate_pe(shmem_team_t src_team, int src_pe, shmem_team_t dest_team);
void *shmem_calloc(size_t count, size_t size);
void shmem_free(void *ptr);
void shmem_fence(void);
void shmem_quiet(void);
void shmem_barrier_all(void);
void shmem_barrier(int PE_start, int logPE_stride, int PE_size, long *pSync);
void shmem_char_p(char *dest, char value, int pe);
void shmem_short_p(short *dest, short value, int pe);
void shmem_int_p(int *dest, int value, int pe);
void shmem_long_p(long *dest, long value, int pe);
long shmem_long_g(const long *source, int pe);
void shmem_ctx_long_p(shmem_ctx_t ctx, long *dest, long value, int pe);
long shmem_long_atomic_fetch_add(long *dest, long value, int pe);
long shmem_long_atomic_compare_swap(long *dest, long cond, long value, int pe);
void shmem_long_wait_until(long *ivar, int cmp, long cmp_value);
int shmem_long_sum_reduce(shmem_team_t team, long *dest, const long *source, size_t nreduce);

struct isoheap_peer {
    char *heap;
    char *globals;
};

struct isoheap_range {
    uintptr_t start;
    size_t limits[4];
};

extern struct isoheap_fast_table {
    const struct isoheap_peer *peers;
    int n_pes;
    int my_pe;
    struct isoheap_range heap;
    struct isoheap_range globals;
    int all_mapped;
} isoheap_fast_v1;

static long library_calls; /* by inlined routines that could not do the work themselves */

#define LIBRARY(name) (library_calls++, (name))

/* The address here of a PE's object of 2^log_size bytes, or NULL. */
static inline void *isoheap_map(const void *here, int log_size, int pe)
{
    const struct isoheap_fast_table *table = &isoheap_fast_v1;
    uintptr_t offset = (uintptr_t)here - table->heap.start;
    char *base;
    if ((unsigned)pe >= (unsigned)table->n_pes)
        return NULL;
    if (offset < table->heap.limits[log_size]) {
        base = table->peers[pe].heap;
    } else {
        offset = (uintptr_t)here - table->globals.start;
        if (offset >= table->globals.limits[log_size])
            return NULL;
        base = table->peers[pe].globals;
    }
    return base ? base + offset : NULL;
}

#define THERE(address, pe)                                                                         \
    ((__typeof__(address))isoheap_map(address, __builtin_ctzl(sizeof *(address)), pe))

#define shmem_my_pe() (isoheap_fast_v1.n_pes ? isoheap_fast_v1.my_pe : LIBRARY(shmem_my_pe)())
#define shmem_n_pes() (isoheap_fast_v1.n_pes ? isoheap_fast_v1.n_pes : LIBRARY(shmem_n_pes)())
#define shmem_fence()                                                                              \
    (isoheap_fast_v1.all_mapped ? __atomic_thread_fence(__ATOMIC_RELEASE) : LIBRARY(shmem_fence)())
#define shmem_quiet()                                                                              \
    (isoheap_fast_v1.all_mapped ? __atomic_thread_fence(__ATOMIC_SEQ_CST) : LIBRARY(shmem_quiet)())

#define STORE(name, dest, value, pe)                                                               \
    (THERE(dest, pe) ? __atomic_store_n(THERE(dest, pe), value, __ATOMIC_RELEASE)                  \
                     : LIBRARY(name)(dest, value, pe))
#define shmem_char_p(dest, value, pe) STORE(shmem_char_p, dest, value, pe)
#define shmem_short_p(dest, value, pe) STORE(shmem_short_p, dest, value, pe)
#define shmem_int_p(dest, value, pe) STORE(shmem_int_p, dest, value, pe)
#define shmem_long_p(dest, value, pe) STORE(shmem_long_p, dest, value, pe)

#define shmem_long_g(source, pe)                                                                   \
    (THERE(source, pe) ? __atomic_load_n(THERE(source, pe), __ATOMIC_ACQUIRE)                      \
                       : LIBRARY(shmem_long_g)(source, pe))
#define shmem_long_atomic_fetch_add(dest, value, pe)                                               \
    (THERE(dest, pe) ? __atomic_fetch_add(THERE(dest, pe), value, __ATOMIC_ACQ_REL)                \
                     : LIBRARY(shmem_long_atomic_fetch_add)(dest, value, pe))
#define shmem_long_atomic_compare_swap(dest, cond, value, pe)                                      \
    (THERE(dest, pe) ? __sync_val_compare_and_swap(THERE(dest, pe), cond, value)                   \
                     : LIBRARY(shmem_long_atomic_compare_swap)(dest, cond, value, pe))

#endif
