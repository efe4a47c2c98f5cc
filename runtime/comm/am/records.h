/* How messages lie in a queue or a batch: back to back, in the hosts' byte order, unaligned.
 *
 * A record starts with a 16-bit tag. A message with the handle and the length of the one before it
 * has nothing more before its data, so 8 bytes travel as 10. */
#ifndef ISO_AM_RECORDS_H
#define ISO_AM_RECORDS_H

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

#include "base/compiler.h"

#define ISO_AM_MAX_BYTES 4096

#define ISO_AM_RANK_BITS 10

enum iso_am_tag {
    ISO_AM_RANKS = 1 << ISO_AM_RANK_BITS, /* a tag below this is the target's rank in its node */
    ISO_AM_HEADED = 0x4000,               /* plus the rank: the tag starts an iso_am_head */

    /* Only in queues. */
    ISO_AM_SOURCE = 0x8000, /* an iso_am_head, whose `id` is the PE that sent what follows */
    ISO_AM_NEXT_BLOCK,
};

struct iso_am_head {
    uint16_t tag;
    uint16_t bytes;
    uint32_t id; /* of the handle; never 0 */
};

#define ISO_AM_TAG_SIZE sizeof(uint16_t)

/* What a message counts for against credit and room: the most that it can take in a queue. */
static inline size_t iso_am_cost(size_t bytes)
{
    return bytes + 2 * sizeof(struct iso_am_head);
}

/* Equal for messages that can share a head, and never 0. */
static inline uint64_t iso_am_key(uint32_t id, size_t bytes)
{
    return (uint64_t)id << 16 | bytes;
}

static inline size_t iso_am_bytes_of(uint64_t key)
{
    return (uint16_t)key;
}

static inline unsigned iso_am_read_tag(const char *at)
{
    uint16_t tag;
    memcpy(&tag, at, sizeof tag);
    return tag;
}

static inline struct iso_am_head iso_am_read_head(const char *at)
{
    struct iso_am_head head;
    memcpy(&head, at, sizeof head);
    return head;
}

/* The writers return the end of what they wrote. */

static inline char *iso_am_write_tag(char *at, unsigned tag)
{
    memcpy(at, &(uint16_t){(uint16_t)tag}, ISO_AM_TAG_SIZE);
    return at + ISO_AM_TAG_SIZE;
}

static inline char *iso_am_write_head(char *at, struct iso_am_head head)
{
    memcpy(at, &head, sizeof head);
    return at + sizeof head;
}

/* Whether iso_am_copy makes no call. */
static inline bool iso_am_is_short(size_t bytes)
{
    return bytes >= 8 && bytes <= 16;
}

static inline void iso_am_copy(char *dest, const char *source, size_t bytes)
{
    if (ISO_LIKELY(iso_am_is_short(bytes))) {
        memcpy(dest, source, 8);
        if (bytes > 8)
            memcpy(dest + bytes - 8, source + bytes - 8, 8);
    } else if (bytes > 0) {
        memcpy(dest, source, bytes);
    }
}

/* `last_key` is that of the message before, or 0, and is updated. */
static inline __attribute__((always_inline)) char *iso_am_write(char *at, uint64_t *last_key,
                                                                uint64_t key, unsigned rank,
                                                                const void *message, size_t bytes)
{
    if (ISO_LIKELY(*last_key == key)) {
        at = iso_am_write_tag(at, rank);
    } else {
        *last_key = key;
        at = iso_am_write_head(at, (struct iso_am_head){(uint16_t)(ISO_AM_HEADED | rank),
                                                        (uint16_t)bytes, (uint32_t)(key >> 16)});
    }
    iso_am_copy(at, message, bytes);
    return at + bytes;
}

#endif
