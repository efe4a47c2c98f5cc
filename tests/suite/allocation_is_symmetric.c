/* Every form of allocation gives the same usable, aligned block on all PEs, or NULL on all. */
#include "suite.h"

#include <stddef.h>

static uintptr_t published;

/* The block has one address everywhere, and the neighbour can write all of it. */
static void check_block(void *block, size_t bytes, size_t alignment)
{
    CHECK(block != NULL);
    CHECK_EQUAL((uintptr_t)block % alignment, 0);
    void *data = malloc(bytes);
    CHECK(data != NULL);
    fill(data, bytes, seed_of(bytes, me));
    shmem_putmem(block, data, bytes, next);
    shmem_putmem(&published, &block, sizeof block, next);
    shmem_barrier_all();
    CHECK_EQUAL(published, (uintptr_t)block);
    CHECK(holds(block, bytes, seed_of(bytes, prev)));
    shmem_barrier_all();
    free(data);
}

static void every_form(size_t bytes)
{
    void *blocks[] = {
        shmem_malloc(bytes),
        shmem_calloc(bytes, 1),
        shmem_realloc(NULL, bytes),
        shmem_malloc_with_hints(bytes, 0),
        shmem_malloc_with_hints(bytes, SHMEM_MALLOC_ATOMICS_REMOTE | SHMEM_MALLOC_SIGNAL_REMOTE),
        shmalloc(bytes),
        shrealloc(NULL, bytes),
    };
    for (size_t i = 0; i < COUNT(blocks); i++) {
        check_block(blocks[i], bytes, _Alignof(max_align_t));
        for (size_t j = 0; j < i; j++)
            CHECK((uintptr_t)blocks[i] + bytes <= (uintptr_t)blocks[j] ||
                  (uintptr_t)blocks[j] + bytes <= (uintptr_t)blocks[i]);
    }
    for (size_t i = 0; i < COUNT(blocks); i++)
        (i % 2 ? shfree : shmem_free)(blocks[i]);
}

static void alignment(void)
{
    void *spacer = allocate(1, 1);
    for (size_t boundary = sizeof(void *); boundary <= 4 * MIB; boundary *= 8) {
        void *block = shmem_align(boundary, 100);
        void *old_style = shmemalign(2 * boundary, 3);
        check_block(block, 100, boundary);
        check_block(old_style, 3, 2 * boundary);
        shmem_free(block);
        shmem_free(old_style);
    }
    shmem_free(spacer);
}

static void realloc_keeps_contents(void)
{
    static const size_t sizes[] = {24, 25, 5000, 300 * KIB, 4000, 2 * MIB, 7};
    void *walls[COUNT(sizes)];
    size_t bytes = 10;
    void *block = allocate(bytes, 1);
    for (size_t i = 0; i < COUNT(sizes); i++) {
        /* Every other round, a block behind ours prevents growth in place. */
        walls[i] = i % 2 ? allocate(bytes, 1) : NULL;
        fill(block, bytes, seed_of(i, me));
        block = shmem_realloc(block, sizes[i]);
        CHECK(block != NULL);
        CHECK(holds(block, bytes < sizes[i] ? bytes : sizes[i], seed_of(i, me)));
        bytes = sizes[i];
        shmem_barrier_all();
        check_block(block, bytes, _Alignof(max_align_t));
    }
    CHECK(shmem_realloc(block, 0) == NULL);
    for (size_t i = 0; i < COUNT(sizes); i++)
        shmem_free(walls[i]);
}

static void realloc_carries_a_put_in_flight(void)
{
    long *block = allocate(1, sizeof *block);
    void *wall = allocate(1, 1);
    shmem_long_p(block, 100 + me, next);
    block = shmem_realloc(block, 64 * KIB);
    CHECK(block != NULL);
    CHECK_EQUAL(*block, 100 + prev);
    shmem_free(wall);
    shmem_free(block);
}

static void calloc_zeroes_before_any_put(size_t count)
{
    for (int round = 1; round <= 4; round++) {
        long *block = allocate(count, sizeof *block);
        shmem_long_p(&block[count - 1], round, next);
        CHECK(all_bytes_are(block, (count - 1) * sizeof *block, 0));
        shmem_barrier_all();
        CHECK_EQUAL(block[count - 1], round);
        memset(block, BLANK, count * sizeof *block); /* the next round reuses these bytes */
        shmem_free(block);
    }
}

/* These calls have no barrier, so one PE may make them alone. */
static void empty_requests(void)
{
    CHECK(shmem_malloc(0) == NULL);
    CHECK(shmem_calloc(0, 8) == NULL);
    CHECK(shmem_calloc(8, 0) == NULL);
    CHECK(shmem_align(64, 0) == NULL);
    CHECK(shmem_malloc_with_hints(0, SHMEM_MALLOC_ATOMICS_REMOTE) == NULL);
    CHECK(shmem_realloc(NULL, 0) == NULL);
    shmem_free(NULL);
}

int main(void)
{
    shmem_init();
    join_ring();
    if (me == 0)
        empty_requests();
    every_form(1);
    every_form(70001);
    alignment();
    realloc_keeps_contents();
    realloc_carries_a_put_in_flight();
    calloc_zeroes_before_any_put(3);
    calloc_zeroes_before_any_put(MIB / sizeof(long) + 1);
    shmem_finalize();
    return 0;
}
