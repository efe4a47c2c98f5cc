/* Tasks over the simulated link, with the runtime's own wait: random bodies, held against the same
 * steps on plain memory. PE 0 runs the loop. */
#include "base/os.h"
#include "runtime/comm/forall/fiber.h"
#include "runtime/comm/network.h"
#include "runtime/comm/wait.h"
#include "tests/unit/cluster.h"
#include "tests/unit/require.h"
#include "tests/unit/unit.h"

enum {
    ITERATIONS = 1500,
    STEPS = 6,
    WORDS = 100,
    FIRST_REMOTE = 3,
    TASKS = 300,
    NODES = 782
};

static struct iso_lane *lane;
static uint64_t seed;
static size_t ended;

/* Each iteration has a cell of its own on one PE, and so can say what is in it. */
static void body(size_t i, void *unused)
{
    (void)unused;
    uint64_t expected[WORDS] = {0};
    uint64_t words[WORDS];
    uint64_t x = iso_mix(seed * ITERATIONS + i);
    int pe = FIRST_REMOTE + (int)(x % (CLUSTER_PES - FIRST_REMOTE));
    struct iso_place cell = {i * sizeof words, x & 8 ? ISO_REGION_HEAP : ISO_REGION_GLOBALS};
    for (int step = 0; step < STEPS; step++) {
        x = iso_mix(x + 1);
        size_t count = x & 16 ? 1 : 1 + (x >> 8) % WORDS;
        if (x % 3 == 0) {
            for (size_t at = 0; at < count; at++)
                expected[at] = words[at] = x + at;
            iso_remote_put(lane, pe, cell, words, 8 * count, 0);
            iso_remote_quiet(lane, x & 32 ? pe : ISO_NET_ALL_PES);
            REQUIRE(memcmp(cluster_memory(pe, cell), expected, sizeof expected) == 0);
        } else if (x % 3 == 1) {
            iso_remote_get(lane, pe, words, cell, 8 * count, 0);
            REQUIRE(memcmp(words, expected, 8 * count) == 0);
        } else {
            iso_remote_atomic(lane, pe, cell, &(struct iso_atomic){ISO_ATOMIC_ADD, 8, x, 0}, words,
                              0);
            REQUIRE(words[0] == expected[0]);
            expected[0] += x;
        }
    }
    ended++;
}

/* Returns the messages that PE 0 sent. */
static uint64_t run_loop(struct cluster_config config, unsigned tasks, struct iso_forall_loop loop)
{
    static struct iso_wait_report report;
    config.fabric.seed = ++seed;
    config.fabric.longest_delay = 100 * ISO_US;
    cluster_open(&config);
    iso_network = cluster_net(0);
    iso_writable_facts = (struct iso_facts){
        .n_pes = CLUSTER_PES, .networked = true, .regions[ISO_REGION_HEAP] = {(char *)&report}};
    iso_backoff_policy.yield_for = ISO_FOREVER; /* nobody polls for a sleeper here */
    lane = iso_net_create_lane(iso_network);
    ended = 0;
    iso_forall_open(tasks, 0);
    iso_forall(&loop);
    iso_forall_close();
    assert_int_equal(ended, loop.count);
    uint64_t messages = fabric_counts(0).messages;
    iso_remote_quiet(lane, ISO_NET_ALL_PES);
    iso_lane_destroy(lane);
    cluster_close();
    return messages;
}

static uint64_t run(struct cluster_config config)
{
    return run_loop(config, TASKS, (struct iso_forall_loop){ITERATIONS, body});
}

TEST(iterations_share_batches)
{
    assert_in_range(run((struct cluster_config){0}), 1, ITERATIONS * STEPS / 10);
}

TEST(iterations_keep_their_order_on_every_kind_of_link)
{
    run((struct cluster_config){.has_private_globals = true});
    run((struct cluster_config){{.failures_per_1000 = 20, .stalls_per_1000 = 100}});
    run((struct cluster_config){.fabric.has_rdma = true});
    run((struct cluster_config){{.has_rdma = true}, .is_unbatched = true});
}

static uint64_t answers[NODES];
static size_t asked, answered;

static void ask_a_node(size_t node, void *unused)
{
    (void)unused;
    asked++;
    iso_forall_sleep(&(struct iso_ticket){&answers[node], 1, ISO_TICKET_ANSWER});
    REQUIRE(answers[node] == 1);
    ended++;
}

static void answer_the_latest(int pe)
{
    if (pe != FIRST_REMOTE || asked < NODES || answered == NODES)
        return;
    REQUIRE(ended == answered);
    answers[NODES - ++answered] = 1;
}

TEST(no_iteration_waits_for_anothers_node)
{
    run_loop((struct cluster_config){.program = answer_the_latest}, NODES,
             (struct iso_forall_loop){NODES, ask_a_node});
}

TEST(the_c_librarys_switch_works_too)
{
    iso_fibers_are_slow = true;
    run((struct cluster_config){0});
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(iterations_share_batches),
        cmocka_unit_test(iterations_keep_their_order_on_every_kind_of_link),
        cmocka_unit_test(no_iteration_waits_for_anothers_node),
        cmocka_unit_test(the_c_librarys_switch_works_too),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
