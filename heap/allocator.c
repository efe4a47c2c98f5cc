#include "heap/allocator.h"

#include "base/arith.h"
#include "base/assert.h"

static size_t end_of(struct iso_chunk chunk)
{
    return chunk.offset + chunk.size;
}

static struct iso_chunk between(size_t start, size_t end)
{
    return (struct iso_chunk){start, end - start};
}

static struct iso_chunk chunk_at(const struct iso_allocator *allocator, size_t start)
{
    if (start == allocator->top)
        return between(start, allocator->capacity);
    return between(start, iso_bitset_after(&allocator->starts, start / ISO_GRANULE) * ISO_GRANULE);
}

static bool starts_free_chunk(const struct iso_allocator *allocator, size_t start)
{
    return start == allocator->top || iso_bitset_has(&allocator->free_starts, start / ISO_GRANULE);
}

static bool is_live_block(const struct iso_allocator *allocator, struct iso_chunk block)
{
    struct iso_chunk found;
    return block.offset < allocator->capacity &&
           iso_allocator_find(allocator, block.offset, &found) && found.offset == block.offset &&
           found.size == block.size;
}

/* Makes a free chunk no longer free. Claiming the top leaves an empty one at the end. */
static void remove_free_chunk(struct iso_allocator *allocator, struct iso_chunk chunk)
{
    ISO_ASSERT(starts_free_chunk(allocator, chunk.offset));
    if (chunk.offset == allocator->top) {
        allocator->top = allocator->capacity;
    } else {
        iso_bitset_flip(&allocator->free_starts, chunk.offset / ISO_GRANULE);
        iso_bins_remove(&allocator->bins, chunk);
    }
}

/* Neither neighbour of the chunk is free. */
static void add_free_chunk(struct iso_allocator *allocator, struct iso_chunk chunk)
{
    if (chunk.size == 0)
        return;
    ISO_ASSERT((chunk.offset | chunk.size) % ISO_GRANULE == 0);
    ISO_ASSERT(!starts_free_chunk(allocator, chunk.offset));
    ISO_ASSERT(end_of(chunk) == allocator->capacity ||
               !starts_free_chunk(allocator, end_of(chunk)));
    iso_bitset_add(&allocator->starts, chunk.offset / ISO_GRANULE);
    if (end_of(chunk) == allocator->capacity) {
        allocator->top = chunk.offset;
    } else {
        iso_bitset_flip(&allocator->free_starts, chunk.offset / ISO_GRANULE);
        iso_bins_add(&allocator->bins, chunk);
    }
}

/* Extends `chunk` over the free chunk that follows it, if there is one. */
static void coalesce_next(struct iso_allocator *allocator, struct iso_chunk *chunk)
{
    size_t end = end_of(*chunk);
    if (end == allocator->capacity || !starts_free_chunk(allocator, end))
        return;
    struct iso_chunk next = chunk_at(allocator, end);
    remove_free_chunk(allocator, next);
    iso_bitset_remove(&allocator->starts, end / ISO_GRANULE);
    chunk->size += next.size;
}

static void coalesce_previous(struct iso_allocator *allocator, struct iso_chunk *chunk)
{
    size_t granule = chunk->offset / ISO_GRANULE;
    size_t previous = iso_bitset_before(&allocator->starts, granule);
    if (previous == ISO_BITSET_NONE || !iso_bitset_has(&allocator->free_starts, previous))
        return;
    remove_free_chunk(allocator, between(previous * ISO_GRANULE, chunk->offset));
    iso_bitset_remove(&allocator->starts, granule);
    *chunk = between(previous * ISO_GRANULE, end_of(*chunk));
}

iso_status iso_allocator_create(size_t capacity, struct iso_allocator *allocator)
{
    struct iso_allocator made = {.capacity = iso_round_up(capacity, ISO_GRANULE)};
    size_t last = made.capacity / ISO_GRANULE;
    if (iso_bitset_create(last, &made.starts) != ISO_OK ||
        iso_bitset_create(last, &made.free_starts) != ISO_OK) {
        iso_allocator_destroy(&made);
        return ISO_FAILED;
    }
    iso_bitset_add(&made.starts, 0);
    iso_bitset_add(&made.starts, last);
    *allocator = made;
    return ISO_OK;
}

