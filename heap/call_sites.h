/* Finds the calls to an imported function in x86-64 or AArch64 code, without decoding all of it.
 *
 * A workaround: that a program imports mmap or syscall says little, as most calls of them are
 * harmless, and nothing else tells which it will make. So this reads the constants that are loaded
 * just before each call. It can go once Linux can share pages that stay private to the program. */
#ifndef ISO_CALL_SITES_H
#define ISO_CALL_SITES_H

#include <stdbool.h>
#include <stdint.h>

#include "base/memory.h"

struct iso_call_pattern {
    uintptr_t slot;                   /* where the loader puts the function's address */
    int argument;                     /* 0 to 3 */
    bool (*matches)(uint32_t number); /* of that argument; NULL for any call */
    bool is_for_stub;                 /* only the linker's stub jumps through the slot */
};

/* Whether the code has such a call, other than the library's own. An argument that is computed does
 * not match. On other processors the answer is always yes. */
bool iso_code_has_call(struct iso_region code, const struct iso_call_pattern *pattern);

#endif
