/* What the loader knows of the executable: where its variables are, and which program it is. */
#ifndef ISO_IMAGE_H
#define ISO_IMAGE_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

#define ISO_IMAGE_SPANS (ISO_REGION_RELOCATED - ISO_REGION_GLOBALS)

/* A writable load segment, less the part that is read-only after relocation. */
struct iso_span {
    struct iso_region bytes;
    struct iso_region pages; /* the same, widened to whole pages */
    size_t from_file;        /* how much of `pages` the file fills; the rest starts as zeros */
};

struct iso_image {
    struct iso_span spans[ISO_IMAGE_SPANS];
    int span_count;
    struct iso_region relocated; /* read-only after relocation */
    size_t writable_size;        /* of all the spans' pages, and that */
    uintptr_t headers;           /* the address of its program headers */
    uint32_t identity;           /* equal between processes that run the same executable */
};

void iso_image_inspect(struct iso_image *image);

/* Whether the bytes are constants of the executable. Outside `relocated`, those are the same
 * on every PE that runs it. */
bool iso_image_is_constant(const void *start, size_t bytes);

#endif
