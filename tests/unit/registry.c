/* What is registered for RMA, in bytes and in number. The simulated link touches none of it. */
#include "transport/registry.h"

#include "tests/unit/fabric.h"
#include "tests/unit/unit.h"

#define HEAP ((char *)((uintptr_t)1 << 30))
#define HEAP_SIZE (1024 * ISO_MIB)
#define PRIVATE (HEAP + HEAP_SIZE)

static char *bases[1][ISO_REGION_COUNT] = {{[ISO_REGION_HEAP] = HEAP}};
static struct iso_node_memory memory = {1, 0, bases, {[ISO_REGION_HEAP] = HEAP_SIZE}};
static struct iso_counters counters;
static struct iso_registry registry;

static int start(void **unused)
{
    (void)unused;
    fabric_open(&(struct fabric_config){1, .has_rdma = true});
    counters = (struct iso_counters){0};
    registry = (struct iso_registry){fabric_link(0), &memory, &counters};
    return 0;
}

static int finish(void **unused)
{
    (void)unused;
    iso_registry_close(&registry);
    fabric_close();
    return 0;
}

static void walk(char *at, size_t total, size_t step)
{
    for (const char *end = at + total; at + step <= end;)
        for (size_t left = step; left > 0;) {
            struct iso_local_piece piece = iso_registry_hold(&registry, at, left, step);
            assert_true(piece.memory && piece.bytes > 0 && piece.bytes <= left);
            iso_registry_let_go(&registry, &piece);
            at += piece.bytes;
            left -= piece.bytes;
        }
}

TEST(a_walk_in_ragged_pieces_registers_each_byte_once)
{
    walk(PRIVATE + 8, 512 * ISO_MIB, ISO_MIB + 8);
    assert_in_range(fabric_counts(0).registered_bytes, 500 * ISO_MIB, 512 * ISO_MIB);
}

TEST(only_memory_that_stays_pinned_counts_against_the_limit)
{
    registry.link->limits.pinnable = 64 * ISO_MIB;
    registry.link->limits.unpins_at_once = true;
    walk(PRIVATE, 512 * ISO_MIB, ISO_MIB);
    assert_int_equal(registry.charged, 0);
    registry.link->limits.unpins_at_once = false;
    walk(PRIVATE, 32 * ISO_MIB, ISO_MIB);
    assert_null(iso_registry_hold(&registry, PRIVATE + 32 * ISO_MIB, ISO_MIB, ISO_MIB).memory);
}

TEST(the_heap_is_registered_once_however_often_it_is_walked)
{
    for (int round = 0; round < 3; round++)
        walk(HEAP + 8, 511 * ISO_MIB, ISO_MIB + 8);
    assert_int_equal(counters.of[ISO_COUNT_REGISTRATIONS], 256);
}

TEST(many_small_windows_give_way_to_large_ones)
{
    char packed[ISO_LINK_KEY_SIZE];
    for (char *at = HEAP; at < HEAP + HEAP_SIZE; at += ISO_SMALL_WINDOW) {
        char *range[2];
        assert_true(iso_registry_pack_key(&registry, at, ISO_SMALL_WINDOW, packed));
        memcpy((void *)range, packed, sizeof range);
        assert_true(range[0] <= at && at + ISO_SMALL_WINDOW <= range[1]);
    }
    assert_in_range(counters.of[ISO_COUNT_REGISTRATIONS], 512, 1024 + 512);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(a_walk_in_ragged_pieces_registers_each_byte_once, start,
                                        finish),
        cmocka_unit_test_setup_teardown(only_memory_that_stays_pinned_counts_against_the_limit,
                                        start, finish),
        cmocka_unit_test_setup_teardown(the_heap_is_registered_once_however_often_it_is_walked,
                                        start, finish),
        cmocka_unit_test_setup_teardown(many_small_windows_give_way_to_large_ones, start, finish),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
