/* Carves offsets by dlmalloc's policy: best fit from the bins, else the top chunk; split what is
 * too large; coalesce at once. Its records are in private memory, and it never touches the heap.
 *
 * Its choices depend only on the set of live blocks. So PEs that make the same calls get the same
 * offsets, and freeing a new block restores the earlier state exactly. */
#ifndef ISO_ALLOCATOR_H
#define ISO_ALLOCATOR_H

#include "base/status.h"
#include "heap/bins.h"
#include "heap/bitset.h"

struct iso_allocator {
    size_t capacity;
    size_t top; /* everything from here on is free, and in no bin */
    size_t blocks;
    size_t in_use;
    /* In place of boundary tags, a bit per granule: a million blocks' worth stay in the cache. */
    struct iso_bitset starts;      /* of every chunk, the top included */
    struct iso_bitset free_starts; /* of the chunks in bins */
    struct iso_bins bins;
};

enum iso_take_result {
    ISO_TAKE_DONE,
    ISO_TAKE_NO_SPACE,
    ISO_TAKE_NO_RECORDS, /* private memory ran out */
};

/* The capacity is rounded up to a granule. */
iso_status iso_allocator_create(size_t capacity, struct iso_allocator *allocator);
void iso_allocator_destroy(struct iso_allocator *allocator);

/* `size` is not zero, and `alignment` is a power of two. */
enum iso_take_result iso_allocator_take(struct iso_allocator *allocator, size_t size,
                                        size_t alignment, struct iso_chunk *block);

/* Frees a live block, and returns the free chunk that it became part of. */
struct iso_chunk iso_allocator_free(struct iso_allocator *allocator, struct iso_chunk block);

/* Changes a live block's size without moving it, if that can be done. Shrinking always can. */
bool iso_allocator_resize(struct iso_allocator *allocator, struct iso_chunk *block, size_t size);

/* The chunk around an offset below the capacity. Returns whether it is a live block. */
bool iso_allocator_find(const struct iso_allocator *allocator, size_t offset,
                        struct iso_chunk *chunk);

size_t iso_allocator_largest_free(const struct iso_allocator *allocator);

#endif
