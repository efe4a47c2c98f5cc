/* The work of one context that has left and is not complete: batches and RMA transfers, oldest
 * first. A quiet waits on its own context's list, and so on nobody else's work. The engine's lock
 * guards it, but its counts may be read without. */
#ifndef ISO_COMPLETION_H
#define ISO_COMPLETION_H

#include <stdbool.h>
#include <stdint.h>
#include <sys/queue.h>

struct iso_stream;

/* Embedded in a batch or a transfer. */
struct iso_pending {
    TAILQ_ENTRY(iso_pending) entry;
    struct iso_completion *completion; /* NULL if no quiet waits for it */
    uint64_t serial;
    int pe;                    /* to which it went */
    bool unordered;            /* later work could overtake it, so a fence must wait for it */
    struct iso_stream *stream; /* NULL for a transfer */
    uint64_t number;           /* in the stream */
};

struct iso_completion {
    TAILQ_HEAD(, iso_pending) list;
    uint64_t issued;
    unsigned count;
    unsigned unordered;
};

/* Which of the work that had been issued by some moment. */
struct iso_scope {
    uint64_t issued;
    bool only_unordered;
    bool only_to_pes;
    int pes[2];
};

void iso_completion_init(struct iso_completion *completion);
void iso_completion_add(struct iso_completion *completion, struct iso_pending *pending);
void iso_completion_remove(struct iso_pending *pending);

/* The next in the scope after `previous`, or the first with NULL. */
struct iso_pending *iso_completion_next(const struct iso_completion *completion,
                                        const struct iso_scope *scope,
                                        const struct iso_pending *previous);

/* These need no lock. What the finished work wrote here is visible afterwards. */
static inline bool iso_completion_is_empty(const struct iso_completion *completion)
{
    return __atomic_load_n(&completion->count, __ATOMIC_ACQUIRE) == 0;
}

static inline bool iso_completion_has_unordered(const struct iso_completion *completion)
{
    return __atomic_load_n(&completion->unordered, __ATOMIC_ACQUIRE) > 0;
}

static inline bool iso_completion_is_all_unordered(const struct iso_completion *completion)
{
    return __atomic_load_n(&completion->count, __ATOMIC_ACQUIRE) ==
           __atomic_load_n(&completion->unordered, __ATOMIC_ACQUIRE);
}

#endif
