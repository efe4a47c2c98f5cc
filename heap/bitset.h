/* A sparse set of indices that finds a neighbour in a few steps, however far away it is. Each level
 * has one bit for each word of the level below. Only the words that are used take memory. */
#ifndef ISO_BITSET_H
#define ISO_BITSET_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

#define ISO_BITSET_NONE SIZE_MAX

struct iso_bitset {
    uint64_t *levels[11];
    unsigned depth;
    size_t mapped;
};

/* Holds the indices from 0 to `last`. */
iso_status iso_bitset_create(size_t last, struct iso_bitset *set);
void iso_bitset_destroy(struct iso_bitset *set);

static inline bool iso_bitset_has(const struct iso_bitset *set, size_t index)
{
    return (set->levels[0][index / 64] >> (index % 64)) & 1;
}

/* Cheaper than the next two, for a set in which nobody will look for neighbours. */
static inline void iso_bitset_flip(struct iso_bitset *set, size_t index)
{
    set->levels[0][index / 64] ^= (uint64_t)1 << (index % 64);
}

void iso_bitset_add(struct iso_bitset *set, size_t index);
void iso_bitset_remove(struct iso_bitset *set, size_t index);

/* The nearest member strictly above or below `index`, or ISO_BITSET_NONE. */
size_t iso_bitset_after(const struct iso_bitset *set, size_t index);
size_t iso_bitset_before(const struct iso_bitset *set, size_t index);

static inline size_t iso_bitset_from(const struct iso_bitset *set, size_t index)
{
    return iso_bitset_has(set, index) ? index : iso_bitset_after(set, index);
}

#endif
