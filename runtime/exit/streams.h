/* Flushes the program's stdio streams without waiting for any that a thread has locked.
 *
 * A workaround: fflush(NULL) would stop for ever at a stream that a thread is reading, and keep the
 * list's lock, which exit needs. So this walks glibc's private list of streams. It can go once the
 * C library has a flush that skips locked streams; a port to another C library replaces only this.
 */
#ifndef ISO_STREAMS_H
#define ISO_STREAMS_H

#include <stdbool.h>
#include <stdint.h>

/* Keeps trying for that long while a locked stream has output. Returns whether none is left. */
bool iso_streams_flush(uint64_t patience);

#endif
