/* The one way to wait for another PE: send what is batched, drive progress, back off, and, if it
 * lasts, publish what is being waited for, so that a stalled job can explain itself.
 *
 *     struct iso_wait wait = {.describe = ..., .subject = ...};
 *     while (!ready())
 *         iso_wait_step(&wait);
 *     iso_wait_end(&wait);
 */
#ifndef ISO_WAIT_H
#define ISO_WAIT_H

#include "base/backoff.h"
#include "runtime/comm/job.h"

/* At ISO_ARENA_WAIT_REPORT. With several blocked threads, the details are any one's. */
struct iso_wait_report {
    uint64_t waits_ended;
    uint64_t beats;      /* grows as long as a blocked thread keeps looking */
    uint64_t world_call; /* the number of the collective of all PEs that it is in, or 0 */
    uint32_t stuck;      /* nothing in this PE can end the wait */
    uint32_t departed;   /* the PE has left main without finalizing */

    struct iso_wait_details {
        uint32_t routine;
        uint32_t is_lock;
        struct iso_place lock;
        uintptr_t caller; /* relative to the PE's first global, or 0 */
        char text[200];
    } details;
};

struct iso_wait {
    void (*describe)(const void *subject, struct iso_wait_details *details);
    const void *subject;
    uint64_t world_call;
    bool asks; /* it polls a remote PE, so traffic is no sign of progress */

    struct iso_backoff backoff;
    uint64_t activity;
    uint64_t reported_at; /* in time waited, or 0 */
    bool flushed;
    bool moving; /* the network was, at the last report */
};

void iso_wait_slowly(struct iso_wait *wait);
void iso_wait_end_slowly(const struct iso_wait *wait);

static inline void iso_wait_step(struct iso_wait *wait)
{
    if (ISO_UNLIKELY(iso_job.networked || wait->backoff.began))
        iso_wait_slowly(wait);
    else
        iso_backoff_step(&wait->backoff);
}

static inline void iso_wait_end(const struct iso_wait *wait)
{
    if (ISO_UNLIKELY(wait->backoff.began))
        iso_wait_end_slowly(wait);
}

/* For a test that failed: the program is probably going round a loop of its own. */
void iso_wait_glance(void);

/* Whether the program has any thread but the caller. */
bool iso_has_other_threads(void);

#endif
