/* What the transport promises about time, memory and faults, in simulated time. */
#include <unistd.h>

#include "base/os.h"
#include "tests/unit/scenario.h"
#include "tests/unit/unit.h"
#include "transport/tuning.h"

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
    assert_int_equal(count_on(0, ISO_LEFT_ALONE), 1);
    assert_int_equal(count_on(0, ISO_LEFT_TIMER), 1);
    assert_int_equal(count_on(3, ISO_COUNT_RECORDS), 101);
    finish();
}

TEST(a_flag_after_a_fence_leaves_at_once)
{
    start((struct cluster_config){0});
    add(lane, 3, 100);
    iso_remote_fence(lane);
    add(lane, 3, 1);
    cluster_run_for(0, 100 * ISO_US);
    assert_int_equal(value_on(3), 101);
    assert_int_equal(count_on(0, ISO_LEFT_FLAG), 1);
    finish();
}

static struct iso_lane *answering;
static uint64_t answered;

static void answer(int pe)
{
    for (; pe == 3 && answered < value_on(3); answered++)
        iso_remote_atomic(answering, 0, word, &(struct iso_atomic){ISO_ATOMIC_ADD, 8, 1, 0}, NULL,
                          ISO_NET_UNTRACKED);
}

static void start_answering(bool has_descriptor)
{
    answered = 0;
    start((struct cluster_config){{.has_descriptor = has_descriptor, .shortest_delay = 5 * ISO_US},
                                  .program = answer});
    answering = iso_net_create_lane(cluster_net(3));
}

static void finish_answering(void)
{
    iso_remote_quiet(answering, 0);
    iso_lane_destroy(answering);
    finish();
}

TEST(an_answer_to_a_peer_leaves_at_once_although_the_thread_never_waits)
{
    start_answering(false);
    for (uint64_t turn = 1; turn <= 100; turn++) {
        add(lane, 3, 1);
        while (value_on(0) < turn)
            iso_net_poll(cluster_net(0), true);
    }
    assert_int_equal(count_on(0, ISO_LEFT_ALONE), 100);
    finish_answering();
}

TEST(a_put_and_its_quiet_are_one_message_and_a_put_with_none_draws_no_answer)
{
    start((struct cluster_config){0});
    for (int i = 0; i < 100; i++) {
        add(lane, 3, 1);
        iso_remote_quiet(lane, 3);
    }
    assert_in_range(fabric_counts(0).messages, 100, 101);
    for (int i = 0; i < 50; i++) {
        add(lane, 3, 1);
        iso_net_flush(cluster_net(0), false);
        cluster_run_for(0, 50 * ISO_US);
    }
    assert_int_equal(fabric_counts(3).messages, 101);
    finish();
}

/* What PE 0's progress thread does in a moment. */
static void run_progress_thread(void)
{
    struct iso_engine *engine = lane->lanes->engine;
    fabric_serve_others(0);
    iso_engine_lock(engine);
    bool is_late = fabric_now() >= engine->wakeup.deadline;
    if (is_late || engine->wakeup.is_listening)
        iso_engine_serve(engine, is_late);
    iso_engine_unlock(engine);
}

TEST(a_thread_that_spins_after_its_waits_hands_the_link_back)
{
    start((struct cluster_config){.fabric.has_descriptor = true});
    struct iso_lane *peers = iso_net_create_lane(cluster_net(3));
    uint64_t turns = 100;
    unsigned late = 0;
    for (uint64_t turn = 1; turn <= turns; turn++) {
        add(lane, 3, 1);
        iso_remote_quiet(lane, 3);
        iso_remote_atomic(peers, 0, word, &(struct iso_atomic){ISO_ATOMIC_ADD, 8, 1, 0}, NULL,
                          ISO_NET_UNTRACKED);
        uint64_t began = fabric_now();
        while (value_on(0) < turn)
            run_progress_thread();
        late += fabric_now() - began > ISO_STILL_POLLING;
    }
    assert_in_range(late, 1, 5);
    iso_lane_destroy(peers);
    finish();
}

