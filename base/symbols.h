/* Names the code or data at an address, for messages. These may allocate, and take the loader's
 * lock. */
#ifndef ISO_SYMBOLS_H
#define ISO_SYMBOLS_H

#include "base/log.h"

/* The path of the shared library that holds the address; empty for the executable; or NULL. */
const char *iso_module_name(const void *address);

/* The place of the call that returns to an address: function, file and line where addr2line and
 * debugging information allow, and otherwise the module and offset. */
void iso_text_add_call_site(struct iso_text *text, const void *return_address);

#endif
