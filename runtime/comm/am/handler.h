/* Where a collective may not be called: in the handler of an active message, or a loop's body. */
#ifndef ISO_AM_HANDLER_H
#define ISO_AM_HANDLER_H

#include <stdbool.h>

#include "runtime/comm/forall/forall.h"

/* Whether the calling thread is inside a handler. Only am.c writes it. */
extern ISO_THREAD_LOCAL bool iso_am_in_handler ISO_HIDDEN;

/* How many handlers it, or its task, has run. */
extern ISO_THREAD_LOCAL size_t iso_am_handled_here ISO_HIDDEN;

_Noreturn void iso_refuse_collective(void) ISO_COLD;

static inline void iso_allow_collective(void)
{
    if (ISO_UNLIKELY(iso_am_in_handler || iso_forall_task))
        iso_refuse_collective();
}

#endif
