/* GPU blocks against a stand-in driver: blocks CASE. */
#include <pthread.h>
#include <shmemx.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>
#include <unistd.h>

#include "check.h"
#include "stand_in/stand_in.h"

#define MIB ((size_t)1 << 20)
#define RETURNED (40 * MIB) /* so large that its pages go back to the system once it is freed */
#define THREADS 4

static int me, n, next, previous, last;
static size_t page;

static long *allocate(size_t bytes)
{
    long *block = shmem_malloc_with_hints(bytes, SHMEMX_MALLOC_GPU);
    CHECK(block);
    return block;
}

/* What a kernel finds at the device's address for a word. */
static long *in_kernel(const long *word, int pe)
{
    const void *on_device = shmemx_device_ptr(word, pe);
    CHECK(on_device && on_device != shmem_ptr(word, pe));
    return stand_in_reach(on_device, sizeof *word);
}

/* Returns how many PEs are on this node. */
static int reach_node(const long *word)
{
    int reached = 0;
    for (int pe = 0; pe < n; pe++) {
        if (shmem_ptr(word, pe))
            CHECK(in_kernel(word, pe) == shmem_ptr(word, pe));
        else
            CHECK(!shmemx_device_ptr(word, pe));
        reached += shmem_ptr(word, pe) != NULL;
    }
    return reached;
}

static size_t heap_in_use(void)
{
    shmemx_heap_info_t info;
    shmemx_heap_info(&info);
    return info.in_use;
}

static void check_nothing_is_left(void)
{
    CHECK_EQUAL(stand_in.registrations, 0);
    CHECK_EQUAL(stand_in.references, 0);
    CHECK_EQUAL(heap_in_use(), 0);
}

static bool is_resident(void *address)
{
    unsigned char resident;
    CHECK(mincore((char *)address - (uintptr_t)address % page, 1, &resident) == 0);
    return resident & 1;
}

static void await_return(void *block)
{
    for (int i = 0; is_resident((char *)block + RETURNED / 2); i++) {
        CHECK(i < 20000);
        nanosleep(&(struct timespec){0, 1000000}, NULL);
    }
}

static void pointers(void)
{
    static long global;
    long on_stack = 0;
    long *before = shmem_malloc(8);
    long *block = allocate(3 * page + 8);
    long *after = shmem_malloc(2 * page);
    long *tiny = allocate(1);
    CHECK((uintptr_t)block % page == 0 && (uintptr_t)tiny % page == 0);
    CHECK_EQUAL(stand_in.registrations, 2);
    CHECK_EQUAL(stand_in.registered_bytes, 5 * page);

    const long *others[] = {before, block - 1, after, &global, &on_stack, NULL};
    for (size_t i = 0; i < sizeof others / sizeof others[0]; i++)
        CHECK(!shmemx_device_ptr(others[i], me) && !shmemx_device_ptr(others[i], next));
    CHECK_EQUAL(stand_in.registrations, 2);

    int on_node = reach_node(block + 3 * page / sizeof *block);
    long calls = stand_in.calls;
    reach_node(block);
    CHECK(stand_in.calls - calls <=
          2L * on_node); /* it asks only whether each is still registered */
    CHECK_EQUAL(stand_in.registrations, 1 + on_node);

    shmem_free(block);
    CHECK_EQUAL(stand_in.registrations, 1);
    CHECK(!shmemx_device_ptr(block, me));
    shmem_free(tiny);
    shmem_free(before);
    shmem_free(after);
    check_nothing_is_left();
}

/* Large enough for UCX to register the same pages. */
static void transfers(void)
{
    size_t words = 2 * MIB / sizeof(long);
    long *block = allocate(2 * words * sizeof *block);
    long *seen = stand_in_reach(shmemx_device_ptr(block, me), 2 * words * sizeof *block);
    reach_node(block);
    for (size_t i = 0; i < words; i++)
        seen[i] = (long)i * n + me;
    shmem_long_put(block + words, block, words, next);
    shmem_barrier_all();
    for (size_t i = 0; i < words; i++)
        CHECK_EQUAL(seen[words + i], (long)i * n + previous);
    shmem_barrier_all();
    shmem_long_get(block + words, block, words, next);
    for (size_t i = 0; i < words; i++)
        CHECK_EQUAL(seen[words + i], (long)i * n + next);
    shmem_free(block);
    check_nothing_is_left();
}

static void reallocation(void)
{
    const size_t sizes[] = {200, 5 * page, 3 * MIB, page, 8};
    long *block = allocate(100);
    *block = 100 + me;
    for (size_t i = 0; i < sizeof sizes / sizeof sizes[0]; i++) {
        reach_node(block);
        long *old = block;
        block = shmem_realloc(block, sizes[i]);
        CHECK(block && (i > 0 || block == old));
        CHECK_EQUAL(*in_kernel(block, me), 100 + me);
        int on_node = reach_node(block + sizes[i] / sizeof *block - 1);
        CHECK_EQUAL(stand_in.registrations, on_node);
        CHECK(heap_in_use() <= sizes[i] + 2 * page);
    }
    CHECK(!shmem_realloc(block, 0));
    check_nothing_is_left();
}

