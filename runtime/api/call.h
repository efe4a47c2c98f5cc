/* Brackets every call that needs a running job. With no listener, each end costs one test. */
#ifndef ISO_CALL_H
#define ISO_CALL_H

#include "runtime/events/events.h"
#include "runtime/job/lifecycle.h"

void iso_call_begin_slowly(bool any_thread);

/* `event` is NULL, or one whose `after` is still to be announced. */
void iso_call_end_slowly(bool any_thread, struct iso_event *event);

static inline void iso_call_begin(void)
{
    if (ISO_UNLIKELY(iso_gate != ISO_GATE_OPEN))
        iso_call_begin_slowly(false);
}

static inline void iso_call_end(void)
{
    if (iso_events_on())
        iso_call_end_slowly(false, NULL);
}

/* Also ends the call's event, which is only read if there are listeners. */
static inline void iso_call_end_with(struct iso_event *event)
{
    if (iso_events_on())
        iso_call_end_slowly(false, event);
}

/* The same for calls that only ask, which any thread may make at any level. */
static inline void iso_query_begin(void)
{
    if (ISO_UNLIKELY(iso_gate != ISO_GATE_OPEN))
        iso_call_begin_slowly(true);
}

static inline void iso_query_end(void)
{
    if (iso_events_on())
        iso_call_end_slowly(true, NULL);
}

#endif
