/* Keeps mlockall from committing the heaps: their pages are locked as they are touched, and all the
 * program's other memory as it asked.
 *
 * A workaround: Linux has no way to exempt a mapping from a later mlockall, so the library exports
 * a function of that name. It can go, with its line in isoheap.map, once there is one. */
#ifndef ISO_LOCKING_H
#define ISO_LOCKING_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Between these, new mappings are not committed, even if the program has asked for that. The first
 * returns whether it has. */
bool iso_locking_suspend(void);
void iso_locking_resume(bool was_asked_for);

/* The range that a later mlockall is to leave uncommitted; empty for none. */
void iso_locking_exempt(uintptr_t start, size_t bytes);

#endif
