/* Each PE publishes in its arena what a long wait is for, so that a stalled job can explain itself.
 * Only the PE writes its report, and any other may read it. */
#ifndef ISO_WAIT_REPORT_H
#define ISO_WAIT_REPORT_H

#include "base/callers.h"
#include "base/memory.h"

/* With several blocked threads, the details are any one's, or briefly a mix. */
struct iso_wait_report {
    uint64_t waits_ended;
    uint64_t heartbeats; /* grows as long as a blocked thread keeps looking */
    uint64_t world_call; /* the number of the collective of all PEs that it is in, or 0 */
    uint32_t stuck;      /* nothing in this PE can end the wait */
    uint32_t blocked_threads;
    uint64_t hung_for;   /* how long only another PE could have ended it */
    uint64_t updated_at; /* by this PE's clock */
    uint32_t departed;   /* the PE has left main without finalizing */

    struct iso_wait_details {
        uint32_t routine;
        uint32_t lock_width; /* 0 unless it waits for a lock */
        struct iso_place lock;
        uint32_t blocker; /* one more than a PE that is ahead of it for that lock, or 0 */
        bool holds_lock;  /* another one */
        bool has_deadline;
        struct iso_exported_callers callers;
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

/* `waited` is how long it has lasted. `may_end` is set if something is still in flight, and
 * `has_worked` if the thread has done more than wait since the last report. */
void iso_wait_report_update(const struct iso_wait_details *details, uint64_t world_call,
                            uint64_t waited, bool may_end, bool has_worked);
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

/* While sampling: the program has read that value from a PE's word. Reading the same one again and
 * again leaves a sample. */
void iso_wait_report_note_reading(const void *word, int pe, size_t width, uint64_t value);

/* A thread's tests stop to yield, or to leave a sample, at least this often. 0 while sampling. */
extern unsigned iso_polls_per_stop ISO_HIDDEN;

static inline bool iso_wait_report_is_sampling(void)
{
    return __atomic_load_n(&iso_polls_per_stop, __ATOMIC_RELAXED) == 0;
}

/* This PE has left main without finalizing. */
void iso_wait_report_departure(void);

struct iso_wait_report iso_wait_report_of(int pe);

/* How long this PE has been stuck in one wait, or 0. The PE must be on this host. */
uint64_t iso_wait_report_hung_for(int pe);

/* Adds the lines "PE 3 waits in". It asks other PEs who holds a lock. */
void iso_wait_report_describe(struct iso_text *text, int pe, struct iso_wait_details *details);

#endif
