/* The heap on systems with other page sizes than this one's. This program's madvise stands in for a
 * kernel that has such huge pages. */
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "heap/frames.h"
#include "tests/unit/unit.h"

#define COLLAPSE 25
#define BASE_PAGE (64 * ISO_KIB)
#define HUGE_PAGE (512 * ISO_MIB)

static struct iso_heap heap;
static struct kernel {
    size_t huge_page;
    size_t collapsed;
    size_t refusing; /* bytes that are to have no huge pages */
} kernel;

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int madvise(void *start, size_t bytes, int advice)
{
    kernel.refusing +=
        advice == MADV_NOHUGEPAGE && (uintptr_t)start - heap.window.start < heap.window.size ? bytes
                                                                                             : 0;
    if (advice == MADV_REMOVE) { /* an emulator would ignore it */
        int flags = MAP_SHARED | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
        return mmap(start, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) == start ? 0 : -1;
    }
    if (advice != COLLAPSE)
        return (int)syscall(SYS_madvise, start, bytes, advice);
    assert_int_equal((uintptr_t)start % kernel.huge_page, 0);
    assert_int_equal(bytes, kernel.huge_page);
    kernel.collapsed += bytes;
    return 0;
}

static iso_status own_vote(const struct iso_group *group, iso_status mine)
{
    (void)group;
    return mine;
}

static void tell_no_neighbour(const struct iso_group *group, void *data, size_t bytes)
{
    (void)group, (void)data, (void)bytes;
}

static void leave_in_place(void *start, size_t bytes)
{
    (void)start, (void)bytes;
}

static struct iso_heap_config config_for(const char *setting, size_t huge_page)
{
    assert_int_equal(setenv("ISOHEAP_HUGE_PAGES", setting, 1), 0);
    assert_int_equal(iso_settings_read(), ISO_OK);
    kernel = (struct kernel){huge_page};
    return (struct iso_heap_config){
        .arena_size = ISO_MIB,
        .page_size = BASE_PAGE,
        .huge_page_size = iso_heap_usable_huge_page(huge_page),
        .kind = ISO_SEGMENT_MEMFD,
        .opened = leave_in_place,
    };
}

static void open_heap(const char *setting, size_t huge_page, size_t capacity)
{
    static const struct iso_group alone = {0, 1, 0, 1, own_vote, NULL, tell_no_neighbour};
    struct iso_heap_config config = config_for(setting, huge_page);
    config.capacity = capacity;
    assert_int_equal(iso_heap_open(&alone, &config, &heap), ISO_OK);
}

static struct iso_chunk allocate(size_t size)
{
    struct iso_chunk block;
    assert_int_equal(iso_heap_allocate(&heap, size, ISO_GRANULE, false, &block), ISO_OK);
    return block;
}

TEST(auto_refuses_pages_that_are_larger_than_its_blocks)
{
    open_heap("auto", HUGE_PAGE, 2 * ISO_GIB);
    assert_int_equal(heap.stride, 2 * ISO_GIB + 4 * ISO_MIB);
    allocate(200 * ISO_MIB);
    allocate(ISO_GIB);
    assert_int_equal(kernel.collapsed, 0);
    assert_int_equal(kernel.refusing, 2 * ISO_GIB + 2 * ISO_MIB);
    iso_heap_close(&heap);
}

TEST(a_small_heap_is_not_padded_to_a_huge_page)
{
    open_heap("always", HUGE_PAGE, 16 * ISO_MIB);
    assert_int_equal(heap.stride, 20 * ISO_MIB);
    allocate(16 * ISO_MIB);
    assert_int_equal(kernel.collapsed, 0);
    assert_int_equal(kernel.refusing, 18 * ISO_MIB);
    iso_heap_close(&heap);
}

TEST(a_block_gets_the_huge_pages_that_it_spans)
{
    open_heap("always", HUGE_PAGE, 2 * ISO_GIB);
    assert_int_equal(heap.stride, 5 * HUGE_PAGE);
    allocate(100 * ISO_MIB);
    assert_int_equal(kernel.collapsed, 0);
    struct iso_chunk block = allocate(3 * HUGE_PAGE);
    assert_int_equal(kernel.collapsed, 2 * HUGE_PAGE);
    assert_int_equal(heap.huge_bytes, 2 * HUGE_PAGE);

    assert_int_equal(iso_heap_resize(&heap, &block, 2 * HUGE_PAGE), ISO_OK); /* splits the last */
    assert_int_equal(heap.huge_bytes, HUGE_PAGE);
    iso_heap_free(&heap, block);
    assert_int_equal(heap.huge_bytes, 0);
    iso_heap_close(&heap);
}

TEST(one_pinned_frame_keeps_its_huge_page_from_being_made)
{
    open_heap("auto", 32 * ISO_MIB, ISO_GIB);
    iso_frames_note_pinned(&heap, heap.base + 50 * ISO_MIB, 1);
    allocate(96 * ISO_MIB);
    assert_int_equal(kernel.collapsed, 64 * ISO_MIB);
    iso_heap_close(&heap);
}

TEST(the_capacity_within_a_limit_leaves_room_for_the_padding)
{
    static const size_t limits[][2] = {{100, 96}, {511, 506}, {600, 508}, {1100, 1020}}; /* MiB */
    for (size_t i = 0; i < ISO_COUNT(limits); i++) {
        struct iso_heap_config config = config_for("always", HUGE_PAGE);
        size_t capacity = iso_heap_capacity_within(&config, limits[i][0] * ISO_MIB);
        assert_int_equal(capacity, limits[i][1] * ISO_MIB);
        open_heap("always", HUGE_PAGE, capacity);
        assert_true(heap.stride <= limits[i][0] * ISO_MIB);
        iso_heap_close(&heap);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(auto_refuses_pages_that_are_larger_than_its_blocks),
        cmocka_unit_test(a_small_heap_is_not_padded_to_a_huge_page),
        cmocka_unit_test(a_block_gets_the_huge_pages_that_it_spans),
        cmocka_unit_test(one_pinned_frame_keeps_its_huge_page_from_being_made),
        cmocka_unit_test(the_capacity_within_a_limit_leaves_room_for_the_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
