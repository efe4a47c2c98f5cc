/* A batch is the buffer of one message. Its body grows up from the header, and the list of where
 * answers are to go grows down from the end. Sizes are powers of two, so that a thin stream costs
 * little. One pool serves all of a PE's streams, under the engine's lock.
 *
 * A *zero-copy* batch also has a payload, which is sent from where it lies in the program. */
#ifndef ISO_BATCH_H
#define ISO_BATCH_H

#include "transport/completion.h"
#include "transport/link.h"
#include "transport/wire.h"

#define ISO_BATCH_SMALLEST 9 /* as powers of two, bookkeeping included */
#define ISO_BATCH_LARGEST 16
#define ISO_PAYLOAD_LARGEST 18

/* Where an answer goes. One that is scattered has a second entry, with the stride. */
struct iso_awaited {
    union {
        char *dest;
        size_t stride;
    };
    uint32_t length;
    uint32_t block; /* 0 if it is one piece */
};

/* The zero-copy batches that have left, and whose sources a caller wants back before a quiet. */
LIST_HEAD(iso_sources, iso_batch);

struct iso_batch {
    struct iso_link_request request; /* first, so that a request is its batch */
    struct iso_batch *next;
    struct iso_pending pending;
    struct iovec parts[ISO_LINK_PARTS];

    struct iso_awaited *awaited; /* just above the next to be answered */
    struct iso_awaited *last_awaited;
    uint32_t in_flight; /* the bytes that it ties up, at both ends */
    uint32_t answers;   /* those of them that the target copies */

    uint64_t *completions; /* NULL, or a count that tickets wait for, and that it adds one to */
    struct iso_sources *sources; /* or NULL */
    LIST_ENTRY(iso_batch) source_entry;
    bool owns_payload; /* which is then a copy */
    bool asks;         /* for an acknowledgement */
    bool was_sent;
    bool is_retired;
    unsigned char order; /* of its size */
    unsigned sends;      /* that the link has not finished */

    struct iso_wire_header header;
    char body[];
};

struct iso_batch_pool {
    void *spare[ISO_PAYLOAD_LARGEST + 1]; /* lists, linked through their first words */
    size_t spare_bytes;
    size_t bytes; /* spare or not */
    size_t peak_bytes;
};

static inline size_t iso_batch_size(const struct iso_batch *batch)
{
    return (size_t)1 << batch->order;
}

static inline char *iso_batch_end(struct iso_batch *batch)
{
    return (char *)batch + iso_batch_size(batch);
}

/* The least order whose body holds that much. */
static inline unsigned iso_batch_order_for(size_t bytes)
{
    return (unsigned)iso_max(iso_log2(offsetof(struct iso_batch, body) + bytes - 1) + 1,
                             ISO_BATCH_SMALLEST);
}

/* The message will have this data at `cursor`. A batch takes one payload. */
void iso_batch_set_payload(struct iso_batch *batch, const char *cursor, const void *data,
                           size_t bytes);

static inline size_t iso_batch_payload(const struct iso_batch *batch)
{
    return batch->parts[1].iov_len;
}

/* Puts a copy in the payload's place. The link must not have the batch. */
void iso_batch_copy_payload(struct iso_batch_pool *pool, struct iso_batch *batch);

/* Ends the filling, with the body up to `cursor` and the awaited answers from `limit`. */
void iso_batch_seal(struct iso_batch *batch, enum iso_wire_type type, const char *cursor,
                    char *limit);

struct iso_batch *iso_batch_take(struct iso_batch_pool *pool, unsigned order);
void iso_batch_give_back(struct iso_batch_pool *pool, struct iso_batch *batch);
void iso_batch_pool_empty(struct iso_batch_pool *pool);

#endif
