/* Moves private or shared pages over others.
 *
 * A workaround: before 1.15, UCX hooks the C library's mremap and drops its last argument, so this
 * makes the system call itself. It can go once UCX 1.15 is required. */
#ifndef ISO_REMAP_H
#define ISO_REMAP_H

#include <stdbool.h>
#include <stddef.h>

/* The bytes at `from` must lie in one mapping. Sets errno if it fails. */
bool iso_remap(void *from, size_t bytes, void *to);

#endif
