/* The one way to wait, for another PE or for the transport: send what is batched, poll, back off,
 * and, if it lasts, publish what is being waited for, so that a stalled job can explain itself.
 * In a task (forall/forall.h), a step lets the other tasks run instead.
 *
 *     struct iso_wait wait = {.describe = ..., .subject = ...};
 *     while (!ready())
 *         iso_wait_step(&wait);
 *     iso_wait_end(&wait);
 */
#ifndef ISO_WAIT_H
#define ISO_WAIT_H

#include "base/backoff.h"
#include "runtime/comm/facts.h"
#include "runtime/comm/forall/forall.h"
#include "runtime/comm/wait_report.h"

struct iso_wait {
    void (*describe)(const void *subject, struct iso_wait_details *details);
    const void *subject; /* both NULL for a wait that is not the program's */
    uint64_t world_call;
    bool polls_remotely;   /* it polls a remote PE, so traffic is no sign of progress */
    bool keeps_batches;    /* it waits for room, which sending thin batches would only use up */
    bool is_for_transport; /* so it will end, and runs no callback: its caller may hold a lock */
    bool is_cancellable;   /* its caller has nothing to undo, so pthread_cancel may end it */

    struct iso_backoff backoff;
    uint64_t events;
    uint64_t reported_at; /* in time waited, or 0 */
    bool flushed;
    bool polled;
    bool took_turns;      /* with other tasks */
    bool in_flight;       /* something was, at the last report */
    bool callback_worked; /* since the last report */
};

/* NULL, or work that the calling thread does at each step of its waits, which may wait in turn. It
 * returns whether there was any. */
extern ISO_THREAD_LOCAL bool (*iso_wait_callback)(void) ISO_HIDDEN;

/* The part of a step that sends and polls, in a job with a network. Returns whether anything
 * happened. */
bool iso_wait_drive(struct iso_wait *wait);

void iso_wait_slowly(struct iso_wait *wait);
void iso_wait_end_slowly(const struct iso_wait *wait);

static inline void iso_wait_step(struct iso_wait *wait)
{
    if (ISO_UNLIKELY(iso_facts->networked || wait->backoff.began || iso_wait_callback ||
                     iso_forall_task))
        iso_wait_slowly(wait);
    else
        iso_backoff_step(&wait->backoff);
}

/* Set as the program ends a wait for another PE, and early in one, for whoever clears it. */
extern bool iso_has_synchronised ISO_HIDDEN;

static inline void iso_wait_note_synchronisation(const struct iso_wait *wait)
{
    if (ISO_UNLIKELY(!__atomic_load_n(&iso_has_synchronised, __ATOMIC_RELAXED)) &&
        !wait->is_for_transport)
        __atomic_store_n(&iso_has_synchronised, true, __ATOMIC_RELAXED);
}

static inline void iso_wait_end(const struct iso_wait *wait)
{
    iso_wait_note_synchronisation(wait);
    if (ISO_UNLIKELY(wait->backoff.began || wait->polled))
        iso_wait_end_slowly(wait);
}

/* Of the call that the thread is in. `wait` may be NULL. */
struct iso_wait_details iso_wait_details_of(const struct iso_wait *wait);

void iso_wait_describe_ticket(const void *subject, struct iso_wait_details *details);

/* Completes what all lanes have issued so far, but for one that a thread never leaves. */
void iso_wait_for_all_lanes(void);

/* These bracket sends to other nodes that alternate with waits. What arrives in between then does
 * not wake the progress thread, which would take the caller's core. */
void iso_wait_begin_rounds(void);
void iso_wait_end_rounds(void);

/* For a test that failed: the program is probably going round a loop of its own. `wait` is NULL,
 * or can describe what the test is for. */
void iso_wait_poll_for(const struct iso_wait *wait);

static inline void iso_wait_poll(void)
{
    iso_wait_poll_for(NULL);
}

#endif
