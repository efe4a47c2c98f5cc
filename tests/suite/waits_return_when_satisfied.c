/* Waits and tests answer for the elements that are not masked, once another PE has satisfied them,
 * and starve none. */
#include "suite.h"

#define LENGTH 5
#define LATE 3

enum form {
    ONE,
    ALL,
    ANY,
    SOME,
    ALL_VECTOR,
    ANY_VECTOR,
    SOME_VECTOR,
    FORMS
};

static long flags[LENGTH];
static const long ones[LENGTH] = {1, 1, 1, 1, 1};

static bool names_only_the_late_one(size_t found, const size_t *indices)
{
    CHECK(found == 0 || (found == 1 && indices[0] == LATE));
    return found == 1;
}

static bool is_the_late_one(size_t index)
{
    return names_only_the_late_one(index != SIZE_MAX, &index);
}

static bool test(enum form form, const int *mask)
{
    size_t found[LENGTH];
    switch (form) {
    case ONE:
        return shmem_long_test(&flags[LATE], SHMEM_CMP_EQ, 1);
    case ALL:
        return shmem_long_test_all(flags, LENGTH, mask, SHMEM_CMP_GT, 0);
    case ANY:
        return is_the_late_one(shmem_long_test_any(flags, LENGTH, mask, SHMEM_CMP_NE, 0));
    case SOME:
        return names_only_the_late_one(
            shmem_long_test_some(flags, LENGTH, found, mask, SHMEM_CMP_GE, 1), found);
    case ALL_VECTOR:
        return shmem_long_test_all_vector(flags, LENGTH, mask, SHMEM_CMP_EQ, ones);
    case ANY_VECTOR:
        return is_the_late_one(shmem_long_test_any_vector(flags, LENGTH, mask, SHMEM_CMP_EQ, ones));
    default:
        return names_only_the_late_one(
            shmem_long_test_some_vector(flags, LENGTH, found, mask, SHMEM_CMP_EQ, ones), found);
    }
}

static void wait_for(enum form form, const int *mask)
{
    size_t found[LENGTH];
    switch (form) {
    case ONE:
        shmem_long_wait_until(&flags[LATE], SHMEM_CMP_EQ, 1);
        break;
    case ALL:
        shmem_long_wait_until_all(flags, LENGTH, mask, SHMEM_CMP_GT, 0);
        break;
    case ANY:
        CHECK_EQUAL(shmem_long_wait_until_any(flags, LENGTH, mask, SHMEM_CMP_NE, 0), LATE);
        break;
    case SOME:
        CHECK(names_only_the_late_one(
            shmem_long_wait_until_some(flags, LENGTH, found, mask, SHMEM_CMP_GE, 1), found));
        break;
    case ALL_VECTOR:
        shmem_long_wait_until_all_vector(flags, LENGTH, mask, SHMEM_CMP_EQ, ones);
        break;
    case ANY_VECTOR:
        CHECK_EQUAL(shmem_long_wait_until_any_vector(flags, LENGTH, mask, SHMEM_CMP_EQ, ones),
                    LATE);
        break;
    default:
        CHECK(names_only_the_late_one(
            shmem_long_wait_until_some_vector(flags, LENGTH, found, mask, SHMEM_CMP_EQ, ones),
            found));
    }
}

/* The masked elements are set so that looking at them would give the wrong answer. */
static void late_update(enum form form, bool polling)
{
    static const int mask[LENGTH] = {1, 0, -7, 0, 0};
    bool needs_all = form == ALL || form == ALL_VECTOR;
    for (int i = 0; i < LENGTH; i++)
        flags[i] = i != LATE && (mask[i] != 0) != needs_all;
    CHECK(!test(form, mask));
    shmem_barrier_all();

    if (me == 0) {
        sleep_microseconds(1000); /* lets the others block first */
        for (int pe = 0; pe < npes; pe++)
            (form % 2 ? shmem_long_p : shmem_long_atomic_set)(&flags[LATE], 1, pe);
    }
    if (polling) {
        while (!test(form, mask))
            sleep_microseconds(50);
    } else {
        wait_for(form, mask);
    }
    CHECK_EQUAL(__atomic_load_n(&flags[LATE], __ATOMIC_RELAXED), 1);
    shmem_barrier_all();
}

static void empty_set(long *set, size_t length, const int *mask, size_t *found, const long *values)
{
    const int cmp = SHMEM_CMP_LT; /* which no element satisfies */
    shmem_long_wait_until_all(set, length, mask, cmp, 0);
    shmem_long_wait_until_all_vector(set, length, mask, cmp, values);
    CHECK_EQUAL(shmem_long_wait_until_any(set, length, mask, cmp, 0), SIZE_MAX);
    CHECK_EQUAL(shmem_long_wait_until_any_vector(set, length, mask, cmp, values), SIZE_MAX);
    CHECK_EQUAL(shmem_long_wait_until_some(set, length, found, mask, cmp, 0), 0);
    CHECK_EQUAL(shmem_long_wait_until_some_vector(set, length, found, mask, cmp, values), 0);
    CHECK_EQUAL(shmem_long_test_all(set, length, mask, cmp, 0), 1);
    CHECK_EQUAL(shmem_long_test_all_vector(set, length, mask, cmp, values), 1);
    CHECK_EQUAL(shmem_long_test_any(set, length, mask, cmp, 0), SIZE_MAX);
    CHECK_EQUAL(shmem_long_test_any_vector(set, length, mask, cmp, values), SIZE_MAX);
    CHECK_EQUAL(shmem_long_test_some(set, length, found, mask, cmp, 0), 0);
    CHECK_EQUAL(shmem_long_test_some_vector(set, length, found, mask, cmp, values), 0);
}

static size_t pick_any(long *set, size_t length, int way)
{
    switch (way) {
    case 0:
        return shmem_long_test_any(set, length, NULL, SHMEM_CMP_EQ, 1);
    case 1:
        return shmem_long_wait_until_any(set, length, NULL, SHMEM_CMP_EQ, 1);
    case 2:
        return shmem_long_test_any_vector(set, length, NULL, SHMEM_CMP_EQ, ones);
    default:
        return shmem_long_wait_until_any_vector(set, length, NULL, SHMEM_CMP_EQ, ones);
    }
}

/* Calls alternate between two sets of four, which defeats a cursor that they would share. */
static void nothing_starves(int way)
{
    static long sets[2][4] = {{1, 1, 1, 1}, {1, 1, 0, 1}};
    unsigned reported[2] = {0, 0};
    for (int call = 0; call < 2000; call++) {
        size_t index = pick_any(sets[call % 2], 4, way);
        CHECK(index < 4);
        reported[call % 2] |= 1U << index;
    }
    CHECK_EQUAL(reported[0], 0xf);
    CHECK_EQUAL(reported[1], 0xb);
}

int main(void)
{
    shmem_init();
    join_ring();
    for (enum form form = ONE; form < FORMS; form++) {
        late_update(form, false);
        late_update(form, true);
    }
    size_t found[LENGTH];
    for (int i = 0; i < LENGTH; i++)
        flags[i] = 1;
    empty_set(NULL, 0, NULL, NULL, NULL);
    empty_set(flags, LENGTH, (const int[LENGTH]){1, 2, -1, 1, 256}, found, ones);
    for (int way = 0; way < 4; way++)
        nothing_starves(way);
    shmem_finalize();
    return 0;
}
