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

/* These take the place of the C library's. */
static uint64_t simulated_time = ISO_SECOND;
static uint64_t yield_time;
static unsigned yields;

int sched_yield(void)
{
    yields++;
    simulated_time += yield_time;
    return 0;
}

/* NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name) */
int clock_gettime(clockid_t clock, struct timespec *time)
{
    (void)clock;
    *time = iso_timespec(simulated_time += ISO_US / 2);
    return 0;
}

/* In 1,000 waits of 50 steps, long after any other. */
static unsigned count_yields(unsigned pes_per_cpu, uint64_t each_takes)
{
    iso_backoff_configure(pes_per_cpu, true, false);
    simulated_time += 10 * ISO_SECOND;
    yield_time = each_takes;
    yields = 0;
    for (int wait = 0; wait < 1000; wait++) {
        struct iso_backoff backoff = {0};
        for (int step = 0; step < 50; step++)
            iso_backoff_step(&backoff);
    }
    return yields;
}

TEST(waits_beside_a_busy_neighbour_seldom_yield_to_it)
{
    assert_in_range(count_yields(1, 3 * ISO_MS), 1, 10);
}

TEST(a_wait_polls_on_only_if_nobody_wants_its_core)
{
    assert_in_range(count_yields(1, 0), 1000, 5000);
    assert_int_equal(count_yields(1, 5 * ISO_US), 50000);
    assert_int_equal(count_yields(2, 0), 50000);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sleepers_wake_a_cpu_no_more_often_for_being_many),
        cmocka_unit_test(waits_beside_a_busy_neighbour_seldom_yield_to_it),
        cmocka_unit_test(a_wait_polls_on_only_if_nobody_wants_its_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
