/* Six PEs on nodes of 3, 1 and 2, each with a whole transport, joined by the test fabric. */
#ifndef TESTS_CLUSTER_H
#define TESTS_CLUSTER_H

#include "runtime/comm/remote.h"
#include "tests/unit/fabric.h"
#include "transport/net.h"

#define CLUSTER_PES 6
#define CLUSTER_REGION_SIZE (3 * ISO_MIB)

struct cluster_config {
    struct fabric_config fabric; /* less `pes` and `serve` */
    bool has_threads;            /* progress threads, and real time */
    bool has_private_globals;
    bool is_unbatched;
    uint64_t first_number;
    uint64_t peer_timeout;
    void (*program)(int pe); /* optional; runs each time that a PE has been served */
};

void cluster_open(const struct cluster_config *config);
void cluster_close(void);

struct iso_net *cluster_net(int pe);
int cluster_node_of(int pe);

/* The heap and the globals start as zeros. */
char *cluster_memory(int pe, struct iso_place place);

/* Lets simulated time pass while the PE is served, but issues nothing. */
void cluster_run_for(int pe, uint64_t time);

#endif
