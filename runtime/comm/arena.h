/* The arena is the library's own symmetric memory, which starts as zeros. Modules reserve their
 * parts before the heap opens, in the same order on every PE, so a part has one place on all. */
#ifndef ISO_ARENA_H
#define ISO_ARENA_H

#include "base/memory.h"

static inline struct iso_place iso_arena(size_t offset)
{
    return (struct iso_place){offset, ISO_REGION_ARENA};
}

/* The part shares no cache line with another. It can be used once the heap is open. */
struct iso_place iso_arena_reserve(size_t bytes);

/* Ends the reserving, and returns the bytes that it took. What follows them is the caller's. */
size_t iso_arena_seal(void);

/* Forgets every part. */
void iso_arena_close(void);

#endif
