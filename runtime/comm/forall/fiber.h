/* A fiber is a stack, and the registers to go on with on it. Switching between two saves only what
 * a call must keep, and tells the sanitizers. It never moves to another thread while it runs. */
#ifndef ISO_FIBER_H
#define ISO_FIBER_H

#include <stdbool.h>
#include <stddef.h>
#include <ucontext.h>

#include "base/compiler.h"

/* One that stands for a thread's own stack starts zeroed. */
struct iso_fiber {
    void *stack_pointer;
    const void *stack; /* its lowest byte */
    size_t stack_size;
    void *fake_stack; /* AddressSanitizer's */
    void *tsan;
    ucontext_t *context; /* only for the slow switch */
};

/* Whether switches go through swapcontext, a system call. That is set where there is no other way:
 * on other CPUs, and with a shadow stack, which only the C library can switch. */
extern bool iso_fibers_are_slow ISO_HIDDEN;

/* Before the first switch. */
void iso_fibers_prepare(void);

/* The next switch to it calls `run`, which must end by switching away for good. */
void iso_fiber_start(struct iso_fiber *fiber, void (*run)(void));

/* Once it has ended. */
void iso_fiber_finish(struct iso_fiber *fiber);

void iso_fiber_switch(struct iso_fiber *from, struct iso_fiber *to, bool ends);

#endif
