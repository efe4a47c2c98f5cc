/* What puts, gets and atomics access, and how far the operations of each context have come. */
#ifndef ISO_RACE_TRANSFERS_H
#define ISO_RACE_TRANSFERS_H

#include "runtime/events/listener.h"
#include "runtime/inspect/race/threads.h"

/* Each outstanding request counts as a context. */
#define ISO_RACE_FIRST_REQUEST (ISO_ALL_CONTEXTS + 1)
#define ISO_RACE_REQUESTS 64

void iso_race_transfers_open(void);

void iso_race_before_access(const struct iso_event *event);
void iso_race_after_access(const struct iso_event *event);
void iso_race_after_order(const struct iso_event *event);
void iso_race_before_context(const struct iso_event *event);

void iso_race_complete(const struct iso_context *context);

/* Completes the default context, and may presume the same of the others. */
void iso_race_complete_for_barrier(void);

/* The rest is for the buffers of other routines too. */

union iso_traits iso_race_traits_of(enum iso_touch touch, unsigned context, bool is_pending);
struct iso_span_of_blocks iso_race_blocks_of(const struct iso_extent *extent,
                                             const struct iso_pattern *pattern, bool is_dest,
                                             size_t repeats);
void iso_race_touch_buffer(const struct iso_extent *extent, struct iso_span_of_blocks blocks,
                           union iso_traits traits);

#endif
