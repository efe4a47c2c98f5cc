/* Tells whether anything depends on the very pages that hold the executable's variables: a file
 * that the program has mapped there, or a device or the kernel that has pinned them. */
#ifndef ISO_PLAIN_PAGES_H
#define ISO_PLAIN_PAGES_H

#include "heap/image.h"
#include "heap/segment.h"

/* Fails, saying why, if something may. If they have been moved to a segment already, it asks only
 * whether they are all still there. */
iso_status iso_pages_are_plain(const struct iso_image *image, const struct iso_segment *moved_to);

#endif
