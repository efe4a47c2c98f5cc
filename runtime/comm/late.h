/* Holds non-blocking operations back for as long as the standard allows, so that a program that
 * lacks a quiet goes wrong on one node as it would on many. Off unless it is opened. Any thread may
 * call.
 *
 * A get is made when its context is completed. Anything that writes to its target is also made at a
 * fence, and after a while, since the target may be waiting for it. */
#ifndef ISO_LATE_H
#define ISO_LATE_H

#include "runtime/comm/context.h"

struct iso_late_operation {
    enum {
        ISO_LATE_GET,
        ISO_LATE_PUT,
        ISO_LATE_PUT_SIGNAL,
        ISO_LATE_ATOMIC,
    } kind;
    struct iso_context *context;
    int pe;
    struct iso_place remote;
    void *local;
    size_t bytes;
    struct iso_place signal;
    struct iso_atomic atomic;
};

/* Which of those that are held are due. */
enum iso_late_occasion {
    ISO_LATE_WAIT, /* the PE waits on a variable, so those that may be flags */
    ISO_LATE_FENCE,
    ISO_LATE_QUIET,
};

extern size_t iso_late_count ISO_HIDDEN;

void iso_late_open(void);
void iso_late_close(void);

/* Returns false if the caller is to make the operation itself. */
bool iso_late_hold(const struct iso_late_operation *operation);

void iso_late_issue_slowly(const struct iso_context *context, enum iso_late_occasion occasion);

/* For one context, or with NULL for all. */
static inline void iso_late_issue(const struct iso_context *context,
                                  enum iso_late_occasion occasion)
{
    if (ISO_UNLIKELY(__atomic_load_n(&iso_late_count, __ATOMIC_ACQUIRE)))
        iso_late_issue_slowly(context, occasion);
}

/* For a thread of the library. Returns how long it can wait to be called again. */
uint64_t iso_late_tend(void);

#endif
