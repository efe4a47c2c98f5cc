/* A long put is sent from where it lies. When does the caller get its source back? */
#include "tests/unit/scenario.h"
#include "tests/unit/unit.h"

static const struct iso_place block = {ISO_KIB, ISO_REGION_HEAP};
static char long_data[100 * ISO_KIB];
static uint64_t finished_by;

static void expect_an_end(void)
{
    assert_true(fabric_now() < finished_by);
}

static void start_with_data(void)
{
    finished_by = ISO_FOREVER;
    start((struct cluster_config){{.sends_late = true, .observe = expect_an_end},
                                  .has_private_globals = true,
                                  .peer_timeout = TIMEOUT});
    finished_by = fabric_now() + 2 * TIMEOUT;
    memset(long_data, 7, sizeof long_data);
}

static void overwrite_source_and_check_copy(int pe)
{
    memset(long_data, 0, sizeof long_data);
    iso_remote_quiet(lane, pe);
    for (size_t i = 0; i < sizeof long_data; i++)
        assert_int_equal(cluster_memory(pe, block)[i], 7);
}

TEST(a_long_put_and_its_signal_are_one_message)
{
    start_with_data();
    iso_remote_put_signal(lane, 3, &(struct iso_piece){block, long_data, sizeof long_data}, 1, word,
                          &(struct iso_atomic){ISO_ATOMIC_ADD, 8, 1, 0}, 0);
    assert_int_equal(fabric_counts(0).messages, 1);
    overwrite_source_and_check_copy(3);
    assert_int_equal(value_on(3), 1);
    finish();
}

TEST(a_source_is_reclaimed_with_no_answer_from_the_target)
{
    start_with_data();
    fabric_stall(3, true);
    iso_remote_put(lane, 3, block, long_data, sizeof long_data,
                   ISO_NET_NONBLOCKING | ISO_NET_RECLAIMED | ISO_NET_MORE);
    add(lane, 3, 1000); /* which makes the batch grow */
    iso_remote_reclaim(lane);
    assert_int_equal(fabric_counts(0).messages, 1);
    fabric_stall(3, false);
    overwrite_source_and_check_copy(3);
    assert_int_equal(value_on(3), 1000);
    finish();
}

TEST(a_signal_on_another_route_waits_for_the_long_put)
{
    const struct iso_place own_word = {0, ISO_REGION_GLOBALS};
    start_with_data();
    iso_remote_put_signal(lane, 5, &(struct iso_piece){block, long_data, sizeof long_data}, 1,
                          own_word, &(struct iso_atomic){ISO_ATOMIC_SET, 8, 9, 0}, 0);
    assert_int_equal(cluster_memory(5, block)[sizeof long_data - 1], 7);
    overwrite_source_and_check_copy(5);
    assert_int_equal(iso_word_load(cluster_memory(5, own_word), 8), 9);
    finish();
}

TEST(only_the_end_of_a_long_blocking_put_is_copied)
{
    static char data[2 * ISO_MIB];
    start_with_data();
    iso_remote_put(lane, 3, block, data, sizeof data, 0);
    assert_in_range(iso_net_count(cluster_net(0)).peak_batch_bytes, 0, ISO_MIB / 2);
    finish();
}

static void report_failure(void)
{
    const struct iso_link_listener *listener = &fabric_link(0)->listener;
    listener->failed(listener->owner, 3, "reset");
}

TEST(a_blocking_put_that_a_reset_takes_is_sent_again)
{
    start_with_data();
    fabric_cut_off(3, fabric_now() + ISO_MS);
    iso_remote_put(lane, 3, block, long_data, sizeof long_data, 0);
    report_failure();
    overwrite_source_and_check_copy(3);
    assert_int_equal(count_on(0, ISO_COUNT_RESENDS), 1);
    finish();
}

TEST(a_blocking_put_that_starts_in_an_outage_is_sent_afterwards)
{
    start_with_data();
    fabric_cut_off(3, fabric_now() + TIMEOUT / 2);
    report_failure();
    iso_remote_put(lane, 3, block, long_data, sizeof long_data, 0);
    overwrite_source_and_check_copy(3);
    finish();
}

TEST(a_quiet_lasts_until_an_old_connection_that_could_read_the_source_is_closed)
{
    start_with_data();
    add(lane, 3, 1);
    iso_remote_quiet(lane, 3);
    iso_remote_put(lane, 3, block, long_data, sizeof long_data, ISO_NET_NONBLOCKING);
    fabric_hold_sends(0);
    report_failure();
    struct iso_operation quiet = {ISO_OPERATION_QUIET, 3};
    assert_false(iso_lane_issue(lane, &quiet));
    cluster_run_for(0, 10 * ISO_MS);
    assert_int_equal(cluster_memory(3, block)[sizeof long_data - 1], 7);
    assert_false(iso_lane_issue(lane, &quiet));
    overwrite_source_and_check_copy(3);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_put_and_its_signal_are_one_message),
        cmocka_unit_test(a_source_is_reclaimed_with_no_answer_from_the_target),
        cmocka_unit_test(a_signal_on_another_route_waits_for_the_long_put),
        cmocka_unit_test(a_blocking_put_that_a_reset_takes_is_sent_again),
        cmocka_unit_test(a_blocking_put_that_starts_in_an_outage_is_sent_afterwards),
        cmocka_unit_test(
            a_quiet_lasts_until_an_old_connection_that_could_read_the_source_is_closed),
        cmocka_unit_test(only_the_end_of_a_long_blocking_put_is_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
