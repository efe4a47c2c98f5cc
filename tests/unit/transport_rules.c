/* What the transport promises about time, memory and faults, in simulated time. */
#include <unistd.h>

#include "base/os.h"
#include "tests/unit/scenario.h"
#include "tests/unit/unit.h"

TEST(a_lone_operation_leaves_at_once_and_a_burst_within_a_millisecond)
{
    start((struct cluster_config){0});
    add(lane, 3, 1);
    assert_int_equal(fabric_counts(0).messages, 1);
    add(lane, 3, 100);
    uint64_t last_operation = fabric_now();
    assert_int_equal(fabric_counts(0).messages, 1);
    cluster_run_for(0, 2 * ISO_MS);
    assert_int_equal(value_on(3), 101);
    assert_in_range(fabric_counts(0).last_send, last_operation, last_operation + ISO_MS);
    finish();
}

TEST(a_flag_after_a_fence_leaves_at_once)
{
    start((struct cluster_config){0});
    add(lane, 3, 100);
    iso_lane_fence(lane);
    add(lane, 3, 1);
    cluster_run_for(0, 100 * ISO_US);
    assert_int_equal(value_on(3), 101);
    finish();
}

static struct iso_lane *answering;
static uint64_t answered;

static void answer(int pe)
{
    for (; pe == 3 && answered < value_on(3); answered++)
        iso_lane_atomic(answering, 0, word, &(struct iso_atomic){ISO_ATOMIC_ADD, 8, 1, 0}, NULL,
                        ISO_NET_UNTRACKED);
}

/* In each turn PE 0 sends, works that long, and spins for an answer that takes 50 us or more.
 * Returns how many of the answers had come by the time the sending call returned. */
static int count_lingering_turns(int turns, uint64_t work)
{
    int lingered = 0;
    answered = 0;
    start((struct cluster_config){.fabric.shortest_delay = 25 * ISO_US, .program = answer});
    answering = iso_net_create_lane(cluster_net(3));
    for (int turn = 1; turn <= turns; turn++) {
        add(lane, 3, 1);
        lingered += value_on(0) == (uint64_t)turn;
        cluster_run_for(0, work);
        while (value_on(0) < (uint64_t)turn)
            iso_net_poll(cluster_net(0));
    }
    iso_lane_destroy(answering);
    finish();
    return lingered;
}

TEST(a_thread_that_only_spins_for_answers_polls_for_them_itself)
{
    assert_in_range(count_lingering_turns(100, 0), 75, 100);
}

TEST(a_thread_that_works_until_its_answers_come_is_seldom_kept_from_it)
{
    assert_in_range(count_lingering_turns(100, 30 * ISO_US), 0, 7);
}

TEST(a_stream_with_fences_is_still_batched)
{
    start((struct cluster_config){0});
    for (int i = 0; i < 4000; i++) {
        add(lane, 3, 1);
        iso_lane_fence(lane);
    }
    assert_in_range(fabric_counts(0).messages, 1, 10);
    finish();
}

TEST(a_busy_lane_holds_no_batch_for_20_ms)
{
    start((struct cluster_config){0});
    add(lane, 3, 2);
    add(lane, 4, 1);
    for (uint64_t end = fabric_now() + 20 * ISO_MS; value_on(4) == 0;) {
        assert_true(fabric_now() < end);
        add(lane, 3, 1);
        cluster_run_for(0, 20 * ISO_US);
    }
    finish();
}

TEST(a_quiet_does_not_wait_for_another_context)
{
    start((struct cluster_config){0});
    struct iso_lane *other = iso_net_create_lane(cluster_net(0));
    fabric_stall(3, true);
    add(other, 3, 100000);
    add(lane, 4, 10);
    iso_lane_quiet(lane, ISO_NET_ALL_PES);
    assert_int_equal(value_on(4), 10);
    assert_int_equal(value_on(3), 0);
    fabric_stall(3, false);
    iso_lane_quiet(other, ISO_NET_ALL_PES);
    assert_int_equal(value_on(3), 100000);
    iso_lane_destroy(other);
    finish();
}

static uint64_t stalled_until;

static void resume_in_time(void)
{
    fabric_stall(3, fabric_now() < stalled_until);
}

