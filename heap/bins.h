/* The allocator's free chunks, in bins by size: one size to a small bin, a range to a large one,
 * and a bitmap of the bins in use. Each bin is a tree ordered by size and then offset, so what a
 * search finds depends only on which chunks are free, never on the order in which they came. */
#ifndef ISO_BINS_H
#define ISO_BINS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ISO_GRANULE ((size_t)64) /* every offset and size is a multiple: a cache line */
#define ISO_BIN_COUNT 512

struct iso_chunk {
    size_t offset;
    size_t size;
};

struct iso_bin_node;

/* Starts zeroed. Nodes are named by index, and 0 is none. */
struct iso_bins {
    uint64_t occupied[ISO_BIN_COUNT / 64];
    uint32_t roots[ISO_BIN_COUNT];
    struct iso_bin_node *nodes;
    size_t room;
    uint32_t ever_used;
    uint32_t spare;
};

void iso_bins_destroy(struct iso_bins *bins);

/* Makes room for this many chunks at once, so that adding one cannot fail. */
bool iso_bins_reserve(struct iso_bins *bins, size_t chunks);

void iso_bins_add(struct iso_bins *bins, struct iso_chunk chunk);
void iso_bins_remove(struct iso_bins *bins, struct iso_chunk chunk);

/* The first chunk, by size and then offset, that is not before `least`. */
bool iso_bins_find(const struct iso_bins *bins, struct iso_chunk least, struct iso_chunk *found);

size_t iso_bins_largest(const struct iso_bins *bins);

#endif
