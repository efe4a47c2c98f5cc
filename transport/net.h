/* One PE's transport, over a link that its caller owns. From the top down:
 *
 *     operation, ordering    the way of a put, get or atomic; fence and quiet
 *     writer, lane           records, in a context's open batches
 *     pacing                 when those leave, and the batches of active messages
 *     routes                 which PE of a node receives them
 *     rma, keys, registry    transfers that the link carries itself
 *     engine, progress       the lock, polling, and the progress thread
 *     streams, liveness      order, credit, acknowledgement; outages and lost peers
 *     wire, decode           the format
 *
 * Any thread may call at any time. Nothing here waits for a peer or for the link: ticket.h says
 * what a caller gets instead. A lost peer ends the job. */
#ifndef ISO_NET_H
#define ISO_NET_H

#include "transport/lane.h"

struct iso_net;

struct iso_net_config {
    struct iso_link *link;
    int pe;
    int n_pes;
    uint64_t (*now)(void);
    uint64_t first_number; /* from which all PEs' streams count */
    bool batching;
    uint64_t peer_timeout; /* 0 is none */
    int ring_pe;           /* one to keep in touch with even if there is no traffic, or -1 */

    int (*node_of)(int pe);        /* the lowest of the PEs that map each other's heaps */
    unsigned shared_regions;       /* a bit for each that they all map */
    struct iso_node_memory memory; /* the caller keeps the table of bases */

    iso_message_handler *message_handler; /* called with the link's lock */
    void (*note_pinned)(void *start, size_t bytes);
    void (*host_of)(int pe, char *name, size_t room);
    bool (*postpones_loss)(int pe); /* see liveness.h */
    void (*place_thread)(void);     /* called by the progress thread; with NULL there is none */
};

struct iso_net_counts {
    struct iso_counters counters;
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

/* For the link's owner, who may then call it, and for a sender of active messages. */
void iso_net_lock_link(struct iso_net *net);
void iso_net_unlock_link(struct iso_net *net);

/* A quiet of all lanes. The first ships their batches, and returns false if some lane was in use.
 * The second says whether all that had been shipped by then is complete. */
bool iso_net_ship_all(struct iso_net *net);
bool iso_net_is_complete(struct iso_net *net);

/* From now on, all peers have started, and must answer. */
void iso_net_expect_answers(struct iso_net *net);

/* From now on, peers may go away. Takes no lock. */
void iso_net_expect_silence(struct iso_net *net);

/* Whether the calling thread was interrupted inside the transport, or that lane. */
bool iso_net_is_held_here(const struct iso_net *net, const struct iso_lane *lane);

/* Whether anything has yet to arrive, or to be answered. */
bool iso_net_is_moving(struct iso_net *net);

/* Sends the calling thread's batches; with `if_idle`, only if it has added nothing to them since
 * the last such call. */
void iso_net_flush(struct iso_net *net, bool if_idle);

/* A thread that `will_go_on` polling calls iso_net_end_wait when it stops. It may call
 * iso_net_expect_wait first, before it sends what it will wait for. */
void iso_net_poll(struct iso_net *net, bool will_go_on);
void iso_net_expect_wait(struct iso_net *net);
void iso_net_end_wait(struct iso_net *net);

/* A count that grows whenever something arrives or completes. */
uint64_t iso_net_events(const struct iso_net *net);

struct iso_net_counts iso_net_count(struct iso_net *net);

/* Batches of active messages are filled and read above the transport. They share their stream's
 * order and are delivered once, but no quiet waits for them and they claim no credit: their sender
 * bounds what is under way, and the handler must take each as it arrives. */
#define ISO_NET_MAX_MESSAGE_BATCH (ISO_LINK_SHORT_MESSAGE - sizeof(struct iso_batch))

struct iso_pacing *iso_net_pacing(struct iso_net *net);

/* The PE that receives this one's batches for the given PE's node. */
int iso_net_counterpart(const struct iso_net *net, int pe);

/* These need the link's lock. The first copies the batch. */
void iso_net_ship_messages(struct iso_net *net, int pe, const void *messages, size_t bytes,
                           enum iso_counter reason);
void iso_net_count_stall(struct iso_net *net);

#endif
