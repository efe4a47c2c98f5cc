/* Applies a batch's records to the memory of this node's PEs, checking each as it goes. Whatever
 * the bytes are, it touches nothing outside the regions. It keeps no state. */
#ifndef ISO_DECODE_H
#define ISO_DECODE_H

#include "transport/wire.h"

/* This node's symmetric memory as this PE maps it. A region has one size on all who map it. */
struct iso_node_memory {
    unsigned ranks;
    unsigned own_rank;
    char *(*bases)[ISO_REGION_COUNT]; /* by rank; NULL where it is not mapped */
    size_t sizes[ISO_REGION_COUNT];
};

/* Where answers go. The decoder writes them at the cursor. */
struct iso_answers {
    char *cursor;
    char *limit;
    void (*make_room)(struct iso_answers *answers, size_t bytes);
    void (*add_payload)(struct iso_answers *answers, const void *data, size_t bytes);
    void (*pack_key)(struct iso_answers *answers, void *start, size_t bytes,
                     struct iso_wire_key *key);
    size_t records; /* that have been applied */
};

/* Returns NULL, or what is wrong with the record at which it stopped. */
const char *iso_decode(const struct iso_node_memory *memory, struct iso_answers *answers,
                       const char *records, size_t bytes);

/* Where the data goes if the bytes are just the start of a put of that length, and else NULL. */
char *iso_decode_put(const struct iso_node_memory *memory, const char *record, size_t bytes,
                     size_t length);

/* The size of such a start. */
static inline size_t iso_decode_put_size(const char *record)
{
    return ISO_WIRE_NEAR_SIZE + (*record & ISO_WIRE_FAR ? sizeof(uint64_t) : 0) + sizeof(uint32_t);
}

#endif
