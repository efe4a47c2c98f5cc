#include "heap/address_space.h"

#include <stdbool.h>
#include <sys/mman.h>

#include "base/arith.h"
#include "base/mappings.h"
#include "base/os.h"
#include "tests/unit/unit.h"

static void zero_if_inside(struct iso_mapping mapping, void *argument)
{
    uintptr_t *address = argument;
    if (mapping.start <= *address && *address < mapping.end)
        *address = 0;
}

/* Not mincore, which under an emulator refuses pages that cannot be read. */
static bool is_mapped(uintptr_t address)
{
    assert_true(address != 0 && iso_mappings_visit(zero_if_inside, &address));
    return address == 0;
}

static void add_size(struct iso_mapping mapping, void *bytes)
{
    *(uint64_t *)bytes += mapping.end - mapping.start;
}

/* Not VmSize, which under an emulator counts the emulator's own memory too. */
static uint64_t mapped_kib(void)
{
    uint64_t bytes = 0;
    assert_true(iso_mappings_visit(add_size, &bytes));
    return bytes / 1024;
}

static uintptr_t quiet_address(void)
{
    uintptr_t low;
    uintptr_t high;
    iso_space_unused_range(&low, &high);
    assert_true(low < high);
    return iso_round_down(low + (high - low) / 2, ISO_GIB);
}

TEST(a_mapping_anywhere_in_the_range_is_left_as_it_was)
{
    size_t page = iso_page_size();
    uintptr_t start = quiet_address();
    const size_t offsets[] = {0, ISO_GIB / 2, ISO_GIB - page};
    for (size_t i = 0; i < ISO_COUNT(offsets); i++) {
        int *other = mmap((void *)(start + offsets[i]), page, PROT_READ | PROT_WRITE,
                          MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
        assert_ptr_equal(other, start + offsets[i]);
        *other = 42;
        uint64_t before = mapped_kib();
        assert_int_equal(iso_space_reserve(start, ISO_GIB), ISO_TAKEN);
        assert_int_equal(mapped_kib(), before);
        assert_int_equal(*other, 42);
        assert_int_equal(munmap(other, page), 0);
    }
}

TEST(a_reservation_is_held_until_it_is_released)
{
    uintptr_t start = quiet_address();
    assert_int_equal(iso_space_reserve(start, ISO_GIB), ISO_OK);
    assert_int_equal(iso_space_reserve(start, ISO_GIB), ISO_TAKEN);
    assert_int_equal(iso_space_reset(start, ISO_GIB), ISO_OK);
    assert_true(is_mapped(start) && !is_mapped(start + ISO_GIB));
    assert_int_equal(iso_space_release(start, ISO_GIB), ISO_OK);
    assert_false(is_mapped(start));
}

TEST(the_kernels_choice_is_aligned_and_keeps_no_slack)
{
    uintptr_t start;
    uint64_t before = mapped_kib();
    assert_int_equal(
        iso_space_reserve_anywhere(12 * ISO_MIB, 6 * ISO_MIB, ISO_GIB, ISO_GIB, &start), ISO_OK);
    assert_int_equal((start + 6 * ISO_MIB) % ISO_GIB, 0);
    assert_int_equal(mapped_kib() - before, 12 * 1024);
    assert_true(is_mapped(start) && is_mapped(start + 12 * ISO_MIB - iso_page_size()));
    assert_int_equal(iso_space_release(start, 12 * ISO_MIB), ISO_OK);
}

TEST(a_range_past_the_end_of_the_address_space_counts_as_taken)
{
    uint64_t before = mapped_kib();
    assert_int_equal(iso_space_reserve((uintptr_t)1 << 60, ISO_GIB), ISO_TAKEN);
    assert_int_equal(mapped_kib(), before);
}

TEST(an_impossible_size_is_fatal_rather_than_taken)
{
    uintptr_t start = 0;
    assert_int_equal(iso_space_reserve(quiet_address(), (size_t)1 << 60), ISO_FAILED);
    assert_string_equal(iso_failure(),
                        "cannot reserve 1 EiB of address space: Cannot allocate memory");
    assert_int_equal(iso_space_reserve_anywhere((size_t)1 << 60, 0, ISO_GIB, 0, &start),
                     ISO_FAILED);
    assert_int_equal(start, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_mapping_anywhere_in_the_range_is_left_as_it_was),
        cmocka_unit_test(a_reservation_is_held_until_it_is_released),
        cmocka_unit_test(the_kernels_choice_is_aligned_and_keeps_no_slack),
        cmocka_unit_test(a_range_past_the_end_of_the_address_space_counts_as_taken),
        cmocka_unit_test(an_impossible_size_is_fatal_rather_than_taken),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
