/* What collectives need to know of active messages: a handler may not call one. */
#ifndef ISO_AM_HANDLER_H
#define ISO_AM_HANDLER_H

#include <stdbool.h>

#include "base/compiler.h"

/* Whether the calling thread is inside a handler. Only am.c writes it. */
extern ISO_THREAD_LOCAL bool iso_am_in_handler ISO_HIDDEN;

_Noreturn void iso_am_refuse_collective(void) ISO_COLD;

static inline void iso_am_allow_collective(void)
{
    if (ISO_UNLIKELY(iso_am_in_handler))
        iso_am_refuse_collective();
}

#endif