static void *add_from_another_thread(void *unused)
{
    add(lane, 3, 1);
    return unused;
}

/* Adds through the inlined path alone, which takes no atomic instruction. */
static size_t count_inlined_adds(size_t adds)
{
    size_t inlined = 0;
    for (size_t i = 0; i < adds; i++) {
        bool is_inlined = iso_lane_try_word(lane, iso_net_route_table(cluster_net(0)), 3, word,
                                            ISO_WIRE_UPDATE + ISO_ATOMIC_ADD, 8, 1, NULL);
        add(lane, 3, !is_inlined);
        inlined += is_inlined;
    }
    return inlined;
}

TEST(a_lanes_usual_thread_takes_no_lock_even_after_another_has_used_it)
{
    pthread_t other;
    start((struct cluster_config){0});
    assert_in_range(count_inlined_adds(20000), 19000, 20000);
    assert_int_equal(pthread_create(&other, NULL, add_from_another_thread, NULL), 0);
    assert_int_equal(pthread_join(other, NULL), 0);
    assert_in_range(count_inlined_adds(20000), 19000, 20000 - ISO_RUN_FOR_BIAS);
    iso_remote_quiet(lane, 3);
    assert_int_equal(value_on(3), 40001);
    finish();
}

TEST(a_stream_with_fences_is_still_batched)
{
    start((struct cluster_config){0});
    for (int i = 0; i < 4000; i++) {
        add(lane, 3, 1);
        iso_remote_fence(lane);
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

static uint64_t arrived_at;

static void note_arrival(void)
{
    if (!arrived_at && value_on(4) > 0)
        arrived_at = fabric_now();
}

TEST(a_long_put_does_not_hold_up_the_lanes_other_batches)
{
    static char data[8];
    start((struct cluster_config){.fabric.observe = note_arrival});
    add(lane, 3, 2);
    add(lane, 4, 1);
    uint64_t began = fabric_now();
    iso_remote_put_strided(lane, 3, word, data, &(struct iso_strides){0, 0, 8, 40000000}, 0);
    assert_true(fabric_now() > began + 20 * ISO_MS);
    assert_in_range(arrived_at, began, began + 20 * ISO_MS);
    finish();
}

TEST(a_quiet_does_not_wait_for_another_context)
{
    start((struct cluster_config){0});
    struct iso_lane *other = iso_net_create_lane(cluster_net(0));
    fabric_stall(3, true);
    add(other, 3, 100000);
    add(lane, 4, 10);
    iso_remote_quiet(lane, ISO_NET_ALL_PES);
    assert_int_equal(value_on(4), 10);
    assert_int_equal(value_on(3), 0);
    fabric_stall(3, false);
    iso_remote_quiet(other, ISO_NET_ALL_PES);
    assert_int_equal(value_on(3), 100000);
    iso_lane_destroy(other);
    finish();
}

TEST(an_operation_without_credit_is_refused_with_a_ticket)
{
    start((struct cluster_config){0});
    fabric_stall(3, true);
    struct iso_atomic one = {ISO_ATOMIC_ADD, 8, 1, 0};
    struct iso_operation add_one;
    uint64_t accepted = -1ULL;
    do {
        add_one = (struct iso_operation){ISO_OPERATION_PUT, 3, .atomic = &one, .word = word};
        accepted++;
    } while (iso_lane_issue(lane, &add_one));
    assert_true(add_one.ticket.kind == ISO_TICKET_ROOM && add_one.ticket.pe == 3);
    cluster_run_for(0, 10 * ISO_MS);
    assert_false(iso_lane_issue(lane, &add_one));
    assert_int_equal(count_on(0, ISO_COUNT_CREDIT_STALLS), 1);
    assert_in_range(iso_net_count(cluster_net(0)).peak_batch_bytes, ISO_MIB, 6 * ISO_MIB);
    fabric_stall(3, false);
    iso_wait_issue(lane, &add_one);
    iso_remote_quiet(lane, 3);
    assert_int_equal(value_on(3), accepted + 1);
    finish();
}

TEST(one_thread_can_have_many_blocking_gets_under_way)
{
    static struct iso_operation gets[100];
    uint64_t values[ISO_COUNT(gets)] = {0};
    start((struct cluster_config){0});
    add(lane, 3, 7);
    fabric_stall(3, true);
    for (size_t i = 0; i < ISO_COUNT(gets); i++) {
        gets[i] = (struct iso_operation){ISO_OPERATION_GET, 3, 0, {{word, (char *)&values[i], 8}}};
        assert_true(iso_lane_issue(lane, &gets[i]));
        assert_false(iso_ticket_is_due(&gets[i].ticket));
    }
    fabric_stall(3, false);
    cluster_run_for(0, ISO_MS);
    for (size_t i = 0; i < ISO_COUNT(gets); i++)
        assert_true(iso_ticket_is_due(&gets[i].ticket) && values[i] == 7);
    finish();
}

TEST(a_node_is_reached_through_one_pe)
{
    start((struct cluster_config){0});
    for (int i = 0; i < 100; i++) {
        add(lane, 4 + i % 2, 1);
        iso_remote_quiet(lane, ISO_NET_ALL_PES);
    }
    assert_int_equal(iso_net_count(cluster_net(0)).streams, 1);
    finish();
}

static uint64_t stalled_until;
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
    iso_remote_fence(lane);
    iso_remote_put(lane, 5, flag, &(uint64_t){3}, 8, 0);
    finish();
}

TEST(with_rdma_a_lone_put_and_a_get_need_no_cpu_at_the_target)
{
    uint64_t value = 7;
    start((struct cluster_config){.fabric.has_rdma = true});
    iso_remote_get(lane, 5, &value, word, sizeof value, 0); /* which fetches the key */
    fabric_stall(4, true);
    fabric_stall(5, true);
    iso_remote_put(lane, 5, word, &(uint64_t){42}, sizeof value, 0);
    iso_remote_quiet(lane, ISO_NET_ALL_PES);
    iso_remote_get(lane, 5, &value, word, sizeof value, 0);
    assert_int_equal(value, 42);
    iso_remote_put(lane, 5, word, &value, sizeof value, 0); /* which follows a wait, so is alone */
    assert_int_equal(count_on(0, ISO_COUNT_TRANSFERS), 4);
    finish();
}

/* UCX would emulate the RMA with a memcpy, which may store a word twice. */
TEST(a_target_without_rdma_gets_records)
{
    start((struct cluster_config){.fabric.has_rdma = true});
    struct iso_lane *lane_on_5 = iso_net_create_lane(cluster_net(5));
    lane_on_5->lanes->engine->streams.config.registry = NULL;
    iso_lane_destroy(lane_on_5);
    iso_remote_put(lane, 5, word, &(uint64_t){42}, 8, 0);
    iso_remote_quiet(lane, ISO_NET_ALL_PES);
    assert_int_equal(value_on(5), 42);
    assert_int_equal(fabric_counts(0).transfers, 0);
    finish();
}

TEST(with_rdma_data_before_a_fence_and_a_flag_soon_goes_as_records)
{
    start((struct cluster_config){.fabric.has_rdma = true});
    for (uint64_t i = 0; i < 100; i++) {
        iso_remote_put(lane, 3, iso_place_plus(word, 8), &i, sizeof i, 0);
        iso_remote_fence(lane);
        add(lane, 3, 1);
        iso_remote_quiet(lane, 3);
    }
    assert_in_range(count_on(0, ISO_COUNT_TRANSFERS), 1, 2);
    finish();
}

TEST(a_word_that_an_outage_holds_up_is_still_moving)
{
    start((struct cluster_config){.peer_timeout = TIMEOUT});
    fabric_cut_off(4, fabric_now() + TIMEOUT / 4);
    add(lane, 4, 1);
    cluster_run_for(0, TIMEOUT / 8);
    assert_true(iso_net_is_moving(cluster_net(0)));
    cluster_run_for(0, TIMEOUT);
    assert_int_equal(value_on(4), 1);
    assert_false(iso_net_is_moving(cluster_net(0)));
    finish();
}

TEST(an_outage_of_most_of_the_timeout_is_survived)
{
    for (size_t before = 0; before <= 10000; before += 10000) { /* the first is at first contact */
        start((struct cluster_config){.peer_timeout = TIMEOUT});
        add(lane, 4, before);
        fabric_cut_off(4, fabric_now() + TIMEOUT * 3 / 4);
        add(lane, 5, 10000);
        iso_remote_quiet(lane, ISO_NET_ALL_PES);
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
    start((struct cluster_config){.has_private_globals = true, .peer_timeout = TIMEOUT});
    struct iso_lane *neighbours = iso_net_create_lane(cluster_net(5));
    add(lane, 4, 1);
    iso_remote_quiet(lane, 4);
    fabric_stall(4, true);
    add(lane, 4, 1);
    iso_remote_put(neighbours, 0, flag, &(uint64_t){1}, 8, 0); /* so that it talks to PE 0 itself */
    for (int i = 0; i < 4; i++) {
        add(neighbours, 0, 1);
        cluster_run_for(0, TIMEOUT / 2);
    }
    fabric_stall(4, false);
    iso_remote_quiet(neighbours, 0);
    iso_remote_quiet(lane, 4);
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
        {{1, .type = ISO_WIRE_TYPE_COUNT}, "it is of no known type"},
        {{1, 1}, "it acknowledges a batch that was never sent"},
        {{1 << 30}, "its number is out of turn"},
        {{1, .type = ISO_WIRE_REPLIES}, "an answer matches no request"},
        {{1, .type = ISO_WIRE_MESSAGES}, "it has active messages"},
        {{1, .type = ISO_WIRE_RECORDS}, "from PE 3, because a record is cut short"},
    };
    for (size_t i = 0; i < ISO_COUNT(cases); i++) {
        if (expect_ending(cases[i].fault)) {
            deliver(3, cases[i].header, "abc", 3);
            _exit(2);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_lone_operation_leaves_at_once_and_a_burst_within_a_millisecond),
        cmocka_unit_test(a_flag_after_a_fence_leaves_at_once),
        cmocka_unit_test(an_answer_to_a_peer_leaves_at_once_although_the_thread_never_waits),
        cmocka_unit_test(a_put_and_its_quiet_are_one_message_and_a_put_with_none_draws_no_answer),
        cmocka_unit_test(a_thread_that_spins_after_its_waits_hands_the_link_back),
        cmocka_unit_test(a_lanes_usual_thread_takes_no_lock_even_after_another_has_used_it),
        cmocka_unit_test(a_stream_with_fences_is_still_batched),
        cmocka_unit_test(a_busy_lane_holds_no_batch_for_20_ms),
        cmocka_unit_test(a_long_put_does_not_hold_up_the_lanes_other_batches),
        cmocka_unit_test(a_quiet_does_not_wait_for_another_context),
        cmocka_unit_test(an_operation_without_credit_is_refused_with_a_ticket),
        cmocka_unit_test(one_thread_can_have_many_blocking_gets_under_way),
        cmocka_unit_test(a_node_is_reached_through_one_pe),
        cmocka_unit_test(the_first_operation_on_a_targets_own_route_waits_for_its_nodes),
        cmocka_unit_test(with_rdma_a_lone_put_and_a_get_need_no_cpu_at_the_target),
        cmocka_unit_test(a_target_without_rdma_gets_records),
        cmocka_unit_test(with_rdma_data_before_a_fence_and_a_flag_soon_goes_as_records),
        cmocka_unit_test(a_word_that_an_outage_holds_up_is_still_moving),
        cmocka_unit_test(an_outage_of_most_of_the_timeout_is_survived),
        cmocka_unit_test(a_lost_host_is_named_within_the_timeout_even_without_traffic),
        cmocka_unit_test(a_silent_pe_is_not_lost_while_its_node_speaks),
        cmocka_unit_test(a_message_that_no_pe_could_send_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
