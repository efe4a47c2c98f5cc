/* Checks the behaviour of blocks that each argument names. All leave the heap empty. */
#include "probe.h"

static void *filled(size_t bytes, int byte)
{
    void *block = shmem_malloc(bytes);
    CHECK(block != NULL);
    return block ? memset(block, byte, bytes) : NULL;
}

static void four_gib(void)
{
    char *block = shmem_malloc(4 * GIB);
    check_ends(block, 4 * GIB);
    for (size_t at = 0; at < 4 * GIB; at += 64 * MIB)
        shmem_size_p((size_t *)(block + at), at + (size_t)next_pe(), next_pe());
    shmem_barrier_all();
    for (size_t at = 0; at < 4 * GIB; at += 64 * MIB)
        CHECK_EQUAL(*(size_t *)(block + at), at + (size_t)shmem_my_pe());
    shmem_free(block);
}

static void fill_192_mib(void)
{
    void *block = filled(192 * MIB, 1 + shmem_my_pe());
    shmem_barrier_all();
    CHECK(is_filled(block, 1 + shmem_my_pe(), 192 * MIB));
    shmem_free(block);
}

static void exhaust(void)
{
    size_t capacity = heap_info().capacity;
    CHECK(shmem_malloc(capacity + 1) == NULL);
    CHECK(shmem_malloc(SIZE_MAX) == NULL);
    CHECK(shmem_calloc(SIZE_MAX / 2 + 2, 2) == NULL);
    CHECK(shmem_align(4096, SIZE_MAX - 64) == NULL);
    void *kept = filled(4096, 7);
    CHECK(shmem_malloc_with_hints(capacity, 0) == NULL);
    CHECK(shmem_realloc(kept, capacity + 1) == NULL);
    CHECK(is_filled(kept, 7, 4096));
    shmem_free(kept);
    void *whole = shmem_malloc(capacity);
    check_ends(whole, capacity);
    shmem_free(whole);
}

/* Where the capacity is ample, but the file system holds 64 MiB. */
static void fill_the_disk(void)
{
    void *blocks[32];
    int count = 0;
    CHECK(shmem_malloc(192 * MIB) == NULL);
    while (count < 32 && (blocks[count] = shmem_malloc(4 * MIB)))
        memset(blocks[count++], 1, 4 * MIB);
    CHECK(count >= 4 && count <= 16);
    if (count == 0)
        return;
    CHECK(shmem_realloc(blocks[0], 64 * MIB) == NULL);
    CHECK(shmem_realloc(blocks[count - 1], 64 * MIB) == NULL);
    while (count-- > 0) {
        CHECK(is_filled(blocks[count], 1, 4 * MIB));
        shmem_free(blocks[count]);
    }
    shmem_free(filled(16 * MIB, 2));
}

static void give_back(void)
{
    char *before = filled(100, 1);
    char *large = filled(48 * MIB, 2);
    char *after = filled(100, 3);
    CHECK(resident(large, 48 * MIB) >= 48 * MIB);
    shmem_free(large);
    EVENTUALLY(resident(large, 48 * MIB) <= 4 * MIB);
    CHECK(is_filled(before, 1, 100) && is_filled(after, 3, 100));

    CHECK(filled(48 * MIB, 4) == large);
    CHECK(shmem_realloc(large, MIB) == large);
    EVENTUALLY(resident(large, 48 * MIB) <= 4 * MIB);
    CHECK(is_filled(large, 4, MIB));
    shmem_free(large);
    shmem_free(before);
    shmem_free(after);
}

static void calloc_is_lazy(void)
{
    for (size_t bytes = 128 * MIB; bytes >= 16 * MIB; bytes /= 8) {
        void *block = shmem_calloc(bytes / 8, 8);
        CHECK(block && resident(block, bytes) == 0);
        shmem_free(block);
    }
}

/* Both where the old pages were kept and where they went back to the system. */
static void calloc_clears(void)
{
    const size_t sizes[] = {100, 3 * MIB, 40 * MIB};
    void *odd = shmem_malloc(1);
    for (int i = 0; i < 3; i++) {
        shmem_free(filled(sizes[i], 0xff));
        void *block = shmem_calloc(sizes[i], 1);
        CHECK(block && is_filled(block, 0, sizes[i]));
        shmem_free(block);
    }
    shmem_free(odd);
}

