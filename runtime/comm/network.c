#include "runtime/comm/network.h"

#include "runtime/comm/context.h"
#include "runtime/comm/wait.h"
#include "transport/net.h"

struct iso_net *iso_network;

void iso_comm_await_delivery(void)
{
    struct iso_wait wait = {.is_for_transport = true};
    while (iso_network && iso_net_is_moving(iso_network))
        iso_wait_step(&wait);
    iso_wait_end(&wait);
}

void iso_comm_expect_silence(void)
{
    if (iso_network)
        iso_net_expect_silence(iso_network);
}

bool iso_comm_is_held_here(void)
{
    return iso_facts->networked && iso_net_is_held_here(iso_network, iso_default_context()->lane);
}

struct iso_comm_backlog iso_comm_backlog(void)
{
    struct iso_net_counts counts = {0};
    if (iso_network)
        counts = iso_net_count(iso_network);
    return (struct iso_comm_backlog){counts.incomplete, counts.incomplete_peers, counts.busiest_pe};
}

struct iso_counters iso_comm_counters(void)
{
    return iso_network ? iso_net_count(iso_network).counters : (struct iso_counters){0};
}

void iso_comm_freeze(void)
{
    if (iso_network)
        iso_net_freeze(iso_network);
}

void iso_comm_close(void)
{
    if (iso_network)
        iso_net_abandon(iso_network);
}
