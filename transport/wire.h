/* The format of messages. Each is a header and a body, in the hosts' byte order, with no padding.
 *
 * A record starts with 7 bytes: its kind, the target's rank in the receiver's node, and an offset
 * in the heap or the globals. Any other place takes 8 more. A put or an add of a long is 15 bytes,
 * and a get is 7. */
#ifndef ISO_WIRE_H
#define ISO_WIRE_H

#include <endian.h>

#include "base/arith.h"
#include "base/memory.h"
#include "transport/link.h"

#define ISO_WIRE_MAX_DATA (16 * ISO_KIB)     /* that is copied for one record */
#define ISO_WIRE_MAX_PAYLOAD (256 * ISO_KIB) /* that is not, if the link takes as much */

/* A *short* put or get is longer than a word and at most this long, and is copied with no call. */
#define ISO_WIRE_MAX_SHORT 256

enum iso_wire_type {
    ISO_WIRE_CONTROL, /* no body, and no number in the stream */
    ISO_WIRE_RECORDS,
    ISO_WIRE_REPLIES,  /* whole answers to the oldest open requests, back to back */
    ISO_WIRE_MESSAGES, /* active messages, which the transport does not read */
    ISO_WIRE_TYPE_COUNT
};

struct iso_wire_header {
    uint32_t sequence;     /* the low bits of the message's number in its stream */
    uint32_t acknowledged; /* and of the last from the receiver that the source has applied */
    uint16_t generation;   /* of the source's connection */
    uint8_t type;
    uint8_t wants_acknowledgement;
};

enum iso_wire_kind {
    /* Plus an iso_atomic_op. Then the operand, and the expected value of a compare-and-swap. */
    ISO_WIRE_UPDATE = 0,
    ISO_WIRE_FETCH = ISO_ATOMIC_OP_COUNT, /* the same, answered with the old value */

    /* Two of those combinations mean nothing as atomics, and serve for plain words. */
    ISO_WIRE_GET_WORD = ISO_WIRE_UPDATE + ISO_ATOMIC_FETCH,
    ISO_WIRE_PUT_WORD = ISO_WIRE_UPDATE + ISO_ATOMIC_SET,

    /* These go on with a 32-bit length. */
    ISO_WIRE_PUT = 2 * ISO_ATOMIC_OP_COUNT, /* then the data */
    ISO_WIRE_GET,
    ISO_WIRE_PUT_STRIDED, /* then an iso_wire_stride, and the data, packed */
    ISO_WIRE_GET_STRIDED, /* then an iso_wire_stride */
    ISO_WIRE_KEY,         /* answered with an iso_wire_key for the range */
    ISO_WIRE_KIND_COUNT
};

/* The first byte of a record. */
#define ISO_WIRE_KIND_MASK 0x1fU
#define ISO_WIRE_WIDE 0x20U    /* a word has 8 bytes, not 4 */
#define ISO_WIRE_GLOBALS 0x40U /* the region, unless the place is far */
#define ISO_WIRE_FAR 0x80U     /* the offset is a region, and 8 bytes of offset follow */

#define ISO_WIRE_RANK_BITS 10
#define ISO_WIRE_OFFSET_SHIFT (8 + ISO_WIRE_RANK_BITS)
#define ISO_WIRE_NEAR_SIZE 7
#define ISO_WIRE_NEAR_LIMIT ((size_t)1 << (8 * ISO_WIRE_NEAR_SIZE - ISO_WIRE_OFFSET_SHIFT))

struct __attribute__((packed)) iso_wire_stride {
    uint64_t stride; /* at the target */
    uint32_t block;
};

/* What a PE needs to reach a range of another's memory with no help from its CPU. */
struct iso_wire_key {
    uint64_t address; /* of the range, or 0 if it cannot be registered */
    char packed[ISO_LINK_KEY_SIZE];
};

/* The most that a record takes beside the data of a put. */
#define ISO_WIRE_MAX_OVERHEAD (ISO_WIRE_NEAR_SIZE + 3 * sizeof(uint64_t))