/* Each is freed or moved among the others, while neighbours have some of them registered. */
static void churn(void)
{
    long *blocks[8] = {0};
    bool for_gpu[8] = {0};
    unsigned seed = 1;
    for (int step = 0; step < 60; step++) {
        int i = rand_r(&seed) % 8;
        size_t bytes = 8 + (size_t)rand_r(&seed) % (5 * page);
        if (!blocks[i]) {
            for_gpu[i] = rand_r(&seed) % 3;
            blocks[i] = for_gpu[i] ? allocate(bytes) : shmem_malloc(bytes);
            *blocks[i] = i * n + me;
        } else {
            blocks[i] = shmem_realloc(blocks[i], rand_r(&seed) % 2 ? bytes : 0);
        }
        for (i = 0; i < 8; i++) {
            if (blocks[i] && for_gpu[i])
                CHECK_EQUAL(*in_kernel(blocks[i], me), i * n + me);
            else
                CHECK(!shmemx_device_ptr(blocks[i], me));
            if (blocks[i] && for_gpu[i] && (step + me) % 5 == 0)
                reach_node(blocks[i]);
        }
    }
    for (int i = 0; i < 8; i++)
        shmem_free(blocks[i]);
    check_nothing_is_left();
}

static void *reach_without_context(void *block)
{
    long state = stand_in_thread_state();
    reach_node(block);
    CHECK_EQUAL(stand_in_thread_state(), state);
    return NULL;
}

static void devices(void)
{
    long state = stand_in_thread_state();
    long *first = allocate(8);
    CHECK_EQUAL(stand_in_thread_state(), state);
    stand_in_set_device(1);
    state = stand_in_thread_state();
    long *second = allocate(8);

    pthread_t threads[THREADS];
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, reach_without_context, second) == 0);
    shmem_free(allocate(8));
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    for (int pe = 0; pe < n; pe++) {
        if (shmem_ptr(first, pe)) {
            CHECK_EQUAL(stand_in_device_of(shmemx_device_ptr(first, pe)), 0);
            CHECK_EQUAL(stand_in_device_of(shmemx_device_ptr(second, pe)), 1);
        }
    }
    shmem_free(first);
    shmem_free(second);
    CHECK_EQUAL(stand_in_thread_state(), state);
    check_nothing_is_left();
}

static void reset(void)
{
    long *block = allocate(8);
    reach_node(block);
    stand_in_reset();
    CHECK(!shmemx_device_ptr(block, me));
    shmem_free(block);

    block = allocate(8); /* while the dead context is still current */
    CHECK_EQUAL(stand_in_device_of(shmemx_device_ptr(block, me)), 1);
    stand_in_reset();
    for (int pe = 0; pe < shmem_n_pes(); pe++) /* whose copies were not registered yet */
        CHECK(pe == me || !shmem_ptr(block, pe) || shmemx_device_ptr(block, pe));
    shmem_free(block);
    check_nothing_is_left();
}

static size_t huge_bytes(void)
{
    shmemx_heap_info_t info;
    shmemx_heap_info(&info);
    return info.huge_bytes;
}

/* A block this large would otherwise get them in the background, which moves its pages. */
static void huge_pages_come_first(void)
{
    CHECK(shmem_malloc(4 * MIB));
    size_t before = huge_bytes(); /* 0 if the kernel has none */
    CHECK(allocate(260 * MIB));
    CHECK(before == 0 || huge_bytes() - before >= 258 * MIB);
}

static void finalize(void)
{
    long *block = allocate(MIB);
    reach_node(block);
    shmem_finalize();
    CHECK(stand_in.registrations == 0 && stand_in.references == 0);
    shmem_init();
    CHECK(!shmemx_device_ptr(block, me));
    reach_node(allocate(8)); /* left for the last finalize */
}

static void valid_uses(void)
{
    pointers();
    transfers();
    reallocation();
    churn();
    devices();
    reset();
}

static int has_left;

/* PE 0 gets a tenth of a second in which to go on too early. */
static void linger(void)
{
    const volatile int *flag = shmem_ptr(&has_left, 0);
    for (int i = 0; i < 100; i++) {
        CHECK(!*flag);
        nanosleep(&(struct timespec){0, 1000000}, NULL);
    }
}

static void pages_go_back_last(void)
{
    for (size_t size = 0; size <= 8; size += 8) {
        long *block = allocate(RETURNED);
        reach_node(block);
        stand_in.before_unregister = me == last ? linger : NULL;
        long *moved = shmem_realloc(block, size);
        has_left = 1;
        stand_in.before_unregister = NULL;
        await_return(block);
        shmem_barrier_all();
        has_left = 0;
        shmem_free(moved);
    }
    check_nothing_is_left();
}

static void fail_call(long nth)
{
    stand_in.failing_call = me == last ? stand_in.calls + nth : 0;
}

