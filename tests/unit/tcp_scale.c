/* One PE scatters adds over 782 others, through real sockets, and must stay small. The
 * sender is the whole transport. The receivers are in a child, and are the streams alone. */
#include <signal.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/os.h"
#include "runtime/comm/remote.h"
#include "tests/unit/random.h"
#include "tests/unit/require.h"
#include "tests/unit/tcp_job.h"
#include "tests/unit/unit.h"
#include "transport/net.h"
#include "transport/streams.h"

#define NODES 782
#define ADDS 4000000

struct node {
    struct iso_streams streams;
    struct iso_node_memory memory;
    char *bases[1][ISO_REGION_COUNT];
    uint64_t word;
};

static int node_of(int pe)
{
    return pe;
}

static void leave(void *owner, int pe, const char *cause)
{
    (void)owner, (void)pe, (void)cause;
    _exit(0);
}

static void open_node(struct node *node, int pe, int epoll)
{
    struct iso_link *link = tcp_job_join(pe);
    node->bases[0][ISO_REGION_HEAP] = (char *)&node->word;
    node->memory = (struct iso_node_memory){1, 0, node->bases, {[ISO_REGION_HEAP] = 8}};
    link->listener = (struct iso_link_listener){&node->streams, iso_streams_receive, NULL, leave};
    struct iso_streams_config config = {1, 0, link, &node->memory};
    REQUIRE(iso_streams_open(&node->streams, &config) == ISO_OK);
    struct epoll_event event = {EPOLLIN, {.ptr = node}};
    REQUIRE(epoll_ctl(epoll, EPOLL_CTL_ADD, link->descriptor, &event) == 0);
}

static _Noreturn void serve(int ready)
{
    static struct node nodes[NODES];
    int epoll = epoll_create1(0);
    REQUIRE(prctl(PR_SET_PDEATHSIG, SIGKILL) == 0);
    for (int index = 0; index < NODES; index++)
        open_node(&nodes[index], index + 1, epoll);
    REQUIRE(write(ready, "", 1) == 1);
    for (struct epoll_event event;;) {
        if (epoll_wait(epoll, &event, 1, -1) != 1)
            continue;
        struct iso_streams *streams = &((struct node *)event.data.ptr)->streams;
        streams->config.link->ops->poll(streams->config.link);
        iso_streams_transmit(streams);
    }
}

static size_t peak_memory(void)
{
    uint64_t kib;
    assert_true(iso_read_number("/proc/self/status", "VmHWM:", &kib));
    return kib * ISO_KIB;
}

static void scatter(struct iso_net *net)
{
    static uint64_t expected[NODES + 1];
    struct iso_lane *lane = iso_net_create_lane(net);
    struct iso_place word = {0, ISO_REGION_HEAP};
    uint64_t random = 1;
    for (size_t i = 1; i <= ADDS; i++) {
        int pe = 1 + (int)random_below(&random, NODES);
        iso_remote_atomic(lane, pe, word, &(struct iso_atomic){ISO_ATOMIC_ADD, 8, i, 0}, NULL, 0);
        expected[pe] += i;
    }
    iso_remote_quiet(lane, ISO_NET_ALL_PES);
    for (int pe = 1; pe <= NODES; pe++) {
        uint64_t sum = 0;
        iso_remote_get(lane, pe, &sum, word, sizeof sum, 0);
        iso_remote_quiet(lane, pe);
        assert_int_equal(sum, expected[pe]);
    }
    iso_lane_destroy(lane);
}

TEST(a_pe_with_782_connections_holds_at_most_64_mib)
{
    int ready[2];
    tcp_job_open(NODES + 1, false);
    assert_int_equal(pipe(ready), 0);
    pid_t child = fork();
    if (child == 0)
        serve(ready[1]);
    close(ready[1]);
    assert_int_equal(read(ready[0], &(char){0}, 1), 1);

    size_t before = peak_memory();
    struct iso_link *link = tcp_job_join(0);
    int idle = count_descriptors();
    struct iso_net *net;
    struct iso_net_config config = {link,
                                    0,
                                    NODES + 1,
                                    iso_now,
                                    .batching = true,
                                    .ring_pe = -1,
                                    .node_of = node_of,
                                    .shared_regions = ~0U};
    assert_int_equal(iso_net_open(&config, &net), ISO_OK);
    scatter(net);
    size_t held = peak_memory() - before;
    print_message("%d connections, %.1f MiB\n", count_descriptors() - idle, (double)held / ISO_MIB);
    assert_int_equal(count_descriptors() - idle, NODES);
    assert_int_equal(tcp_job.look_ups, NODES);
    assert_true(held <= 64 * ISO_MIB || iso_under_memory_tool());

    iso_net_close(net);
    link->ops->close(link);
    assert_int_equal(waitpid(child, NULL, 0), child);
    tcp_job_close();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_pe_with_782_connections_holds_at_most_64_mib),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
