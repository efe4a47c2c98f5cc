/* Gives a child of _Fork its own copy of the symmetric memory, as one of fork has.
 *
 * A workaround: _Fork runs no fork handlers, so the library exports a function of that name. It can
 * go, with its line in isoheap.map, once Linux can copy a shared mapping at a fork. */
#ifndef ISO_RAW_FORK_H
#define ISO_RAW_FORK_H

#include <sys/types.h>

pid_t iso_raw_fork(void) __asm__("_Fork");

#endif
