/* Each PE publishes in its arena what a long wait is for, so that a stalled job can explain itself.
 * Only the PE writes its report, and any other may read it. */
#ifndef ISO_WAIT_REPORT_H
#define ISO_WAIT_REPORT_H

#include "base/memory.h"

/* With several blocked threads, the details are any one's, or briefly a mix. */
struct iso_wait_report {
    uint64_t waits_ended;
    uint64_t heartbeats; /* grows as long as a blocked thread keeps looking */
    uint64_t world_call; /* the number of the collective of all PEs that it is in, or 0 */
    uint32_t stuck;      /* nothing in this PE can end the wait */
    uint32_t departed;   /* the PE has left main without finalizing */

    struct iso_wait_details {
        uint32_t routine;
        uint32_t lock_width; /* 0 unless it waits for a lock */
        struct iso_place lock;
        uintptr_t caller;   /* relative to the PE's first global, or 0 */
        const void *object; /* whose address the text gives, or NULL */
        char text[200];
    } details;
};

/* Before the heap opens. A reported wait that can be left calls the second now and then, and that
 * `may_leave`, which need not return if it ends the report. */
void iso_wait_report_open(void (*may_leave)(uint64_t world_call));
void iso_wait_report_offer_to_leave(uint64_t world_call);

/* The calling thread's wait has become long enough to report. */
void iso_wait_report_begin(void);

/* `waited` is how long it has lasted. `may_end` is set if something is still in flight. */
void iso_wait_report_update(const struct iso_wait_details *details, uint64_t world_call,
                            uint64_t waited, bool may_end);
void iso_wait_report_end(uint64_t world_call);

/* Whether the calling thread is in a wait that it has reported. For a signal handler too. */
bool iso_wait_report_is_from_here(void);

/* Whether some thread is in a wait that it has reported. If so, fills in the details. */
bool iso_wait_report_is_blocked(struct iso_wait_details *details);

/* In between these, a test that fails leaves its details, which the second gives if there are any.
 * The first takes no lock. */
void iso_wait_report_begin_sampling(void);
bool iso_wait_report_end_sampling(struct iso_wait_details *details);
void iso_wait_report_sample(const struct iso_wait_details *details);

/* A thread's tests stop to yield, or to leave a sample, at least this often. 0 while sampling. */
extern unsigned iso_polls_per_stop ISO_HIDDEN;

/* This PE has left main without finalizing. */
void iso_wait_report_departure(void);

struct iso_wait_report iso_wait_report_of(int pe);

#endif