static inline bool iso_wire_is_near(struct iso_place place)
{
    return place.offset < ISO_WIRE_NEAR_LIMIT &&
           (place.region == ISO_REGION_HEAP || place.region == ISO_REGION_GLOBALS);
}

static inline bool iso_wire_is_word(size_t bytes)
{
    return bytes == 8 || bytes == 4;
}

static inline bool iso_wire_is_short(size_t bytes)
{
    return bytes - (sizeof(uint64_t) + 1) < ISO_WIRE_MAX_SHORT - sizeof(uint64_t);
}

/* From the program, which has often just written it word by word: see isoheap_copy_words. */
static inline void iso_wire_pack_short(char *dest, const char *source, size_t bytes)
{
    typedef uint64_t __attribute__((may_alias, aligned(1))) word;
    for (size_t at = 0; at + sizeof(word) < bytes; at += sizeof(word))
        *(word *)(dest + at) = *(const volatile word *)(source + at);
    memcpy(dest + bytes - sizeof(word), source + bytes - sizeof(word), sizeof(word));
}

/* In as few stores as may be, since each holds a place in the CPU until its line has come. */
static inline void iso_wire_unpack_short(char *dest, const char *source, size_t bytes)
{
    if (bytes < 16) {
        memcpy(dest, source, 8);
        memcpy(dest + bytes - 8, source + bytes - 8, 8);
        return;
    }
    for (size_t at = 0; at + 16 < bytes; at += 16) {
        memcpy(dest + at, source + at, 16);
        __asm__(""); /* or the loop would become a call */
    }
    memcpy(dest + bytes - 16, source + bytes - 16, 16);
}

static inline unsigned iso_wire_word_kind(unsigned kind, size_t width)
{
    return kind | (width == 8 ? ISO_WIRE_WIDE : 0);
}

static inline uint64_t iso_wire_read_word(const char *at, size_t width)
{
    uint64_t wide;
    uint32_t narrow;
    memcpy(width == 8 ? (void *)&wide : (void *)&narrow, at, width);
    return width == 8 ? wide : narrow;
}

/* The writers return the end of what they wrote. Those of a place store one byte beyond it. */

static inline char *iso_wire_write(char *at, const void *data, size_t bytes)
{
    memcpy(at, data, bytes);
    return at + bytes;
}

static inline char *iso_wire_write_head(char *at, unsigned kind, unsigned rank, size_t offset)
{
    uint64_t head = htole64(kind | rank << 8 | offset << ISO_WIRE_OFFSET_SHIFT);
    return iso_wire_write(at, &head, sizeof head) - 1;
}

static inline char *iso_wire_write_near(char *at, unsigned kind, unsigned rank,
                                        struct iso_place place)
{
    kind |= place.region == ISO_REGION_GLOBALS ? ISO_WIRE_GLOBALS : 0;
    return iso_wire_write_head(at, kind, rank, place.offset);
}

static inline char *iso_wire_write_place(char *at, unsigned kind, unsigned rank,
                                         struct iso_place place)
{
    if (iso_wire_is_near(place))
        return iso_wire_write_near(at, kind, rank, place);
    at = iso_wire_write_head(at, kind | ISO_WIRE_FAR, rank, place.region);
    return iso_wire_write(at, &place.offset, sizeof place.offset);
}

static inline char *iso_wire_write_word(char *at, uint64_t value, size_t width)
{
    uint32_t narrow = (uint32_t)value;
    return width == 8 ? iso_wire_write(at, &value, 8) : iso_wire_write(at, &narrow, 4);
}

static inline char *iso_wire_write_operands(char *at, const struct iso_atomic *atomic)
{
    if (atomic->op != ISO_ATOMIC_FETCH)
        at = iso_wire_write_word(at, atomic->operand, atomic->width);
    if (atomic->op == ISO_ATOMIC_COMPARE_SWAP)
        at = iso_wire_write_word(at, atomic->expected, atomic->width);
    return at;
}

static inline char *iso_wire_write_range(char *at, unsigned kind, unsigned rank,
                                         struct iso_place place, size_t bytes)
{
    return iso_wire_write_word(iso_wire_write_place(at, kind, rank, place), bytes, 4);
}

#endif
