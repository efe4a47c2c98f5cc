/* Operations on PEs whose memory is not mapped here, with the waiting that the transport leaves to
 * its caller. The flags are the transport's. */
#ifndef ISO_REMOTE_H
#define ISO_REMOTE_H

#include "transport/lane.h"

void iso_remote_put(struct iso_lane *lane, int pe, struct iso_place dest, const void *source,
                    size_t bytes, unsigned flags);
void iso_remote_get(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                    size_t bytes, unsigned flags);
void iso_remote_put_strided(struct iso_lane *lane, int pe, struct iso_place dest,
                            const void *source, const struct iso_strides *strides, unsigned flags);
void iso_remote_get_strided(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                            const struct iso_strides *strides, unsigned flags);

/* `fetched` is NULL, or receives the old value. */
void iso_remote_atomic(struct iso_lane *lane, int pe, struct iso_place word,
                       const struct iso_atomic *atomic, void *fetched, unsigned flags);

struct iso_piece {
    struct iso_place dest;
    const void *source;
    size_t bytes; /* may be 0 */
};

/* Up to ISO_MOST_PARTS puts, and then the atomic, which the target sees only after the data. */
void iso_remote_put_signal(struct iso_lane *lane, int pe, const struct iso_piece *pieces,
                           size_t count, struct iso_place word, const struct iso_atomic *signal,
                           unsigned flags);

/* A fence also orders the lane's records before later stores to the same node. */
void iso_remote_fence(struct iso_lane *lane);
void iso_remote_quiet(struct iso_lane *lane, int pe);
void iso_remote_reclaim(struct iso_lane *lane);

/* wait.c, or a test's own loop: issues it until it is accepted, and waits for its tickets. */
void iso_wait_issue(struct iso_lane *lane, struct iso_operation *operation);

#endif
