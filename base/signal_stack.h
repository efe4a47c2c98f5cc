/* The calling thread's stack for signal handlers, on which it can report the overflow of its own.
 */
#ifndef ISO_SIGNAL_STACK_H
#define ISO_SIGNAL_STACK_H

#include <signal.h>
#include <stdbool.h>

#include "base/arith.h"

/* The program's own handlers use it too, if they ask for SA_ONSTACK and have none. */
#define ISO_SIGNAL_STACK_SIZE (128 * ISO_KIB)

static inline bool iso_signal_stack_is_missing(void)
{
    stack_t current;
    return sigaltstack(NULL, &current) == 0 && (current.ss_flags & SS_DISABLE);
}

static inline bool iso_signal_stack_install(void *memory)
{
    return sigaltstack(&(stack_t){.ss_sp = memory, .ss_size = ISO_SIGNAL_STACK_SIZE}, NULL) == 0;
}

/* Returns whether the memory may be freed. A stack that the program has put in its place stays. */
static inline bool iso_signal_stack_remove(const void *memory)
{
    stack_t current;
    return sigaltstack(NULL, &current) == 0 &&
           (current.ss_sp != memory || sigaltstack(&(stack_t){.ss_flags = SS_DISABLE}, NULL) == 0);
}

#endif
