/* Simulates one PE that scatters adds over a job of 128 PEs a node, and prints what that costs it.
 * The sender is the whole transport. Each receiver is the streams alone, which apply the adds. */
#include <inttypes.h>
#include <stdlib.h>

#include "base/os.h"
#include "runtime/comm/remote.h"
#include "tests/unit/fabric.h"
#include "tests/unit/random.h"
#include "tests/unit/unit.h"
#include "transport/net.h"
#include "transport/streams.h"

#define RANKS 128
#define READERS 500
#define ADD_TIME 20 /* nanoseconds; the fabric charges for each message */

struct node {
    struct iso_streams streams; /* of its first PE, the sender's counterpart */
    struct iso_node_memory memory;
    char *bases[RANKS][ISO_REGION_COUNT];
    uint64_t words[RANKS];
    uint64_t expected[RANKS];
};

static struct node *nodes;

static int node_of(int pe)
{
    return pe - pe % RANKS;
}

static void serve(int pe)
{
    struct iso_link *link = fabric_link(pe);
    link->ops->poll(link);
    iso_streams_transmit(&nodes[pe / RANKS].streams);
}

static void open_node(int index, int pes)
{
    struct node *node = &nodes[index];
    struct iso_link *link = fabric_link(index * RANKS);
    for (int rank = 0; rank < RANKS; rank++)
        node->bases[rank][ISO_REGION_HEAP] = (char *)&node->words[rank];
    node->memory = (struct iso_node_memory){RANKS, 0, node->bases, {[ISO_REGION_HEAP] = 8}};
    link->listener = (struct iso_link_listener){&node->streams, iso_streams_receive};
    struct iso_streams_config config = {pes, 0, link, &node->memory};
    assert_int_equal(iso_streams_open(&node->streams, &config), ISO_OK);
}

static void scatter(struct iso_net *net, int pes, size_t adds)
{
    struct iso_lane *lane = iso_net_create_lane(net);
    uint64_t random = 1;
    for (size_t i = 1; i <= adds; i++) {
        int pe = RANKS + (int)random_below(&random, (size_t)(pes - RANKS));
        iso_remote_atomic(lane, pe, (struct iso_place){0, ISO_REGION_HEAP},
                          &(struct iso_atomic){ISO_ATOMIC_ADD, 8, i, 0}, NULL, 0);
        nodes[pe / RANKS].expected[pe % RANKS] += i;
        fabric_advance(ADD_TIME);
        if (i % 4096 == 0) /* in place of the progress thread */
            iso_net_poll(net, true);
    }
    iso_remote_quiet(lane, ISO_NET_ALL_PES);
    iso_lane_destroy(lane);
}

static void simulate(int remote_nodes, size_t adds)
{
    int pes = (remote_nodes + 1) * RANKS;
    fabric_open(&(struct fabric_config){pes, 1, .longest_delay = 50 * ISO_US, .serve = serve});
    assert_non_null(nodes = calloc((size_t)remote_nodes + 1, sizeof *nodes));
    for (int index = 1; index <= remote_nodes; index++)
        open_node(index, pes);
    struct iso_net *net;
    struct iso_net_config config = {fabric_link(0),
                                    0,
                                    pes,
                                    fabric_now,
                                    .batching = true,
                                    .ring_pe = -1,
                                    .node_of = node_of,
                                    .shared_regions = ~0U};
    assert_int_equal(iso_net_open(&config, &net), ISO_OK);

    scatter(net, pes, adds);
    struct fabric_counts sent = fabric_counts(0);
    struct iso_net_counts held = iso_net_count(net);
    print_message("%d nodes: %" PRIu64
                  " adds a message, %.1f bytes an add, %zu streams, %.1f MiB of batches\n",
                  remote_nodes, adds / sent.messages, (double)sent.bytes / (double)adds,
                  held.streams, (double)held.peak_batch_bytes / ISO_MIB);
    assert_true(adds / sent.messages >= 500);
    assert_true(sent.bytes <= 16 * adds);
    assert_int_equal(held.streams, remote_nodes);
    assert_true(held.peak_batch_bytes <= 60 * ISO_MIB); /* the tables take under 4 more */

    iso_net_close(net);
    for (int index = 1; index <= remote_nodes; index++) {
        assert_memory_equal(nodes[index].words, nodes[index].expected, sizeof nodes->words);
        struct iso_link *link = fabric_link(index * RANKS);
        link->ops->disconnect(link);
        iso_streams_close(&nodes[index].streams);
    }
    fabric_close();
    free(nodes);
}

TEST(batches_stay_full_and_memory_bounded_up_to_782_nodes)
{
    simulate(8, 500000);
    simulate(100, 1000000);
    simulate(782, 4000000);
}

static struct iso_net *nets[READERS + 1];

static int own_node(int pe)
{
    return pe;
}

static void serve_net(int pe)
{
    iso_net_poll(nets[pe], true);
}

/* Each reader asks for all that it may, before PE 0 answers any. */
TEST(a_target_holds_a_bounded_amount_for_its_readers)
{
    static char source[ISO_WIRE_MAX_DATA];
    static char dest[ISO_WIRE_MAX_DATA];
    char *bases[1][ISO_REGION_COUNT] = {{[ISO_REGION_HEAP] = source}};
    struct iso_lane *lanes[READERS + 1];
    fabric_open(&(struct fabric_config){READERS + 1, 1, .serve = serve_net});
    for (int pe = 0; pe <= READERS; pe++) {
        struct iso_net_config config = {
            fabric_link(pe),
            pe,
            READERS + 1,
            fabric_now,
            .batching = true,
            .ring_pe = -1,
            .node_of = own_node,
            .shared_regions = ~0U,
            .memory = {1, 0, bases, {[ISO_REGION_HEAP] = sizeof source}}};
        assert_int_equal(iso_net_open(&config, &nets[pe]), ISO_OK);
        lanes[pe] = iso_net_create_lane(nets[pe]);
        fabric_stall(pe, true);
    }
    for (int pe = 1; pe <= READERS; pe++) {
        while (iso_lane_issue(
            lanes[pe], &(struct iso_operation){ISO_OPERATION_GET,
                                               0,
                                               ISO_NET_NONBLOCKING,
                                               {{{0, ISO_REGION_HEAP}, dest, sizeof dest}}})) {
        }
    }
    for (int pe = 0; pe <= READERS; pe++)
        fabric_stall(pe, false);
    for (int pe = 1; pe <= READERS; pe++)
        iso_remote_quiet(lanes[pe], 0);
    size_t peak = iso_net_count(nets[0]).peak_batch_bytes;
    print_message("%d readers: %.1f MiB of batches\n", READERS, (double)peak / ISO_MIB);
    assert_in_range(peak, 8 * ISO_MIB, 64 * ISO_MIB);
    for (int pe = 0; pe <= READERS; pe++) {
        iso_net_close(nets[pe]);
        iso_lane_destroy(lanes[pe]);
    }
    fabric_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(batches_stay_full_and_memory_bounded_up_to_782_nodes),
        cmocka_unit_test(a_target_holds_a_bounded_amount_for_its_readers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
