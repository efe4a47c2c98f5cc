/* Operations on PEs whose memory is not mapped here. Any thread may call on any lane at any time.
 *
 * Small ones become records, which a CPU of the target's node applies in the order of their lane.
 * Large ones do too, unless the link has RDMA; that also carries lone puts and blocking gets. */
#ifndef ISO_OPERATIONS_H
#define ISO_OPERATIONS_H

#include "transport/lane.h"

enum iso_net_flags {
    ISO_NET_NONBLOCKING = 1, /* the local buffer is not needed until the next quiet */
    ISO_NET_MORE = 2,        /* more operations follow at once, so this one is not alone */
    ISO_NET_UNTRACKED = 4,   /* the library's own signal: quiet need not wait for it */
    ISO_NET_RECLAIMED = 8,   /* beside NONBLOCKING: a put's source is in use until a reclaim */
};

#define ISO_NET_ALL_PES (-1)

void iso_lane_put(struct iso_lane *lane, int pe, struct iso_place dest, const void *source,
                  size_t bytes, unsigned flags);
void iso_lane_get(struct iso_lane *lane, int pe, void *dest, struct iso_place source, size_t bytes,
                  unsigned flags);
void iso_lane_put_strided(struct iso_lane *lane, int pe, struct iso_place dest, const void *source,
                          const struct iso_strides *strides, unsigned flags);
void iso_lane_get_strided(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                          const struct iso_strides *strides, unsigned flags);

/* `fetched` is NULL, or receives the old value. */
void iso_lane_atomic(struct iso_lane *lane, int pe, struct iso_place word,
                     const struct iso_atomic *atomic, void *fetched, unsigned flags);

struct iso_piece {
    struct iso_place dest;
    const void *source;
    size_t bytes; /* may be 0 */
};

#define ISO_MOST_PIECES 2

/* The puts, and then the atomic, which the target sees only after all the data. */
void iso_lane_put_signal(struct iso_lane *lane, int pe, const struct iso_piece *pieces,
                         size_t count, struct iso_place word, const struct iso_atomic *signal,
                         unsigned flags);

/* ordering.c. A fence also orders the lane's records before later stores to the same node. */
void iso_lane_fence(struct iso_lane *lane);
void iso_lane_quiet(struct iso_lane *lane, int pe);

/* Ships everything, and waits until the sources of ISO_NET_RECLAIMED puts are free. Unlike a quiet,
 * it needs no acknowledgement of their batches. */
void iso_lane_reclaim(struct iso_lane *lane);

/* ordering.c, for operations.c. These need no lock. */

/* Completes the lane's RMA puts to the PE. */
void iso_lane_complete_transfers(struct iso_lane *lane, int pe);

/* Completes the records that a fence has put before a transfer to the PE. */
void iso_lane_order_transfer(struct iso_lane *lane, int pe);

#endif
