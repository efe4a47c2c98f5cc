/* One PE's transport, over a link that its caller owns. From the top down:
 *
 *     operations, ordering   puts, gets and atomics become records; fence and quiet
 *     writer, lane, pacing   a context's open batches, and when they leave
 *     parcels                batches that are filled and read above the transport
 *     routes                 which PE of a node receives them
 *     rma, keys              transfers that the link carries itself
 *     engine, progress       the lock, polling, and the progress thread
 *     streams, liveness      order, credit, acknowledgement; outages and lost peers
 *     wire, decode           the format
 *
 * Any thread may call at any time. A lost peer ends the job. */
#ifndef ISO_NET_H
#define ISO_NET_H

#include "transport/decode.h"
#include "transport/operations.h"
#include "transport/parcels.h"

struct iso_net;

struct iso_net_config {
    struct iso_link *link;
    int pe;
    int n_pes;
    uint64_t token;        /* the job's secret; a message without it is ignored */
    uint64_t first_number; /* from which all PEs' streams count */
    bool batching;
    uint64_t peer_timeout; /* 0 is none */
    int ring_pe;           /* one to keep in touch with even if there is no traffic, or -1 */

    int (*node_of)(int pe);        /* the lowest of the PEs that map each other's heaps */
    unsigned shared_regions;       /* a bit for each that they all map */
    struct iso_node_memory memory; /* the caller keeps the table of bases */

    const struct iso_courier *courier; /* or NULL, and then a parcel is refused */

    void (*host_of)(int pe, char *name, size_t room);
    void (*place_thread)(void); /* called by the progress thread; with NULL there is none */
};

struct iso_net_counts {
    size_t streams;
    size_t peak_batch_bytes;
    size_t incomplete; /* batches and transfers that a quiet would wait for */
    int incomplete_peers;
    int busiest_pe; /* which has the most of them */
};

iso_status iso_net_open(const struct iso_net_config *config, struct iso_net **made);

/* Disconnects the link. The lanes must be complete, and are destroyed by their owners. */
void iso_net_close(struct iso_net *net);

/* Disconnects the link as the process ends. A thread that calls in afterwards waits for ever. */
void iso_net_abandon(struct iso_net *net);

/* Keeps every thread out of the link and the launcher, as the process is about to end. */
void iso_net_freeze(struct iso_net *net);

/* NULL if memory ran out. */
struct iso_lane *iso_net_create_lane(struct iso_net *net);

/* For iso_lane_try_word. */
const uint32_t *iso_net_route_table(const struct iso_net *net);

/* A region may grow. */
void iso_net_resize_region(struct iso_net *net, unsigned region, size_t size);

/* For the link's owner, who may then call it. */
void iso_net_lock_link(struct iso_net *net);
void iso_net_unlock_link(struct iso_net *net);

/* Completes what all lanes have issued so far, but for one that a thread never leaves. */
void iso_net_complete_all(struct iso_net *net);

/* From now on, all peers have started, and must answer. */
void iso_net_expect_answers(struct iso_net *net);

/* From now on, peers may go away. Takes no lock. */
void iso_net_expect_silence(struct iso_net *net);

/* Whether the calling thread was interrupted inside the transport, or that lane. */
bool iso_net_is_held_here(const struct iso_net *net, const struct iso_lane *lane);

/* Whether anything has yet to leave, or to be answered. */
bool iso_net_is_moving(struct iso_net *net);

/* The thread is about to send and then wait. iso_net_end_wait must follow. */
void iso_net_expect_wait(struct iso_net *net);

/* A wait for another PE begins, which sends the thread's open batches; polls; and ends. */
void iso_net_begin_wait(struct iso_net *net);
void iso_net_poll(struct iso_net *net);
void iso_net_end_wait(struct iso_net *net);

/* For a caller that may or may not be waiting: polls, and sends the thread's batches if it has
 * issued nothing since the previous call. */
void iso_net_test(struct iso_net *net);

/* A count that changes whenever something arrives or completes. */
uint64_t iso_net_activity(const struct iso_net *net);

struct iso_net_counts iso_net_count(struct iso_net *net);

#endif
