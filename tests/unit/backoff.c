#include "base/backoff.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(sleepers_wake_a_cpu_no_more_often_for_being_many),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
