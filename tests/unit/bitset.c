#include "heap/bitset.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"

enum {
    MEMBERS = 24
};

/* A slot that is empty holds ISO_BITSET_NONE. */
static void compare_at(const struct iso_bitset *set, const size_t *members, size_t index)
{
    size_t after = ISO_BITSET_NONE;
    size_t before = ISO_BITSET_NONE;
    bool has = false;
    for (int i = 0; i < MEMBERS; i++) {
        has |= members[i] == index;
        if (members[i] > index && members[i] < after)
            after = members[i];
        if (members[i] < index && (before == ISO_BITSET_NONE || members[i] > before))
            before = members[i];
    }
    assert_int_equal(iso_bitset_has(set, index), has);
    assert_int_equal(iso_bitset_after(set, index), after);
    assert_int_equal(iso_bitset_before(set, index), before);
    assert_int_equal(iso_bitset_from(set, index), has ? index : after);
}

/* Mostly near the edges of words, at any level. */
static size_t random_index(uint64_t *random, size_t last)
{
    size_t unit = (size_t)1 << 6 * random_below(random, 6);
    size_t edge = random_below(random, last + 1) / unit * unit;
    return (edge + last + random_below(random, 3)) % (last + 1);
}

TEST(neighbours_match_a_list_at_every_depth)
{
    static const size_t lasts[] = {0, 1, 63, 64, 4095, 4096, 262143, 262144, (size_t)1 << 32};
    for (size_t n = 0; n < ISO_COUNT(lasts); n++) {
        struct iso_bitset set;
        size_t members[MEMBERS];
        uint64_t random = n + 1;
        memset(members, 0xff, sizeof members);
        assert_int_equal(iso_bitset_create(lasts[n], &set), ISO_OK);
        for (int step = 0; step < 3000; step++) {
            size_t *slot = &members[random_below(&random, MEMBERS)];
            size_t index = *slot != ISO_BITSET_NONE ? *slot : random_index(&random, lasts[n]);
            if (*slot != ISO_BITSET_NONE) {
                iso_bitset_remove(&set, index);
                *slot = ISO_BITSET_NONE;
            } else if (!iso_bitset_has(&set, index)) {
                iso_bitset_add(&set, index);
                *slot = index;
            }
            compare_at(&set, members, index);
            compare_at(&set, members, random_index(&random, lasts[n]));
            compare_at(&set, members, 0);
            compare_at(&set, members, lasts[n]);
        }
        iso_bitset_destroy(&set);
    }
}

TEST(a_set_too_large_to_map_is_a_failure)
{
    struct iso_bitset set = {0};
    assert_int_equal(iso_bitset_create(SIZE_MAX, &set), ISO_FAILED);
    assert_contains(iso_failure(), "allocator's records");
    assert_int_equal(set.mapped, 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(neighbours_match_a_list_at_every_depth),
        cmocka_unit_test(a_set_too_large_to_map_is_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
