/* Where the heap's blocks were allocated, for a dump. The table is fixed, so a program with
 * thousands of live blocks has only the earlier ones in it. One thread at a time writes, and any
 * may read. */
#ifndef ISO_ORIGINS_H
#define ISO_ORIGINS_H

#include <stddef.h>

struct iso_origin {
    const char *start; /* NULL for none */
    size_t size;
    const void *caller;
};

/* For a block that the calling thread's routine has allocated. */
void iso_origin_add(const void *start, size_t size);
void iso_origin_remove(const void *start);
void iso_origins_clear(void);

struct iso_origin iso_origin_of(const void *address);

#endif