TEST(a_sender_to_a_stalled_peer_waits_for_credit)
{
    /* The ring's questions keep something happening, so the observer is called. */
    start((struct cluster_config){{.observe = resume_in_time}, .peer_timeout = TIMEOUT});
    stalled_until = fabric_now() + 300 * ISO_MS;
    add(lane, 3, 2000000);
    assert_true(fabric_now() >= stalled_until);
    assert_in_range(iso_net_count(cluster_net(0)).peak_batch_bytes, ISO_MIB, 6 * ISO_MIB);
    iso_lane_quiet(lane, 3);
    assert_int_equal(value_on(3), 2000000);
    finish();
}

TEST(a_node_is_reached_through_one_pe_until_a_target_becomes_a_partner)
{
    start((struct cluster_config){0});
    add(lane, 4, 1000);
    add(lane, 5, 1000);
    iso_lane_quiet(lane, ISO_NET_ALL_PES);
    assert_int_equal(iso_net_count(cluster_net(0)).streams, 1);
    for (uint64_t i = 0; i < 20; i++) {
        iso_lane_put(lane, 5, word, &i, sizeof i, 0);
        iso_lane_quiet(lane, 5);
    }
    fabric_stall(4, true);
    add(lane, 5, 1);
    iso_lane_quiet(lane, 5);
    assert_int_equal(value_on(5), 20);
    finish();
}

static const struct iso_place flag = {0, ISO_REGION_GLOBALS};

static void check_flag_then_resume(void)
{
    assert_true(iso_word_load(cluster_memory(5, flag), 8) <= value_on(5));
    fabric_stall(4, fabric_now() < stalled_until);
}

TEST(the_first_operation_on_a_targets_own_route_waits_for_its_nodes)
{
    start((struct cluster_config){
        {.observe = check_flag_then_resume}, .has_private_globals = true, .peer_timeout = TIMEOUT});
    stalled_until = fabric_now() + 10 * ISO_MS;
    fabric_stall(4, true);
    add(lane, 5, 3);
    iso_lane_fence(lane);
    iso_lane_put(lane, 5, flag, &(uint64_t){3}, 8, 0);
    finish();
}

TEST(with_rdma_a_lone_put_and_a_get_need_no_cpu_at_the_target)
{
    uint64_t value = 7;
    start((struct cluster_config){.fabric.has_rdma = true});
    iso_lane_get(lane, 5, &value, word, sizeof value, 0); /* which fetches the key */
    fabric_stall(4, true);
    fabric_stall(5, true);
    iso_lane_put(lane, 5, word, &(uint64_t){42}, sizeof value, 0);
    iso_lane_quiet(lane, ISO_NET_ALL_PES);
    iso_lane_get(lane, 5, &value, word, sizeof value, 0);
    assert_int_equal(value, 42);
    finish();
}

/* UCX would emulate the RMA with a memcpy, which may store a word twice. */
TEST(a_target_without_rdma_gets_records)
{
    start((struct cluster_config){.fabric.has_rdma = true});
    fabric_link(5)->has_rdma = false;
    iso_lane_put(lane, 5, word, &(uint64_t){42}, 8, 0);
    iso_lane_quiet(lane, ISO_NET_ALL_PES);
    assert_int_equal(value_on(5), 42);
    assert_int_equal(fabric_counts(0).transfers, 0);
    finish();
}

TEST(an_outage_of_most_of_the_timeout_is_survived)
{
    for (size_t before = 0; before <= 10000; before += 10000) { /* the first is at first contact */
        start((struct cluster_config){.peer_timeout = TIMEOUT});
        add(lane, 4, before);
        fabric_cut_off(4, fabric_now() + TIMEOUT * 3 / 4);
        add(lane, 5, 10000);
        iso_lane_quiet(lane, ISO_NET_ALL_PES);
        assert_int_equal(value_on(4), before);
        assert_int_equal(value_on(5), 10000);
        finish();
    }
}

TEST(a_lost_host_is_named_within_the_timeout_even_without_traffic)
{
    if (!expect_ending("lost PE 3 on host3: no answer within ISOHEAP_PEER_TIMEOUT=3 "))
        return;
    cluster_run_for(0, ISO_SECOND);
    fabric_stall(3, true);
    earliest = fabric_now() + TIMEOUT * 9 / 10;
    latest = fabric_now() + TIMEOUT + 10 * ISO_MS;
    cluster_run_for(0, 2 * TIMEOUT);
    _exit(2);
}