/* Every call that an allocation makes fails in its turn, on one PE. */
static void failures(void)
{
    stand_in_set_device(1);
    long state = stand_in_thread_state();
    long *first = allocate(8);
    shmem_free(first);
    long start = stand_in.calls;
    long *block = allocate(8);
    long calls = stand_in.calls - start;
    CHECK(calls >= 3);
    shmem_free(block);

    for (long nth = 1; nth <= calls; nth++) {
        fail_call(nth);
        CHECK(!shmem_malloc_with_hints(8, SHMEMX_MALLOC_GPU));
        check_nothing_is_left();
    }
    block = allocate(3 * page);
    CHECK(block == first);
    *block = 7;
    int on_node = reach_node(block);
    const void *on_device = shmemx_device_ptr(block, me);
    size_t in_use = heap_in_use();
    for (long nth = 1; nth <= calls; nth++) {
        fail_call(nth);
        CHECK(!shmem_realloc(block, MIB));
        fail_call(nth);
        CHECK(shmem_realloc(block, 8) == block);
        CHECK(stand_in.registrations == on_node && heap_in_use() == in_use);
        CHECK_EQUAL(*(long *)stand_in_reach(on_device, 8), 7);
    }
    CHECK(!shmem_malloc_with_hints(SIZE_MAX, SHMEMX_MALLOC_GPU) && !shmem_realloc(block, SIZE_MAX));
    shmem_free(block);
    CHECK_EQUAL(stand_in_thread_state(), state);
    check_nothing_is_left();
}

static void neighbour_refused(void)
{
    long *block = allocate(page / 2);
    stand_in.pin_limit = me == last ? page : SIZE_MAX;
    for (int i = 0; i < 2; i++)
        CHECK_EQUAL(shmemx_device_ptr(block, next) == NULL, me == last);
    stand_in.pin_limit = SIZE_MAX;
    reach_node(block);
    shmem_free(block);
    check_nothing_is_left();
}

/* One PE's GPU keeps PE 0's copy, which it unregisters first. */
static void unregister_refused(void)
{
    long *block = allocate(RETURNED);
    char *freed_later = shmem_malloc(RETURNED);
    freed_later[RETURNED / 2] = 1;
    reach_node(block);
    stand_in.allows_leaks = true;
    fail_call(2);
    shmem_free(block);
    CHECK_EQUAL(stand_in.registrations, me == last);
    shmem_free(freed_later);
    await_return(freed_later);
    CHECK(is_resident((char *)block + RETURNED / 2));
}

static void on_disk(void)
{
    CHECK(!shmem_malloc_with_hints(8, SHMEMX_MALLOC_GPU));
    check_nothing_is_left();
}

static void sizes_differ(void)
{
    long *block = allocate((size_t)(me + 1) * page);
    reach_node(block + (size_t)n * page / sizeof *block - 1);
    shmem_free(block);
    check_nothing_is_left();
}

static void hints_differ(void)
{
    stand_in.allows_leaks = true;
    shmem_malloc_with_hints(8, me == last ? SHMEMX_MALLOC_GPU : 0);
}

static long *left_for_exit;

static void end_late(void)
{
    shmem_free(left_for_exit);
    long *block = allocate(8);
    CHECK(!shmemx_device_ptr(block, me));
    shmem_finalize();
}

/* The handler runs after the driver's own. */
static void after_the_driver(void)
{
    CHECK(atexit(end_late) == 0);
    stand_in.allows_leaks = true;
    left_for_exit = allocate(8);
    reach_node(left_for_exit);
    exit(0);
}

static long target[16];

static void put_from_gpu(void)
{
    shmem_long_put(target, (long *)stand_in_malloc(4096) + 3, 2, next);
}

static void get_to_gpu(void)
{
    shmem_long_iget(stand_in_malloc(4096), target, 1, 2, 4, next);
}

static void put_to_gpu(void)
{
    shmem_long_p(stand_in_malloc(4096), 1, next);
}

static void bad_pe(void)
{
    shmemx_device_ptr(target, n);
}

#define CASE(name)                                                                                 \
    {                                                                                              \
        name, #name                                                                                \
    }

static const struct {
    void (*run)(void);
    const char *name;
} cases[] = {
    CASE(valid_uses),   CASE(finalize),          CASE(pages_go_back_last),
    CASE(failures),     CASE(neighbour_refused), CASE(unregister_refused),
    CASE(on_disk),      CASE(sizes_differ),      CASE(hints_differ),
    CASE(put_from_gpu), CASE(get_to_gpu),        CASE(put_to_gpu),
    CASE(bad_pe),       CASE(after_the_driver),  CASE(huge_pages_come_first),
};

int main(int argc, char **argv)
{
    size_t i = 0;
    while (argc == 2 && i < sizeof cases / sizeof cases[0] && strcmp(argv[1], cases[i].name) != 0)
        i++;
    CHECK(argc == 2 && i < sizeof cases / sizeof cases[0]);
    shmem_init();
    me = shmem_my_pe();
    n = shmem_n_pes();
    next = (me + 1) % n;
    previous = (me + n - 1) % n;
    last = n - 1;
    page = (size_t)sysconf(_SC_PAGESIZE);
    cases[i].run();
    shmem_finalize();
}
