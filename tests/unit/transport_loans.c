/* A long put lends its source to the link. When does the caller get it back, and what of faults? */
#include <unistd.h>

#include "tests/unit/scenario.h"
#include "tests/unit/unit.h"

static const struct iso_place block = {ISO_KIB, ISO_REGION_HEAP};
static char long_data[100 * ISO_KIB];
static uint64_t finished_by;

static void expect_an_end(void)
{
    assert_true(fabric_now() < finished_by);
}

/* Data is lent only to a connection that has worked. Returns the messages that showed it. */
static size_t start_lending(int pe)
{
    finished_by = ISO_FOREVER;
    start((struct cluster_config){{.sends_late = true, .observe = expect_an_end},
                                  .has_private_globals = true,
                                  .peer_timeout = TIMEOUT});
    finished_by = fabric_now() + 2 * TIMEOUT;
    add(lane, pe, 1);
    iso_lane_quiet(lane, pe);
    memset(long_data, 7, sizeof long_data);
    return fabric_counts(0).messages;
}

static void overwrite_source_and_check_copy(int pe)
{
    memset(long_data, 0, sizeof long_data);
    iso_lane_quiet(lane, pe);
    for (size_t i = 0; i < sizeof long_data; i++)
        assert_int_equal(cluster_memory(pe, block)[i], 7);
}

TEST(a_long_put_and_its_signal_are_one_message)
{
    size_t before = start_lending(3);
    iso_lane_put_signal(lane, 3, &(struct iso_piece){block, long_data, sizeof long_data}, 1, word,
                        &(struct iso_atomic){ISO_ATOMIC_ADD, 8, 1, 0}, 0);
    assert_int_equal(fabric_counts(0).messages, before + 1);
    overwrite_source_and_check_copy(3);
    assert_int_equal(value_on(3), 2);
    finish();
}

TEST(a_source_is_reclaimed_with_no_answer_from_the_target)
{
    size_t before = start_lending(3);
    fabric_stall(3, true);
    iso_lane_put(lane, 3, block, long_data, sizeof long_data,
                 ISO_NET_NONBLOCKING | ISO_NET_RECLAIMED | ISO_NET_MORE);
    add(lane, 3, 1000); /* which makes the batch grow */
    iso_lane_reclaim(lane);
    assert_int_equal(fabric_counts(0).messages, before + 1);
    fabric_stall(3, false);
    overwrite_source_and_check_copy(3);
    assert_int_equal(value_on(3), 1001);
    finish();
}

TEST(a_signal_on_another_route_waits_for_the_long_put)
{
    const struct iso_place own_word = {0, ISO_REGION_GLOBALS};
    start_lending(5);
    iso_lane_put_signal(lane, 5, &(struct iso_piece){block, long_data, sizeof long_data}, 1,
                        own_word, &(struct iso_atomic){ISO_ATOMIC_SET, 8, 9, 0}, 0);
    assert_int_equal(cluster_memory(5, block)[sizeof long_data - 1], 7);
    overwrite_source_and_check_copy(5);
    assert_int_equal(iso_word_load(cluster_memory(5, own_word), 8), 9);
    finish();
}

static void report_failure(int pe, unsigned generation)
{
    const struct iso_link_listener *listener = &fabric_link(0)->listener;
    listener->failed(listener->owner, pe, generation, "reset");
}

/* PE 3 has applied a third batch but not said so, and is then cut off. */
static void start_outage(void)
{
    start_lending(3);
    for (int i = 0; i < 2; i++) { /* the first expects another quiet, and so asks for an answer */
        add(lane, 3, 1);
        cluster_run_for(0, 2 * ISO_MS);
    }
    assert_int_equal(value_on(3), 3);
    fabric_cut_off(3, fabric_now() + TIMEOUT / 2);
}

static void acknowledge_third_batch(uint16_t generation)
{
    deliver((struct iso_wire_header){77, 3, .acknowledged = 3, .generation = generation,
                                     .type = ISO_WIRE_CONTROL},
            "", 0);
}

/* The link has the put, and has yet to read it. */
static void start_sending(void)
{
    size_t before = fabric_counts(0).messages;
    iso_lane_put(lane, 3, block, long_data, sizeof long_data,
                 ISO_NET_NONBLOCKING | ISO_NET_RECLAIMED | ISO_NET_MORE);
    iso_net_begin_wait(cluster_net(0));
    assert_int_equal(fabric_counts(0).messages, before + 1);
}

TEST(a_long_put_that_starts_in_an_outage_is_sent_again)
{
    start_outage();
    report_failure(3, 0);
    iso_lane_put(lane, 3, block, long_data, sizeof long_data, 0);
    overwrite_source_and_check_copy(3);
    finish();
}

TEST(a_late_answer_on_an_old_connection_does_not_prove_the_new_one)
{
    start_outage();
    report_failure(3, 0);
    cluster_run_for(0, 300 * ISO_MS);
    assert_int_equal(fabric_counts(0).reconnections, 1);
    acknowledge_third_batch(0);
    iso_lane_put(lane, 3, block, long_data, sizeof long_data, 0);
    overwrite_source_and_check_copy(3);
    finish();
}

TEST(a_send_that_ends_after_its_connection_has_failed_is_made_again)
{
    for (int is_replaced = 0; is_replaced <= 1; is_replaced++) {
        start_outage();
        start_sending();
        report_failure(3, 0);
        if (is_replaced) {
            fabric_cut_off(3, 0);
            acknowledge_third_batch(1);
        }
        fabric_advance(ISO_MS);
        fabric_link(0)->ops->poll(fabric_link(0)); /* before the stream can send anything */
        iso_lane_reclaim(lane);
        overwrite_source_and_check_copy(3);
        finish();
    }
}

TEST(data_that_a_replaced_connection_never_delivers_ends_the_job)
{
    if (!expect_ending("lost PE 3 on host3: the connection broke during a large"))
        return;
    add(lane, 3, 1);
    iso_lane_quiet(lane, 3);
    fabric_cut_off(3, fabric_now() + TIMEOUT / 4);
    iso_lane_put(lane, 3, block, long_data, sizeof long_data, 0);
    earliest = fabric_now() + 120 * ISO_SECOND; /* until when TCP might yet send it again */
    latest = earliest + 3 * TIMEOUT;
    while (fabric_now() < latest) {
        fabric_advance(10 * ISO_MS);
        cluster_run_for(0, 100 * ISO_US);
    }
    _exit(2);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_long_put_and_its_signal_are_one_message),
        cmocka_unit_test(a_source_is_reclaimed_with_no_answer_from_the_target),
        cmocka_unit_test(a_signal_on_another_route_waits_for_the_long_put),
        cmocka_unit_test(a_long_put_that_starts_in_an_outage_is_sent_again),
        cmocka_unit_test(a_late_answer_on_an_old_connection_does_not_prove_the_new_one),
        cmocka_unit_test(a_send_that_ends_after_its_connection_has_failed_is_made_again),
        cmocka_unit_test(data_that_a_replaced_connection_never_delivers_ends_the_job),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
