/* Announces events to the listeners that this job has. With none, an event costs the test of one
 * flag, and is never filled in:
 *
 *     struct iso_event event;
 *     if (iso_events_on()) {
 *         event = (struct iso_event){...};
 *         iso_event_before(&event);
 *     }
 *     ...
 *     if (iso_events_on())
 *         iso_event_after(&event);
 */
#ifndef ISO_EVENTS_H
#define ISO_EVENTS_H

#include "runtime/comm/forall/forall.h"
#include "runtime/events/listener.h"

#define ISO_MAX_LISTENERS 7

/* For each kind, those that the listeners have, and then NULL. */
struct iso_event_handlers {
    iso_event_handler *before[ISO_EVENT_KINDS][ISO_MAX_LISTENERS + 1];
    iso_event_handler *after[ISO_EVENT_KINDS][ISO_MAX_LISTENERS + 1];
};

/* Only events.c writes these. The first two never change while the job runs. */
extern bool iso_events_have_listeners ISO_HIDDEN;
extern struct iso_event_handlers iso_event_handlers ISO_HIDDEN;
extern bool iso_events_paused ISO_HIDDEN;

static inline bool iso_events_on(void)
{
    return ISO_UNLIKELY(iso_events_have_listeners);
}

/* Opens the listeners that are wanted, and gathers what they need. */
iso_status iso_events_open(struct iso_listener_needs *needs);
void iso_events_start(void);
void iso_events_close(void);

/* A listener may wait while it holds a lock. */
static inline void iso_event_tell(iso_event_handler **handlers, const struct iso_event *event)
{
    struct iso_forall_task *task = iso_forall_hold();
    for (; *handlers; handlers++)
        (*handlers)(event);
    iso_forall_release(task);
}

static inline void iso_event_before(const struct iso_event *event)
{
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult): as below */
    ISO_ASSERT(event->kind < ISO_EVENT_KINDS);
    iso_event_tell(iso_event_handlers.before[event->kind], event);
}

static inline void iso_event_after(const struct iso_event *event)
{
    /* The analyzer supposes that iso_events_on can change during a call. */
    /* NOLINTNEXTLINE(clang-analyzer-core.UndefinedBinaryOperatorResult) */
    ISO_ASSERT(event->kind < ISO_EVENT_KINDS);
    iso_event_tell(iso_event_handlers.after[event->kind], event);
}

/* Announces ISO_EVENT_TOLERATED, which the checker turns into a warning or an error. */
void iso_events_tolerate(bool is_error, const char *format, ...) ISO_PRINTF(2, 3) ISO_COLD;

/* A listener has let the program go on after an error, so the process must not exit with 0. */
void iso_events_fail_job(void);
bool iso_events_job_has_failed(void);

/* What the program last asked for with shmem_pcontrol, which it may call at any time. Events are
 * announced regardless: a listener that only measures should ignore them. */
void iso_events_pause(bool paused);

static inline bool iso_events_are_paused(void)
{
    return __atomic_load_n(&iso_events_paused, __ATOMIC_RELAXED);
}

#endif
