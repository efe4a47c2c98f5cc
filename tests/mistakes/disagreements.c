/* PEs, or threads, that do not make the same collective calls. */
#include "cases.h"

void nothing(void)
{
}

void sizes_differ(void)
{
    for (int round = 0; round < 2; round++) {
        char *first = shmem_malloc(odd ? 5000 : 100);
        char *next = shmem_calloc(1, 100);
        CHECK(next >= first + 5000 || next + 100 <= first);
        shmem_char_p(first + 4999, 'x', (me + 1) % (last + 1));
        shmem_barrier_all();
        CHECK(first[4999] == 'x');
    }
}

void blocks_differ(void)
{
    long *other = shmem_malloc(64);
    shmem_free(odd ? block : other);
}

void heap_calls_differ(void)
{
    if (odd)
        shmem_free(block);
    else
        shmem_malloc(64);
}

void malloc_skipped(void)
{
    shmem_malloc(odd ? 0 : 64);
    shmem_barrier_all();
}

void alignments_differ(void)
{
    shmem_align(odd ? 4096 : 128, 64);
}

void hints_differ(void)
{
    shmem_malloc_with_hints(64, odd ? SHMEM_MALLOC_ATOMICS_REMOTE : 0);
}

void collectives_differ(void)
{
    if (odd)
        shmem_barrier_all();
    else
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block + 8, 2);
}

void finalize_early(void)
{
    if (odd)
        shmem_finalize();
}

void counts_differ(void)
{
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block + 8, odd ? 3 : 2);
}

void long_counts_differ(void)
{
    long *vector = shmem_calloc(100000, sizeof *vector);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, vector, vector, odd ? 100000 : 2);
}

/* Between hosts, these travel with the exchange that would compare them. */
void staged_counts_differ(void)
{
    long *vector = shmem_calloc(4000, sizeof *vector);
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, vector, vector, odd ? 4000 : 1000);
}

void staged_sum_meets_broadcast(void)
{
    long *vector = shmem_calloc(1000, sizeof *vector);
    if (odd)
        shmem_long_broadcast(SHMEM_TEAM_WORLD, block, block + 8, 2, 0);
    else
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, vector, vector, 1000);
}

void roots_differ(void)
{
    shmem_long_broadcast(SHMEM_TEAM_WORLD, block, block + 8, 2, odd ? 1 : 0);
}

void operations_differ(void)
{
    (odd ? shmem_long_max_reduce : shmem_long_sum_reduce)(SHMEM_TEAM_WORLD, block, block + 8, 2);
}

void splits_differ(void)
{
    split(odd ? 2 : 1);
}

void arrays_differ(void)
{
    shmem_long_fcollect(SHMEM_TEAM_WORLD, odd ? block + 1 : block, &word, 1);
}

void strides_differ(void)
{
    shmem_long_alltoalls(SHMEM_TEAM_WORLD, block, block + 16, odd ? 2 : 1, 1, 1);
}

void psyncs_differ(void)
{
    static long other[SHMEM_SYNC_SIZE];
    memcpy(other, psync, sizeof other);
    shmem_barrier(0, 0, last + 1, odd ? other : psync);
}

static void *synchronize(void *unused)
{
    shmem_sync_all();
    return unused;
}

void two_threads_in_collectives(void)
{
    if (odd)
        start_thread(synchronize, NULL);
    else
        shmem_long_wait_until(&word, SHMEM_CMP_EQ, 1);
    shmem_sync_all();
}

void long_roots_differ(void)
{
    long *vector = shmem_calloc(100000, sizeof *vector);
    shmem_long_broadcast(SHMEM_TEAM_WORLD, vector, vector, 100000, odd ? last : 0);
}

void count_is_zero(void)
{
    shmem_long_alltoall(SHMEM_TEAM_WORLD, block, block + 8, odd ? 0 : 1);
}

void types_differ(void)
{
    if (odd)
        shmem_double_sum_reduce(SHMEM_TEAM_WORLD, (double *)block, (double *)block + 8, 2);
    else
        shmem_long_sum_reduce(SHMEM_TEAM_WORLD, block, block + 8, 2);
}

void sync_meets_barrier(void)
{
    if (odd)
        shmem_sync_all();
    else
        shmem_barrier_all();
}
