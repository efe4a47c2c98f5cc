/* What a PE's transport has done, for the state dump and the profile. The engine's lock guards the
 * counts. */
#ifndef ISO_COUNTERS_H
#define ISO_COUNTERS_H

#include <stdint.h>

#include "base/compiler.h"

enum iso_counter {
    /* Batches, by the reason that they left. */
    ISO_LEFT_FULL,
    ISO_LEFT_ALONE,
    ISO_LEFT_FLAG,
    ISO_LEFT_WAIT,
    ISO_LEFT_TIMER,
    ISO_LEFT_LIBRARY,
    ISO_LEFT_ANSWERS,
    ISO_REASONS,

    ISO_COUNT_RECORDS = ISO_REASONS, /* that this PE has applied */
    ISO_COUNT_ACKNOWLEDGEMENTS,      /* messages with no batch */
    ISO_COUNT_RESENDS,
    ISO_COUNT_RECONNECTIONS,
    ISO_COUNT_CREDIT_STALLS,
    ISO_COUNT_LINK_STALLS,
    ISO_COUNT_WAKE_UPS,
    ISO_COUNT_TRANSFERS,
    ISO_COUNT_REGISTRATIONS,
    ISO_COUNTERS
};

struct iso_counters {
    uint64_t of[ISO_COUNTERS];
};

/* As the manual has them. */
extern const char *const iso_counter_names[ISO_COUNTERS] ISO_HIDDEN;

static inline void iso_counters_add(struct iso_counters *sum, const struct iso_counters *more)
{
    for (int i = 0; i < ISO_COUNTERS; i++)
        sum->of[i] += more->of[i];
}

#endif