static void calloc_keeps_puts(void)
{
    for (int round = 1; round <= 50; round++) {
        char *block = shmem_calloc(MIB, 1);
        shmem_char_p(block + MIB - 1, (char)round, next_pe());
        shmem_barrier_all();
        CHECK_EQUAL(block[MIB - 1], round);
        shmem_free(block);
    }
}

static void realloc_in_place(void)
{
    void *block = filled(1000, 5);
    void *gap = shmem_malloc(MIB);
    void *wall = shmem_malloc(1);
    shmem_free(gap);
    CHECK(shmem_realloc(block, MIB + 1024) == block);
    void *moved = shmem_realloc(block, MIB + 1025);
    CHECK(moved && moved != block && is_filled(moved, 5, 1000));
    CHECK(shmem_realloc(moved, 100 * MIB) == moved && is_filled(moved, 5, 1000));
    check_ends(moved, 100 * MIB);
    shmem_free(moved);
    shmem_free(wall);
}

static void align(void)
{
    void *first = shmem_malloc(1);
    for (size_t alignment = 8; alignment <= GIB; alignment *= 2) {
        void *block = shmem_align(alignment, 64);
        CHECK_EQUAL((uintptr_t)block % alignment, 0);
        check_ends(block, 64);
        shmem_free(block);
    }
    CHECK(shmem_align(2 * GIB, 64) == NULL);
    shmem_free(first);
}

static void info(void)
{
    size_t capacity = heap_info().capacity;
    CHECK(heap_info().largest_free == capacity && heap_info().high_water == 0);
    CHECK_EQUAL(heap_info().page_size, getpagesize());
    void *low = shmem_malloc(1000);
    void *high = shmem_malloc(1);
    CHECK_EQUAL(heap_info().in_use, 1024 + 64);
    shmem_free(low);
    CHECK(shmem_malloc(capacity) == NULL);
    shmemx_heap_info_t now = heap_info();
    CHECK(now.in_use == 64 && now.high_water == 1024 + 64);
    CHECK_EQUAL(now.largest_free, capacity - 1024 - 64);
    CHECK(shmem_realloc(high, now.largest_free + 64) == high);
    CHECK_EQUAL(heap_info().largest_free, 1024);
    CHECK_EQUAL(heap_info().high_water, capacity - 1024);
    shmem_free(high);
}

/* One PE cannot have what the others can, which must leave no trace on those. */
static void one_pe_fails(void)
{
    CHECK(shmem_calloc(48 * MIB, 1) == NULL);
    CHECK_EQUAL(heap_info().in_use, 0);
    CHECK_EQUAL(heap_info().high_water, 0);
    void *block = shmem_malloc(MIB);
    CHECK(shmem_realloc(block, 48 * MIB) == NULL);
    CHECK_EQUAL(heap_info().high_water, MIB);
    check_ends(block, MIB);
    shmem_free(block);
}

#define NAMED(function)                                                                            \
    {                                                                                              \
#function, function                                                                        \
    }

static const struct {
    const char *name;
    void (*run)(void);
} behaviours[] = {
    NAMED(four_gib),         NAMED(fill_192_mib),   NAMED(exhaust),       NAMED(fill_the_disk),
    NAMED(give_back),        NAMED(calloc_is_lazy), NAMED(calloc_clears), NAMED(calloc_keeps_puts),
    NAMED(realloc_in_place), NAMED(align),          NAMED(info),          NAMED(one_pe_fails),
};

int main(int argc, char **argv)
{
    int done = 0;
    shmem_init();
    for (int word = 1; word < argc; word++) {
        for (size_t i = 0; i < sizeof behaviours / sizeof *behaviours; i++) {
            if (strcmp(argv[word], behaviours[i].name) != 0)
                continue;
            behaviours[i].run();
            CHECK_EQUAL(heap_info().in_use, 0);
            done++;
        }
    }
    CHECK(done > 0 && done == argc - 1);
    report(NULL);
    shmem_finalize();
    return 0;
}
