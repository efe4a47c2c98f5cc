/* What the transport promises about time, memory and faults, in simulated time. */
#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "base/os.h"
#include "tests/unit/cluster.h"
#include "tests/unit/unit.h"

#define TIMEOUT (3 * ISO_SECOND)

static const struct iso_place word = {64, ISO_REGION_HEAP};
static struct iso_lane *lane;

static void start(struct cluster_config config)
{
    config.fabric.longest_delay = config.fabric.shortest_delay + 10 * ISO_US;
    cluster_open(&config);
    lane = iso_net_create_lane(cluster_net(0));
    iso_net_begin_wait(cluster_net(0));
}

static void finish(void)
{
    iso_lane_quiet(lane, ISO_NET_ALL_PES);
    iso_lane_destroy(lane);
    cluster_close();
}

static void add(struct iso_lane *on, int pe, size_t times)
{
    for (; times > 0; times--)
        iso_lane_atomic(on, pe, word, &(struct iso_atomic){ISO_ATOMIC_ADD, 8, 1, 0}, NULL, 0);
}

static uint64_t value_on(int pe)
{
    return iso_word_load(cluster_memory(pe, word), 8);
}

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
    start((struct cluster_config){
        {.observe = expect_an_end}, .has_private_globals = true, .peer_timeout = TIMEOUT});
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

TEST(a_long_put_that_starts_in_an_outage_is_sent_again)
{
    start_lending(3);
    const struct iso_link_listener *listener = &fabric_link(0)->listener;
    fabric_cut_off(3, fabric_now() + TIMEOUT / 2);
    listener->failed(listener->owner, 3, 0, "reset");
    iso_lane_put(lane, 3, block, long_data, sizeof long_data, 0);
    overwrite_source_and_check_copy(3);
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

static const char *expected_message;
static uint64_t earliest, latest;

static void judge(const struct iso_text *message, enum iso_fault fault)
{
    bool right = fault == ISO_FAULT_NETWORK && strstr(message->chars, expected_message) &&
                 fabric_now() >= earliest && fabric_now() <= latest;
    if (!right)
        iso_text_print(message);
    _exit(!right);
}

/* True in a child process, in which the job must then end with that message. */
static bool expect_ending(const char *message)
{
    pid_t child = fork();
    int status;
    if (child == 0) {
        expected_message = message;
        latest = ISO_FOREVER;
        iso_log.end_job = judge;
        start((struct cluster_config){.peer_timeout = TIMEOUT});
        return true;
    }
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    return false;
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

static void deliver(struct iso_wire_header header, const char *body, size_t bytes)
{
    char message[100];
    const struct iso_link_listener *listener = &fabric_link(0)->listener;
    memcpy(iso_wire_write(message, &header, sizeof header), body, bytes);
    listener->receive(listener->owner, message, sizeof header + bytes);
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
        cmocka_unit_test(a_long_put_and_its_signal_are_one_message),
        cmocka_unit_test(a_source_is_reclaimed_with_no_answer_from_the_target),
        cmocka_unit_test(a_signal_on_another_route_waits_for_the_long_put),
        cmocka_unit_test(a_long_put_that_starts_in_an_outage_is_sent_again),
        cmocka_unit_test(a_thread_that_only_spins_for_answers_polls_for_them_itself),
        cmocka_unit_test(a_thread_that_works_until_its_answers_come_is_seldom_kept_from_it),
        cmocka_unit_test(a_stream_with_fences_is_still_batched),
        cmocka_unit_test(a_busy_lane_holds_no_batch_for_20_ms),
        cmocka_unit_test(a_quiet_does_not_wait_for_another_context),
        cmocka_unit_test(a_sender_to_a_stalled_peer_waits_for_credit),
        cmocka_unit_test(a_node_is_reached_through_one_pe_until_a_target_becomes_a_partner),
        cmocka_unit_test(the_first_operation_on_a_targets_own_route_waits_for_its_nodes),
        cmocka_unit_test(with_rdma_a_lone_put_and_a_get_need_no_cpu_at_the_target),
        cmocka_unit_test(an_outage_of_most_of_the_timeout_is_survived),
        cmocka_unit_test(a_lost_host_is_named_within_the_timeout_even_without_traffic),
        cmocka_unit_test(a_silent_pe_is_not_lost_while_its_node_speaks),
        cmocka_unit_test(a_message_that_no_pe_could_send_is_refused),
        cmocka_unit_test(a_message_from_another_job_changes_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
