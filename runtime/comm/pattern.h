/* The strides of a call as the program gives them, in elements, and what they come to in bytes. */
#ifndef ISO_PATTERN_H
#define ISO_PATTERN_H

#include "base/memory.h"

struct iso_pattern {
    size_t width;
    ptrdiff_t dest_stride;
    ptrdiff_t source_stride;
    size_t block;
    size_t count;
};

/* Ends the job if a stride is below `least`. */
void iso_pattern_require_strides(const struct iso_pattern *pattern, ptrdiff_t least);

/* `repeats` such patterns follow each other, and the two extents cover them all. Ends the job if a
 * stride that matters is negative. */
struct iso_strides iso_pattern_measure(const struct iso_pattern *pattern, size_t repeats,
                                       size_t *dest_extent, size_t *source_extent);

#endif
