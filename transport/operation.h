/* An operation on a PE whose memory is not mapped here. Any thread may issue one on any lane:
 *
 *     while (!iso_lane_issue(lane, &operation))
 *         wait for operation.ticket;
 *     wait for operation.ticket;
 *
 * Small ones become records, which a CPU of the target's node applies in the order of their lane.
 * Large ones do too, unless the link has RMA; that also carries lone puts and blocking gets. */
#ifndef ISO_OPERATION_H
#define ISO_OPERATION_H

#include "transport/batch.h"
#include "transport/ticket.h"

struct iso_lane;

enum iso_operation_kind {
    ISO_OPERATION_PUT, /* the parts, and then the atomic, which is seen only after all the data */
    ISO_OPERATION_GET,
    ISO_OPERATION_QUIET,   /* completes what the lane has sent to the PE, or to ISO_NET_ALL_PES */
    ISO_OPERATION_FENCE,   /* for when iso_lane_try_fence is not enough */
    ISO_OPERATION_RECLAIM, /* frees the sources of ISO_NET_RECLAIMED puts, with no round trip */
};

enum iso_net_flags {
    ISO_NET_NONBLOCKING = 1, /* the local buffer is not needed until the next quiet */
    ISO_NET_MORE = 2,        /* more operations follow at once, so this one is not alone */
    ISO_NET_UNTRACKED = 4,   /* the library's own signal: quiet need not wait for it */
    ISO_NET_RECLAIMED = 8,   /* beside NONBLOCKING: a put's source is in use until a reclaim */
    ISO_NET_SIGNAL = 16,     /* a peer is likely to wait for the atomic */
    ISO_NET_IN_TASK = 32,    /* even if it blocks, other tasks will add to its batch */
};

#define ISO_NET_ALL_PES (-1)
#define ISO_MOST_PARTS 2

/* What is left to move. */
struct iso_part {
    struct iso_place remote;
    char *local;
    size_t bytes; /* without the gaps of strides; may be 0 */
    enum {
        ISO_BY_COPY,
        ISO_BY_ZERO_COPY,
        ISO_BY_RMA
    } way;
};

/* It stays in place from the first call until its last ticket is due. */
struct iso_operation {
    enum iso_operation_kind kind;
    int pe;
    unsigned flags;
    struct iso_part parts[ISO_MOST_PARTS];
    const struct iso_strides *strides; /* or NULL; of a lone part, and at most a record a block */
    const struct iso_atomic *atomic;   /* or NULL */
    struct iso_place word;
    void *fetched; /* NULL, or receives the old value */

    /* The rest starts zeroed, and is the transport's to write. */
    struct iso_ticket ticket;
    enum {
        ISO_STAGE_NEW,
        ISO_STAGE_RMA,
        ISO_STAGE_RECORDS,
        ISO_STAGE_SOURCES
    } stage;
    bool is_alone; /* it begins a burst */
    bool has_zero_copy;
    bool has_stalled;
    size_t size;        /* of its parts when it began */
    uint64_t fences;    /* the lane's count when it began */
    uint64_t completes; /* the lane's work up to this serial; 0 until it needs any */
    uint64_t transfers; /* by RMA, that it has started */
    uint64_t released;  /* and that are done with the local memory, if it blocks */
    struct iso_sources sources;
};

static inline bool iso_operation_is_awaited(const struct iso_operation *operation)
{
    return (operation->kind == ISO_OPERATION_GET || operation->fetched) &&
           !(operation->flags & ISO_NET_NONBLOCKING);
}

/* False if it is refused, perhaps after a part was taken. A ticket comes with that, and with an
 * operation that is accepted but blocks for an answer. */
bool iso_lane_issue(struct iso_lane *lane, struct iso_operation *operation);

/* Orders the lane's records before its later ones. False if it must also order something that runs
 * beside the streams, which takes an operation. */
bool iso_lane_try_fence(struct iso_lane *lane);

/* The rest is for the transport's own files. These need the lane's lock, and give the operation a
 * ticket if they return false. */

/* writer.c: turns what is left into records. */
bool iso_lane_write(struct iso_lane *lane, struct iso_operation *operation);

/* ordering.c: the operation's kind is one of the last three. */
bool iso_lane_order(struct iso_lane *lane, struct iso_operation *operation);

/* Completes the records that a fence has put before a transfer to the operation's PE. */
bool iso_lane_order_transfer(struct iso_lane *lane, struct iso_operation *operation);

/* Completes the lane's RMA puts to that PE. */
bool iso_lane_complete_transfers(struct iso_lane *lane, struct iso_operation *operation);

bool iso_lane_reclaim(struct iso_lane *lane, struct iso_operation *operation,
                      struct iso_sources *sources);

#endif
