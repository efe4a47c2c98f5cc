/* Reserving address space: inaccessible mappings that cost no memory. The placement tests link
 * their own version of this layer, to inject collisions and errors. */
#ifndef ISO_ADDRESS_SPACE_H
#define ISO_ADDRESS_SPACE_H

#include <stddef.h>
#include <stdint.h>

#include "base/status.h"

/* The part of this process's address space that loaders and sanitizers leave alone. May be empty.
 */
void iso_space_unused_range(uintptr_t *low, uintptr_t *high);

/* ISO_TAKEN if anything is mapped there, which is then left as it was, or if only the address is at
 * fault, as when the range passes the end of the address space. */
iso_status iso_space_reserve(uintptr_t start, size_t bytes);

/* The kernel chooses; `start + skew` is a multiple of `alignment`. At least `headroom` bytes above
 * the range are free. */
iso_status iso_space_reserve_anywhere(size_t bytes, size_t skew, size_t alignment, size_t headroom,
                                      uintptr_t *start);

/* Turns a range that the caller owns back into a bare reservation. */
iso_status iso_space_reset(uintptr_t start, size_t bytes);

iso_status iso_space_release(uintptr_t start, size_t bytes);

#endif