void iso_allocator_destroy(struct iso_allocator *allocator)
{
    iso_bitset_destroy(&allocator->starts);
    iso_bitset_destroy(&allocator->free_starts);
    iso_bins_destroy(&allocator->bins);
}

static bool holds(struct iso_chunk chunk, size_t size, size_t alignment)
{
    return iso_fits(iso_round_up(chunk.offset, alignment), size, end_of(chunk));
}

static bool choose(const struct iso_allocator *allocator, size_t size, size_t alignment,
                   struct iso_chunk *chunk)
{
    const struct iso_bins *bins = &allocator->bins;
    if (iso_bins_find(bins, (struct iso_chunk){0, size}, chunk) && holds(*chunk, size, alignment))
        return true;
    if (alignment > ISO_GRANULE &&
        iso_bins_find(bins, (struct iso_chunk){0, size + alignment - ISO_GRANULE}, chunk))
        return true;
    *chunk = chunk_at(allocator, allocator->top);
    if (holds(*chunk, size, alignment))
        return true;
    /* Only now the slow search, for a tight chunk that happens to be aligned. */
    for (struct iso_chunk least = {0, size}; iso_bins_find(bins, least, chunk);
         least = (struct iso_chunk){chunk->offset + 1, chunk->size})
        if (holds(*chunk, size, alignment))
            return true;
    return false;
}

enum iso_take_result iso_allocator_take(struct iso_allocator *allocator, size_t size,
                                        size_t alignment, struct iso_chunk *block)
{
    ISO_ASSERT(size > 0 && iso_is_power_of_two(alignment));
    struct iso_chunk chunk;
    if (size > allocator->capacity)
        return ISO_TAKE_NO_SPACE;
    size = iso_round_up(size, ISO_GRANULE);
    if (!choose(allocator, size, alignment, &chunk))
        return ISO_TAKE_NO_SPACE;
    /* A live block follows every chunk in a bin, so freeing never needs more room than this. */
    if (!iso_bins_reserve(&allocator->bins, allocator->blocks + 2))
        return ISO_TAKE_NO_RECORDS;

    *block = (struct iso_chunk){iso_round_up(chunk.offset, alignment), size};
    remove_free_chunk(allocator, chunk);
    if (block->offset != chunk.offset) {
        iso_bitset_add(&allocator->starts, block->offset / ISO_GRANULE);
        add_free_chunk(allocator, between(chunk.offset, block->offset));
    }
    add_free_chunk(allocator, between(end_of(*block), end_of(chunk)));
    allocator->blocks++;
    allocator->in_use += size;
    ISO_ASSERT(is_live_block(allocator, *block) && allocator->in_use <= allocator->capacity);
    return ISO_TAKE_DONE;
}

struct iso_chunk iso_allocator_free(struct iso_allocator *allocator, struct iso_chunk block)
{
    ISO_ASSERT(is_live_block(allocator, block));
    allocator->blocks--;
    allocator->in_use -= block.size;
    coalesce_next(allocator, &block);
    coalesce_previous(allocator, &block);
    add_free_chunk(allocator, block);
    return block;
}

bool iso_allocator_resize(struct iso_allocator *allocator, struct iso_chunk *block, size_t size)
{
    ISO_ASSERT(size > 0 && is_live_block(allocator, *block));
    if (size > allocator->capacity)
        return false;
    size = iso_round_up(size, ISO_GRANULE);
    struct iso_chunk room = *block;
    coalesce_next(allocator, &room);
    bool fits = size <= room.size;
    if (fits) {
        allocator->in_use += size - block->size;
        block->size = size;
    }
    add_free_chunk(allocator, between(end_of(*block), end_of(room)));
    return fits;
}

bool iso_allocator_find(const struct iso_allocator *allocator, size_t offset,
                        struct iso_chunk *chunk)
{
    ISO_ASSERT(offset < allocator->capacity);
    size_t granule = offset / ISO_GRANULE;
    if (!iso_bitset_has(&allocator->starts, granule))
        granule = iso_bitset_before(&allocator->starts, granule);
    *chunk = chunk_at(allocator, granule * ISO_GRANULE);
    return !starts_free_chunk(allocator, chunk->offset);
}

size_t iso_allocator_largest_free(const struct iso_allocator *allocator)
{
    return iso_max(iso_bins_largest(&allocator->bins), allocator->capacity - allocator->top);
}
