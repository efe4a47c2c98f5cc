/* What a tool implements in order to see the program. A listener lives in a folder of its own under
 * runtime/inspect, and has one line in runtime/inspect/listeners.c. While any listens, no call is
 * inlined, so none is missed. */
#ifndef ISO_LISTENER_H
#define ISO_LISTENER_H

#include "runtime/events/event.h"

/* Behaviour that listeners may ask of the layers below, which know nothing of who asked. */
struct iso_listener_needs {
    bool padded_blocks;        /* a gap follows each block, so that an overrun lands in no other */
    bool strict_collectives;   /* any difference between the PEs' arguments ends the job */
    bool strict_locks;         /* so does a misuse of a lock that is otherwise tolerated */
    bool late_transfers;       /* non-blocking operations are made as late as they may be */
    bool late_warnings;        /* a call that is tolerated after the last finalize is reported */
    bool timed_waits;          /* each wait adds to iso_time_waited */
    uint64_t deadlock_timeout; /* in seconds, after which a job in which all PEs wait is ended */
};

typedef void iso_event_handler(const struct iso_event *event);

struct iso_listener {
    /* Asked at each start-up, once the settings are read. All PEs must answer alike. */
    bool (*is_wanted)(void);

    /* Before the heap opens: adds its needs, and may reserve space in the arena. Of the facts, only
     * this PE's number and the job's size are known. */
    iso_status (*open)(struct iso_listener_needs *needs);

    /* Optional. The facts and its own arena are ready, but other PEs cannot be reached yet. */
    void (*start)(void);

    /* Follows every open, even one that failed, while the arena is still there. */
    void (*close)(void);

    /* NULL for the kinds that it ignores. Several threads may be in them at once. */
    iso_event_handler *before[ISO_EVENT_KINDS];
    iso_event_handler *after[ISO_EVENT_KINDS];
};

/* Every listener that the library has, and then NULL. `before` runs in this order, and `after` in
 * the reverse. */
extern const struct iso_listener *const iso_listeners[] ISO_HIDDEN;

#endif
