/* Loops whose iterations overlap their waits. A *task* runs a loop's iterations on a stack of its
 * own until one must wait; only then does another start. Tasks belong to the thread that called,
 * and switch only where wait.c has them wait:
 *
 *   - One that has a ticket sleeps until that is due (sleepers.h).
 *   - One that waits for memory to change takes turns with the others that do.
 *
 * When none can run, the thread's own stack takes a step of the ordinary wait for them all. */
#ifndef ISO_FORALL_H
#define ISO_FORALL_H

#include <shmem.h>

#include "base/log.h"
#include "transport/ticket.h"

struct iso_wait;
struct iso_forall_task;

/* The task that the thread is in, unless that may not switch now. */
extern ISO_THREAD_LOCAL struct iso_forall_task *iso_forall_task ISO_HIDDEN;

/* `tasks` is the most for each thread. */
void iso_forall_open(unsigned tasks, size_t stack_bytes);
void iso_forall_close(void);

struct iso_forall_loop {
    size_t count;
    void (*body)(size_t i, void *arg);
    void *arg;

    /* NULL, or told whenever a call on this thread stops for others' code to run, and goes on. */
    void (*note_pause)(bool is_paused);
    void (*note_stack)(const void *stack, size_t bytes); /* that the thread takes over; or NULL */
};

void iso_forall(const struct iso_forall_loop *wanted);

/* The innermost loop starts no more iterations. */
void iso_forall_stop(void);

/* Between these, the thread's waits switch to no other task: it holds a lock, or runs a handler. */
static inline struct iso_forall_task *iso_forall_hold(void)
{
    struct iso_forall_task *task = iso_forall_task;
    iso_forall_task = NULL;
    return task;
}

static inline void iso_forall_release(struct iso_forall_task *task)
{
    iso_forall_task = task;
}

/* For a task: whether it is inside an OpenMP region that it has begun. OpenMP keeps a region's
 * state with the thread, so no other iteration may run there. */
bool iso_forall_is_in_own_region(void);

static inline bool iso_forall_may_switch(void)
{
    return iso_forall_task && !iso_forall_is_in_own_region();
}

/* These are for a task, and those that sleep for one that may switch. */

/* Whether that is the task, or one that waits for its loop. */
bool iso_forall_is_within(uintptr_t task);

/* Until the ticket is due, which must not depend on another task. */
void iso_forall_sleep(const struct iso_ticket *ticket);

/* Until the thread's batches have been sent, so that several tasks' quiets share them. */
void iso_forall_sleep_until_sent(void);

/* A step of that wait, or with NULL of a loop of the program's own. The second ends such a wait. */
void iso_forall_take_turns(const struct iso_wait *wait);
void iso_forall_end_turns(void);

/* After a fetching atomic or the like, of which too many in one iteration may be a spin. */
static inline void iso_forall_count_atomic(void)
{
    if (ISO_LIKELY(isoheap_atomics_left == 0))
        return;
    if (isoheap_atomics_left > 1)
        isoheap_atomics_left--;
    else if (iso_forall_task)
        iso_forall_take_turns(NULL);
}

/* For a signal handler: adds the remedy, if a fault at the address is a task's stack overflowing.
 */
void iso_forall_explain_fault(const void *address, uintptr_t stack_pointer, struct iso_text *text);

#endif
