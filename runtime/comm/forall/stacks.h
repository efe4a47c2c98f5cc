/* The stacks of tasks, for all threads. Each is committed as it is touched, has a guard below it,
 * and is kept for the next loop until the job stops. A task lies at the top of its own stack. */
#ifndef ISO_STACKS_H
#define ISO_STACKS_H

#include <stdint.h>

#include "runtime/comm/forall/fiber.h"

/* At the start of whatever is kept with a stack. */
struct iso_stack {
    struct iso_fiber fiber;
    struct iso_stack *next;
};

#define ISO_STACK_HEADER 192

/* No loop runs across these. */
void iso_stacks_open(size_t bytes);
void iso_stacks_close(void);

/* A thread's loops lie between these. The first returns its share of the stacks that there can be,
 * and gives the thread a stack for signals, so that an overflow can be reported. */
unsigned iso_stacks_begin_use(void);
void iso_stacks_end_use(struct iso_stack *list);

/* NULL if there is no memory, or if there are too many and it is not `needed`. */
struct iso_stack *iso_stack_take(bool needed);

/* Whether the address is in the guard below it, or in a frame that has stepped over that. For a
 * signal handler too. */
bool iso_stack_is_overflowed_at(const struct iso_stack *stack, const void *address,
                                uintptr_t stack_pointer);

#endif
