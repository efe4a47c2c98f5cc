#include "base/backoff.h"

#include <sched.h>
#include <time.h>

#include "base/os.h"
#include "tests/unit/unit.h"

TEST(sleepers_wake_a_cpu_no_more_often_for_being_many)
{
    for (unsigned pes = 1; pes <= 500; pes++) {
        iso_backoff_configure(pes, true, false);
        assert_in_range(pes * ISO_SECOND / iso_backoff_nap(10 * ISO_SECOND), 1000, 7000);
        assert_true(iso_backoff_nap(4 * ISO_MS) <= ISO_MS);
    }
}

/* These take the place of the C library's. A yield goes to a neighbour that only computes. */
static uint64_t simulated_time = ISO_SECOND;
static unsigned yields;

int sched_yield(void)
{
    yields++;
    simulated_time += 3 * ISO_MS;
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = iso_timespec(simulated_time += ISO_US);
    return 0;
}

TEST(waits_beside_a_busy_neighbour_seldom_yield_to_it)
{
    iso_backoff_configure(1, true, false);
    for (int wait = 0; wait < 1000; wait++) {
        struct iso_backoff backoff = {0};
        for (int step = 0; step < 10; step++)
            iso_backoff_step(&backoff);
    }
    assert_in_range(yields, 1, 10);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sleepers_wake_a_cpu_no_more_often_for_being_many),
        cmocka_unit_test(waits_beside_a_busy_neighbour_seldom_yield_to_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
