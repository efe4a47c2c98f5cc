/* The calls that led to a signal. A handler may use these: they allocate nothing, and with glibc
 * 2.35 and GCC 12's unwinder or later they take no lock. Older ones take the loader's, which its
 * holder may take again. */
#ifndef ISO_BACKTRACE_H
#define ISO_BACKTRACE_H

#include "base/symbols.h"

#define ISO_BACKTRACE_DEPTH 32

struct iso_backtrace {
    size_t depth;
    const void *frames[ISO_BACKTRACE_DEPTH]; /* as return addresses, innermost first */
};

/* Outside a handler, so that the unwinder has set itself up before it is needed. */
void iso_backtrace_prepare(void);

/* In a handler; starts at the instruction that was interrupted. A damaged stack can make it fault,
 * and the frames found until then are valid. */
void iso_backtrace_take(struct iso_backtrace *trace);

/* Only the module and the offset. */
void iso_call_site_outline(const void *return_address, struct iso_call_site *site);

#endif