TEST(a_silent_pe_is_not_lost_while_its_node_speaks)
{
    start((struct cluster_config){.peer_timeout = TIMEOUT});
    struct iso_lane *neighbours = iso_net_create_lane(cluster_net(5));
    add(lane, 4, 1);
    iso_lane_quiet(lane, 4);
    fabric_stall(4, true);
    add(lane, 4, 1);
    for (int i = 0; i < 20; i++) { /* often enough to make PE 0 a partner, and then to be heard */
        iso_lane_put(neighbours, 0, word, &(uint64_t){1}, 8, 0);
        iso_lane_quiet(neighbours, 0);
    }
    for (int i = 0; i < 4; i++) {
        add(neighbours, 0, 1);
        cluster_run_for(0, TIMEOUT / 2);
    }
    fabric_stall(4, false);
    iso_lane_quiet(neighbours, 0);
    iso_lane_quiet(lane, 4);
    assert_int_equal(value_on(4), 2);
    iso_lane_destroy(neighbours);
    finish();
}

TEST(a_message_that_no_pe_could_send_is_refused)
{
    static const struct {
        struct iso_wire_header header;
        const char *fault;
    } cases[] = {
        {{77, CLUSTER_PES, 1}, "its header is out of range"},
        {{77, 3, 1, .type = ISO_WIRE_TYPE_COUNT}, "its header is out of range"},
        {{77, 3, 1, 1}, "it acknowledges a batch that was never sent"},
        {{77, 3, 1 << 30}, "its number is out of turn"},
        {{77, 3, 1, .type = ISO_WIRE_REPLIES}, "an answer matches no request"},
        {{77, 3, 1, .type = ISO_WIRE_RECORDS}, "from PE 3, because a record is cut short"},
    };
    for (size_t i = 0; i < ISO_COUNT(cases); i++) {
        if (expect_ending(cases[i].fault)) {
            deliver(cases[i].header, "abc", 3);
            _exit(2);
        }
    }
}

TEST(a_message_from_another_job_changes_nothing)
{
    char body[20];
    char *end = iso_wire_write_place(body, ISO_WIRE_PUT_WORD | ISO_WIRE_WIDE, 0, word);
    end = iso_wire_write_word(end, 9, 8);
    start((struct cluster_config){0});
    deliver((struct iso_wire_header){78, 3, 1, .type = ISO_WIRE_RECORDS}, body,
            (size_t)(end - body));
    assert_int_equal(value_on(0), 0);
    deliver((struct iso_wire_header){77, 3, 1, .type = ISO_WIRE_RECORDS}, body,
            (size_t)(end - body));
    assert_int_equal(value_on(0), 9);
    finish();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_operation_leaves_at_once_and_a_burst_within_a_millisecond),
        cmocka_unit_test(a_flag_after_a_fence_leaves_at_once),
        cmocka_unit_test(a_thread_that_only_spins_for_answers_polls_for_them_itself),
        cmocka_unit_test(a_thread_that_works_until_its_answers_come_is_seldom_kept_from_it),
        cmocka_unit_test(a_stream_with_fences_is_still_batched),
        cmocka_unit_test(a_busy_lane_holds_no_batch_for_20_ms),
        cmocka_unit_test(a_quiet_does_not_wait_for_another_context),
        cmocka_unit_test(a_sender_to_a_stalled_peer_waits_for_credit),
        cmocka_unit_test(a_node_is_reached_through_one_pe_until_a_target_becomes_a_partner),
        cmocka_unit_test(the_first_operation_on_a_targets_own_route_waits_for_its_nodes),
        cmocka_unit_test(with_rdma_a_lone_put_and_a_get_need_no_cpu_at_the_target),
        cmocka_unit_test(a_target_without_rdma_gets_records),
        cmocka_unit_test(an_outage_of_most_of_the_timeout_is_survived),
        cmocka_unit_test(a_lost_host_is_named_within_the_timeout_even_without_traffic),
        cmocka_unit_test(a_silent_pe_is_not_lost_while_its_node_speaks),
        cmocka_unit_test(a_message_that_no_pe_could_send_is_refused),
        cmocka_unit_test(a_message_from_another_job_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
