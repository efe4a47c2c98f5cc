/* The trees are treaps whose priorities are a hash of the offset. */
#include "heap/bins.h"

#include <stdlib.h>

#include "base/arith.h"
#include "base/assert.h"

#define SMALL_BINS 64
#define BINS_PER_DOUBLING_LOG2 3

struct iso_bin_node {
    struct iso_chunk chunk;
    uint32_t smaller;
    uint32_t larger;
};

static unsigned bin_of(size_t size)
{
    size_t granules = size / ISO_GRANULE;
    if (granules < SMALL_BINS)
        return (unsigned)granules;
    unsigned doublings = iso_log2(granules / SMALL_BINS);
    size_t step = granules >> (iso_log2(granules) - BINS_PER_DOUBLING_LOG2);
    return SMALL_BINS + (doublings << BINS_PER_DOUBLING_LOG2) +
           (unsigned)(step % (1U << BINS_PER_DOUBLING_LOG2));
}

static bool precedes(struct iso_chunk a, struct iso_chunk b)
{
    return a.size != b.size ? a.size < b.size : a.offset < b.offset;
}

static uint64_t priority(const struct iso_bins *bins, uint32_t node)
{
    return iso_mix(bins->nodes[node].chunk.offset);
}

static uint32_t *link_towards(struct iso_bin_node *node, struct iso_chunk chunk)
{
    return precedes(chunk, node->chunk) ? &node->smaller : &node->larger;
}

void iso_bins_destroy(struct iso_bins *bins)
{
    free(bins->nodes);
    *bins = (struct iso_bins){0};
}

bool iso_bins_reserve(struct iso_bins *bins, size_t chunks)
{
    if (chunks < bins->room)
        return true;
    size_t room = 2 * chunks + 64;
    struct iso_bin_node *nodes =
        room <= UINT32_MAX ? realloc(bins->nodes, room * sizeof *nodes) : NULL;
    if (!nodes)
        return false;
    bins->nodes = nodes;
    bins->room = room;
    return true;
}

void iso_bins_add(struct iso_bins *bins, struct iso_chunk chunk)
{
    uint32_t added = bins->spare;
    if (added)
        bins->spare = bins->nodes[added].larger;
    else
        added = ++bins->ever_used;
    ISO_ASSERT(added < bins->room); /* the caller has reserved it */
    bins->nodes[added].chunk = chunk;

    unsigned bin = bin_of(chunk.size);
    bins->occupied[bin / 64] |= (uint64_t)1 << (bin % 64);
    uint32_t *link = &bins->roots[bin];
    while (*link && priority(bins, *link) > priority(bins, added))
        link = link_towards(&bins->nodes[*link], chunk);

    /* The subtree that it displaces is split into its two children. */
    uint32_t rest = *link;
    *link = added;
    uint32_t *smaller = &bins->nodes[added].smaller;
    uint32_t *larger = &bins->nodes[added].larger;
    while (rest) {
        struct iso_bin_node *node = &bins->nodes[rest];
        if (precedes(node->chunk, chunk)) {
            *smaller = rest;
            smaller = &node->larger;
            rest = node->larger;
        } else {
            *larger = rest;
            larger = &node->smaller;
            rest = node->smaller;
        }
    }
    *smaller = *larger = 0;
}

void iso_bins_remove(struct iso_bins *bins, struct iso_chunk chunk)
{
    unsigned bin = bin_of(chunk.size);
    uint32_t *link = &bins->roots[bin];
    while (*link && bins->nodes[*link].chunk.offset != chunk.offset)
        link = link_towards(&bins->nodes[*link], chunk);
    ISO_ASSERT(*link && bins->nodes[*link].chunk.size == chunk.size);

    uint32_t removed = *link;
    uint32_t smaller = bins->nodes[removed].smaller;
    uint32_t larger = bins->nodes[removed].larger;
    while (smaller && larger) {
        if (priority(bins, smaller) > priority(bins, larger)) {
            *link = smaller;
            link = &bins->nodes[smaller].larger;
            smaller = *link;
        } else {
            *link = larger;
            link = &bins->nodes[larger].smaller;
            larger = *link;
        }
    }
    *link = smaller ? smaller : larger;

    bins->nodes[removed].larger = bins->spare;
    bins->spare = removed;
    if (!bins->roots[bin])
        bins->occupied[bin / 64] &= ~((uint64_t)1 << (bin % 64));
}

static uint32_t find_in_tree(const struct iso_bins *bins, uint32_t node, struct iso_chunk least)
{
    uint32_t best = 0;
    while (node) {
        if (precedes(bins->nodes[node].chunk, least)) {
            node = bins->nodes[node].larger;
        } else {
            best = node;
            node = bins->nodes[node].smaller;
        }
    }
    return best;
}

bool iso_bins_find(const struct iso_bins *bins, struct iso_chunk least, struct iso_chunk *found)
{
    unsigned first = bin_of(least.size);
    uint64_t eligible = ~(uint64_t)0 << (first % 64);
    for (unsigned word = first / 64; word < ISO_COUNT(bins->occupied); word++) {
        for (uint64_t left = bins->occupied[word] & eligible; left; left &= left - 1) {
            unsigned bin = word * 64 + (unsigned)__builtin_ctzl(left);
            uint32_t node = find_in_tree(bins, bins->roots[bin], least);
            if (node) {
                *found = bins->nodes[node].chunk;
                return true;
            }
        }
        eligible = ~(uint64_t)0;
    }
    return false;
}

size_t iso_bins_largest(const struct iso_bins *bins)
{
    for (size_t word = ISO_COUNT(bins->occupied); word-- > 0;) {
        if (!bins->occupied[word])
            continue;
        uint32_t node = bins->roots[word * 64 + iso_log2(bins->occupied[word])];
        while (bins->nodes[node].larger)
            node = bins->nodes[node].larger;
        return bins->nodes[node].chunk.size;
    }
    return 0;
}
