/* A lock has one holder, completes that holder's puts, and passes to waiters as they arrived. */
#include "suite.h"

#define ROUNDS (300 / npes) /* more turns in a row than a ticket can count */

static long static_lock;

static void holders_exclude_each_other(long *lock, int home)
{
    static long counter;
    counter = 0;
    shmem_barrier_all();
    for (int i = 0; i < ROUNDS; i++) {
        if (i % 3 || shmem_test_lock(lock) != 0)
            shmem_set_lock(lock);
        long seen = shmem_long_g(&counter, home);
        sleep_microseconds(1); /* gives an intruder its chance */
        shmem_long_p(&counter, seen + 1, home);
        shmem_clear_lock(lock);
    }
    shmem_barrier_all();
    CHECK_EQUAL(shmem_long_g(&counter, home), ROUNDS * npes);
    shmem_barrier_all();
}

static void test_lock_never_waits(long *lock, long *other)
{
    for (int holder = 0; holder < npes; holder++) {
        if (me == holder)
            CHECK_EQUAL(shmem_test_lock(lock), 0);
        shmem_barrier_all();
        if (me != holder)
            CHECK_EQUAL(shmem_test_lock(lock), 1);
        if (prev == holder) {
            CHECK_EQUAL(shmem_test_lock(other), 0);
            shmem_clear_lock(other);
        }
        shmem_barrier_all();
        if (me == holder)
            shmem_clear_lock(lock);
        shmem_barrier_all();
    }
}

/* PE 0 holds the lock and sends the others to it one by one. Returns whether all were served so. */
static bool served_in_order(long *lock, bool descending, long gap)
{
    static int called, leaving, served, overtaken;
    called = leaving = served = overtaken = 0;
    if (me == 0)
        shmem_set_lock(lock);
    shmem_barrier_all();
    if (me == 0) {
        for (int place = 1; place < npes; place++) {
            shmem_int_atomic_set(&called, place, descending ? npes - place : place);
            shmem_int_wait_until(&leaving, SHMEM_CMP_EQ, place);
            sleep_microseconds(gap);
        }
    } else {
        shmem_int_wait_until(&called, SHMEM_CMP_NE, 0);
        shmem_int_atomic_set(&leaving, called, 0);
        shmem_set_lock(lock);
        if (shmem_int_atomic_fetch_inc(&served, 0) != called - 1)
            shmem_int_atomic_inc(&overtaken, 0);
    }
    shmem_clear_lock(lock);
    shmem_barrier_all();
    bool in_order = shmem_int_atomic_fetch(&overtaken, 0) == 0;
    shmem_barrier_all();
    return in_order;
}

/* No call tells that a PE has joined the queue, so a busy machine is given longer gaps. */
static void waiters_are_served_in_order(long *lock)
{
    long gap = 3000;
    while (!served_in_order(lock, false, gap) || !served_in_order(lock, true, gap)) {
        gap *= 5;
        CHECK(gap < 2000000);
    }
}

int main(void)
{
    shmem_init();
    join_ring();
    long *heap_locks = allocate(3, sizeof *heap_locks);
    holders_exclude_each_other(&static_lock, 0);
    holders_exclude_each_other(&heap_locks[2], npes - 1);
    test_lock_never_waits(&heap_locks[0], &heap_locks[1]);
    waiters_are_served_in_order(&static_lock);
    shmem_free(heap_locks);
    shmem_finalize();
    return 0;
}
