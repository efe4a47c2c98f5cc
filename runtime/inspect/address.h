/* Says what an address is, for messages. These may allocate and take the loader's lock. */
#ifndef ISO_ADDRESS_H
#define ISO_ADDRESS_H

#include "base/log.h"
#include "base/memory.h"

struct iso_heap_window {
    struct iso_region all; /* the slices of this node */
    struct iso_region own;
};

/* Completes "it is ...". */
const char *iso_address_kind(const void *address, struct iso_heap_window window);

/* The place of the call that returns to an address: function, file and line where addr2line and
 * debugging information allow, and otherwise the module and offset. */
void iso_address_add_call_site(struct iso_text *text, const void *return_address);

#endif
