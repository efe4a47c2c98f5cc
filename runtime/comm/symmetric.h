/* Turns a program's address into a place in symmetric memory, or ends the job with a message that
 * says what the address is. `name` is the argument's name in the standard. */
#ifndef ISO_SYMMETRIC_H
#define ISO_SYMMETRIC_H

#include "runtime/comm/arena.h"
#include "runtime/comm/facts.h"

enum iso_access {
    ISO_READ,
    ISO_WRITE
};

/* Completes "it is ...". May allocate, and takes the loader's lock. */
const char *iso_address_kind(const void *address);

_Noreturn void iso_bad_pointer(const char *name) ISO_COLD;

/* The pointer is inside a block of `size` bytes, and should be its start. */
_Noreturn void iso_bad_block_start(const void *pointer, const void *block, size_t size) ISO_COLD;

/* As iso_locate, for the executable's read-only data. */
bool iso_locate_constant(const void *address, size_t bytes, struct iso_place *place);

/* Accepts a constant that is only read; anything else ends the job. */
struct iso_place iso_place_outside_regions(const char *name, const void *address, size_t bytes,
                                           enum iso_access access);

/* An extent of no bytes may be anywhere. */
static inline struct iso_place iso_place_of(const char *name, const void *address, size_t bytes,
                                            enum iso_access access)
{
    struct iso_place place = iso_arena(0);
    if (bytes > 0 && ISO_UNLIKELY(!iso_locate(address, bytes, &place)))
        place = iso_place_outside_regions(name, address, bytes, access);
    return place;
}

#endif
