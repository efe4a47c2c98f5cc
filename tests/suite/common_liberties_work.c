/* Things that the standard does not promise, but that real programs do. */
#include "suite.h"

#include <sched.h>

#if SHMEM_MAJOR_VERSION * 100 + SHMEM_MINOR_VERSION != 106
#error "the version macros must work in #if"
#endif

/* Programs written before the fixed-width routines existed supply their own. */
#define shmem_int64_p(dest, value, pe) shmem_long_p((long *)(dest), (long)(value), pe)

_Static_assert(_SHMEM_ALLTOALL_SYNC_SIZE == SHMEM_ALLTOALL_SYNC_SIZE, "bale uses this name");
static long barrier_sync[SHMEM_BARRIER_SYNC_SIZE], bcast_sync[_SHMEM_BCAST_SYNC_SIZE];
static long collect_sync[SHMEM_COLLECT_SYNC_SIZE], reduce_sync[_SHMEM_REDUCE_SYNC_SIZE];
static long work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 1];

static void prepare(long *sync, size_t length)
{
    for (size_t i = 0; i < length; i++)
        sync[i] = SHMEM_SYNC_VALUE;
}

static void broadcast_in_place(size_t bytes)
{
    void *buffer = allocate(bytes, 1);
    int root = npes - 1;
    for (int team_form = 0; team_form < 2; team_form++) {
        fill(buffer, bytes, seed_of(team_form, me));
        shmem_barrier_all();
        if (team_form)
            CHECK_EQUAL(shmem_broadcastmem(SHMEM_TEAM_WORLD, buffer, buffer, bytes, root), 0);
        else
            shmem_broadcast64(buffer, buffer, bytes / 8, root, 0, 0, npes, bcast_sync);
        CHECK(holds(buffer, bytes, seed_of(team_form, root)));
    }
    shmem_free(buffer);
}

static void psync_of_another_collective(void)
{
    static long mine, result;
    long *gathered = allocate((size_t)npes, sizeof *gathered);
    mine = me + 1;
    shmem_long_sum_to_all(&result, &mine, 1, 0, 0, npes, work, barrier_sync);
    CHECK_EQUAL(result, npes * (npes + 1) / 2);
    shmem_collect64(gathered, &mine, 1, 0, 0, npes, bcast_sync);
    for (int pe = 0; pe < npes; pe++)
        CHECK_EQUAL(gathered[pe], pe + 1);
    shmem_barrier(0, 0, npes, collect_sync);
    shmem_broadcast64(&result, &mine, 1, 0, 0, 0, npes, reduce_sync);
    CHECK_EQUAL(result, me == 0 ? npes * (npes + 1) / 2 : 1);
    shmem_free(gathered);
}

static void atomics_tests_and_loads_on_one_word(void)
{
    static long word;
    for (int pe = 0; pe < npes; pe++)
        for (int i = 0; i < 10; i++)
            shmem_long_atomic_inc(&word, pe);
    for (long seen = 0; !shmem_long_test(&word, SHMEM_CMP_EQ, 10L * npes); sched_yield()) {
        long loaded = *(volatile long *)&word;
        CHECK(loaded >= seen);
        seen = shmem_long_atomic_fetch(&word, me);
        CHECK(seen >= loaded);
    }
    CHECK_EQUAL(*(volatile long *)&word, 10 * npes);
}

static void volatile_flags(void)
{
    static volatile long flag;
    static volatile int flags[2];
    shmem_long_p((long *)&flag, 7, next);
    shmem_int_p((int *)&flags[1], 8, next);
    shmem_long_wait(&flag, 0);
    shmem_long_wait_until(&flag, SHMEM_CMP_EQ, 7);
    shmem_wait_until(&flags[1], SHMEM_CMP_NE, 0);
    CHECK(flag == 7 && flags[1] == 8);
    CHECK(shmem_test(&flag, SHMEM_CMP_EQ, 7) && !shmem_int_test(&flags[0], SHMEM_CMP_EQ, 8));
}

static void bitwise_on_signed_types(void)
{
    static int small = -1, small_result;
    static long wide, wide_result;
    shmem_atomic_and(&small, ~6, next);
    CHECK_EQUAL(shmem_atomic_fetch_xor(&wide, -2L, next), 0);
    shmem_barrier_all();
    CHECK(small == -7 && wide == -2);

    small = ~(1 << me % 8);
    wide = me == 0 ? -256 : 1;
    CHECK_EQUAL(shmem_and_reduce(SHMEM_TEAM_WORLD, &small_result, &small, 1), 0);
    CHECK_EQUAL(shmem_or_reduce(SHMEM_TEAM_WORLD, &wide_result, &wide, 1), 0);
    CHECK_EQUAL(small_result, -(1 << (npes < 8 ? npes : 8)));
    CHECK_EQUAL(wide_result, npes > 1 ? -255 : -256);

    static long long widest, widest_result;
    shmem_atomic_or(&widest, -4LL, next);
    shmem_barrier_all();
    CHECK_EQUAL(shmem_xor_reduce(SHMEM_TEAM_WORLD, &widest_result, &widest, 1), 0);
    CHECK_EQUAL(widest_result, npes % 2 ? -4 : 0);
}

static void values_of_another_type(void)
{
    static double real;
    static long wide = 1L << 40;
    static unsigned char narrow[2];
    shmem_p(&real, 3, next);
    shmem_p(&narrow[0], 200L, next);
    shmem_atomic_add(&wide, (short)-1, next);
    shmem_barrier_all();
    CHECK(real == 3.0 && narrow[0] == 200 && narrow[1] == 0);
    CHECK_EQUAL(wide, (1L << 40) - 1);
    CHECK(shmem_test(&wide, SHMEM_CMP_GT, 0));
}

static void calls_are_expressions(void)
{
    static long slots[2];
    long value = 9, index = 0;
    me % 2 ? shmem_long_p(&slots[0], 1, next) : shmem_long_put(&slots[0], &value, 1, next);
    me % 2 ? shmem_put(&slots[1], &value, 1, next) : shmem_p(&slots[1], 2, next);
    shmem_barrier_all();
    CHECK_EQUAL(slots[0], prev % 2 ? 1 : 9);
    CHECK_EQUAL(me % 2 ? shmem_long_g(&slots[0], next) : shmem_g(&slots[1], next), me % 2 ? 1 : 2);
    me % 2 ? shmem_get(&value, &slots[0], 1, next) : shmem_long_get(&value, &slots[1], 1, next);
    CHECK_EQUAL(value, me % 2 ? 1 : 2);
    CHECK_EQUAL(shmem_g(&slots[index++], me), slots[0]);
    CHECK_EQUAL(index, 1);
}

static void own_macro_under_a_standard_name(void)
{
    static int64_t slot;
    shmem_int64_p(&slot, me - 5, next);
    shmem_barrier_all();
    CHECK_EQUAL(slot, prev - 5);
}

int main(void)
{
    prepare(barrier_sync, COUNT(barrier_sync));
    prepare(bcast_sync, COUNT(bcast_sync));
    prepare(collect_sync, COUNT(collect_sync));
    prepare(reduce_sync, COUNT(reduce_sync));
    shmem_init();
    join_ring();
    broadcast_in_place(16);
    broadcast_in_place(100 * KIB);
    psync_of_another_collective();
    atomics_tests_and_loads_on_one_word();
    volatile_flags();
    bitwise_on_signed_types();
    values_of_another_type();
    calls_are_expressions();
    own_macro_under_a_standard_name();
    shmem_finalize();
    return 0;
}
