/* The format of a batch, and its decoder. A batch is a header and then records, each followed by
 * its payload padded to 8 bytes, in the hosts' byte order. */
#ifndef ISO_WIRE_H
#define ISO_WIRE_H

#include "base/arith.h"
#include "base/memory.h"

#define ISO_WIRE_BATCH_SIZE (32 * ISO_KIB)
#define ISO_WIRE_MAX_DATA (16 * ISO_KIB) /* that one record carries or asks for */
/* A batch may end in a longer put or answer to a get, of whole words, which is lent: sent from
 * where it lies. The two together fit in one of UCX's TCP segments. */
#define ISO_WIRE_MAX_LENT (220 * ISO_KIB)

struct iso_wire_header {
    uint64_t token;
    uint32_t source;
    uint32_t sequence;     /* counts from 1 for each ordered pair of PEs */
    uint32_t acknowledged; /* the last batch from the receiver that the source has applied */
    uint32_t wants_answer;
};

enum iso_wire_kind {
    ISO_WIRE_PUT,         /* payload: the data */
    ISO_WIRE_PUT_STRIDED, /* payload: an iso_wire_stride, then the data, packed */
    ISO_WIRE_GET,
    ISO_WIRE_GET_STRIDED, /* payload: an iso_wire_stride */
    ISO_WIRE_ATOMIC,      /* payload: the operand, and the expected value of a compare-and-swap */
    ISO_WIRE_FETCH,       /* the same, and it is answered */
    ISO_WIRE_KEY,         /* asks for the remote key of the extent around the offset */
    ISO_WIRE_REPLY,       /* payload: the answer to the oldest request that has none yet */
    ISO_WIRE_KIND_COUNT
};

struct iso_wire_record {
    uint8_t kind;
    uint8_t region;
    uint16_t op;     /* of an atomic */
    uint32_t length; /* of the data, or the word's width */
    uint64_t offset;
};

struct iso_wire_stride {
    uint64_t stride; /* at the target */
    uint64_t block;
};

/* The answer to ISO_WIRE_KEY. */
struct iso_wire_key {
    uint64_t address; /* of the extent, or 0 if it cannot be registered */
    char packed[1016];
};

static inline size_t iso_wire_payload_size(const struct iso_wire_record *record)
{
    switch (record->kind) {
    case ISO_WIRE_PUT:
    case ISO_WIRE_REPLY:
        return iso_round_up(record->length, 8);
    case ISO_WIRE_PUT_STRIDED:
        return sizeof(struct iso_wire_stride) + iso_round_up(record->length, 8);
    case ISO_WIRE_GET_STRIDED:
        return sizeof(struct iso_wire_stride);
    case ISO_WIRE_ATOMIC:
    case ISO_WIRE_FETCH:
        return record->op == ISO_ATOMIC_COMPARE_SWAP ? 16 : 8;
    default:
        return 0;
    }
}

/* What the decoder needs from the receiver. `peer` is passed through. */
struct iso_wire_receiver {
    const struct iso_region *regions; /* ISO_REGION_COUNT of them */
    void *peer;
    /* The length of the answer that the index-th open request awaits, or 0 if there is none. */
    size_t (*awaited)(void *peer, size_t index);
    void (*take_reply)(void *peer, const void *data);
    /* Room for an answer, which the decoder fills at once. */
    void *(*make_reply)(void *peer, size_t bytes);
    void (*lend_reply)(void *peer, const void *data, size_t bytes);
    void (*make_key)(struct iso_place place, struct iso_wire_key *key);
};

/* Checks all the records before it applies any. Returns NULL, or why it wrote nothing. */
const char *iso_wire_apply(const struct iso_wire_receiver *receiver, const char *records,
                           size_t bytes);

enum iso_wire_verdict {
    ISO_WIRE_ACCEPTED,
    ISO_WIRE_FOREIGN, /* not from this job */
    ISO_WIRE_MALFORMED,
};

enum iso_wire_verdict iso_wire_read_header(const void *batch, size_t bytes, uint64_t token,
                                           int n_pes, struct iso_wire_header *header);

#endif
