#include "tests/unit/scenario.h"

#include <sys/wait.h>
#include <unistd.h>

#include "base/log.h"
#include "tests/unit/unit.h"

const struct iso_place word = {64, ISO_REGION_HEAP};
struct iso_lane *lane;

void start(struct cluster_config config)
{
    config.fabric.longest_delay = config.fabric.shortest_delay + 10 * ISO_US;
    cluster_open(&config);
    lane = iso_net_create_lane(cluster_net(0));
    iso_net_flush(cluster_net(0), false);
}

void finish(void)
{
    iso_remote_quiet(lane, ISO_NET_ALL_PES);
    iso_lane_destroy(lane);
    cluster_close();
}

void add(struct iso_lane *on, int pe, size_t times)
{
    for (; times > 0; times--)
        iso_remote_atomic(on, pe, word, &(struct iso_atomic){ISO_ATOMIC_ADD, 8, 1, 0}, NULL, 0);
}

uint64_t value_on(int pe)
{
    return iso_word_load(cluster_memory(pe, word), 8);
}

uint64_t count_on(int pe, enum iso_counter counter)
{
    return iso_net_count(cluster_net(pe)).counters.of[counter];
}

void deliver(int source, struct iso_wire_header header, const char *body, size_t bytes)
{
    char message[100];
    const struct iso_link_listener *listener = &fabric_link(0)->listener;
    memcpy(iso_wire_write(message, &header, sizeof header), body, bytes);
    listener->receive(listener->owner, source, message, sizeof header + bytes, 0);
}

static const char *expected_message;
uint64_t earliest, latest;

static void judge(const struct iso_text *message, enum iso_fault fault)
{
    bool right = fault == ISO_FAULT_NETWORK && strstr(message->chars, expected_message) &&
                 fabric_now() >= earliest && fabric_now() <= latest;
    if (!right)
        iso_text_print(message);
    _exit(!right);
}

bool expect_ending(const char *message)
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
