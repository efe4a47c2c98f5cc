/* Fence, quiet and signals order transfers of any mix of sizes. Between nodes, those below 16 KiB
 * travel in batches and the rest by another route, so either kind could overtake the other. */
#include "suite.h"

#define LONGEST (160 * KIB)

enum order {
    FENCE,
    QUIET,
    PE_QUIET,
    ORDERS
};

static const size_t lengths[] = {8, 16 * KIB - 8, 16 * KIB, LONGEST};
static uint64_t first[LONGEST / 8], second[LONGEST / 8];
static uint64_t step, arrived;

static void order_by(enum order order)
{
    if (order == FENCE)
        shmem_fence();
    else if (order == QUIET)
        shmem_quiet();
    else
        shmem_pe_quiet(&next, 1);
}

static void put(void *dest, const void *source, size_t bytes, bool blocking)
{
    (blocking ? shmem_putmem : shmem_putmem_nbi)(dest, source, bytes, next);
}

/* Tells a PE that this step's data is there, and waits to be told the same. */
static void exchange_flags(int pe)
{
    shmem_uint64_atomic_set(&arrived, step, pe);
    shmem_uint64_wait_until(&arrived, SHMEM_CMP_EQ, step);
}

static void begin_step(void)
{
    shmem_barrier_all();
    step++;
}

static void later_put_wins(uint64_t *area, size_t early, size_t late, enum order order,
                           bool blocking)
{
    begin_step();
    fill(first, early, seed_of(2 * step, me));
    fill(second, late, seed_of(2 * step + 1, me));
    put(area, first, early, blocking);
    order_by(order);
    put(area, second, late, blocking);
    order_by(order);
    exchange_flags(next);
    CHECK(holds(area, late, seed_of(2 * step + 1, prev)));
    if (early > late)
        CHECK(holds(area + late / 8, early - late, seed_of(2 * step, prev) + late / 8));
}

static void atomics_keep_their_place(uint64_t *area, size_t bytes)
{
    begin_step();
    size_t last = bytes / 8 - 1;
    fill(first, bytes, seed_of(step, me));
    shmem_uint64_atomic_set(&area[last], 1, next);
    shmem_fence();
    put(area, first, bytes, false);
    shmem_fence();
    shmem_uint64_atomic_add(&area[last], 5, next);
    shmem_fence();
    CHECK_EQUAL(shmem_uint64_atomic_fetch_inc(&area[last], next), first[last] + 5);
    exchange_flags(next);
    CHECK_EQUAL(area[last], pattern_word(seed_of(step, prev), last) + 6);
}

/* Unlike a fence, a quiet makes the data visible to a PE that is neither origin nor target. */
static void third_party_sees_it(uint64_t *area, size_t bytes, enum order order)
{
    begin_step();
    fill(first, bytes, seed_of(step, me));
    put(area, first, bytes, false);
    order_by(order);
    exchange_flags(prev);
    int target = (next + 1) % npes;
    shmem_getmem_nbi(second, area, bytes, target);
    if (order == QUIET)
        shmem_quiet();
    else
        shmem_pe_quiet((const int[]){me, target}, target == me ? 1 : 2);
    CHECK(holds(second, bytes, seed_of(step, next)));
}

static void signal_follows(uint64_t *area, size_t fenced, size_t carried, bool blocking)
{
    begin_step();
    uint64_t *carried_area = area + LONGEST / 8;
    fill(first, fenced, seed_of(2 * step, me));
    fill(second, carried, seed_of(2 * step + 1, me));
    if (fenced) {
        put(area, first, fenced, blocking);
        shmem_fence();
    }
    if (blocking)
        shmem_putmem_signal(carried_area, second, carried, &arrived, step, SHMEM_SIGNAL_SET, next);
    else
        shmem_putmem_signal_nbi(carried_area, second, carried, &arrived, 1, SHMEM_SIGNAL_ADD, next);
    CHECK_EQUAL(shmem_signal_wait_until(&arrived, SHMEM_CMP_GE, step), step);
    CHECK(holds(carried_area, carried, seed_of(2 * step + 1, prev)));
    CHECK(holds(area, fenced, seed_of(2 * step, prev)));
}

int main(void)
{
    static uint64_t static_area[2 * LONGEST / 8];

    shmem_init();
    join_ring();
    shmem_pe_quiet(NULL, 0);
    uint64_t *heap_area = allocate(2, LONGEST);
    for (size_t i = 0; i < COUNT(lengths); i++) {
        for (size_t j = 0; j < COUNT(lengths); j++) {
            uint64_t *area = (i + j) % 3 ? heap_area : static_area;
            for (enum order order = FENCE; order < ORDERS; order++)
                later_put_wins(area, lengths[i], lengths[j], order, false);
            later_put_wins(area, lengths[i], lengths[j], FENCE, true);
            signal_follows(area, lengths[i], lengths[j], j % 2);
        }
        atomics_keep_their_place(heap_area, lengths[i]);
        third_party_sees_it(heap_area, lengths[i], QUIET);
        third_party_sees_it(static_area, lengths[i], PE_QUIET);
        for (int blocking = 0; blocking < 2; blocking++) {
            signal_follows(heap_area, 0, lengths[i], blocking);
            signal_follows(heap_area, lengths[i], 0, blocking);
        }
    }
    shmem_free(heap_area);
    shmem_finalize();
    return 0;
}
