#include "runtime/events/events.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/assert.h"
#include "base/log.h"

bool iso_events_have_listeners;
bool iso_events_paused;
struct iso_event_handlers iso_event_handlers;

static struct {
    const struct iso_listener *listeners[ISO_MAX_LISTENERS]; /* those that are open */
    size_t count;
    bool warns_late;
    bool failed;
} events;

iso_status iso_events_open(struct iso_listener_needs *needs)
{
    ISO_ASSERT(events.count == 0);
    for (const struct iso_listener *const *each = iso_listeners; *each; each++) {
        ISO_ASSERT(each - iso_listeners < ISO_MAX_LISTENERS);
        if (!(*each)->is_wanted())
            continue;
        events.listeners[events.count++] = *each;
        if ((*each)->open(needs) != ISO_OK)
            return ISO_FAILED;
    }
    events.warns_late = needs->late_warnings;
    return ISO_OK;
}

void iso_events_start(void)
{
    for (size_t i = 0; i < events.count; i++)
        if (events.listeners[i]->start)
            events.listeners[i]->start();
    for (int kind = 0; kind < ISO_EVENT_KINDS; kind++) {
        iso_event_handler **before = iso_event_handlers.before[kind];
        iso_event_handler **after = iso_event_handlers.after[kind];
        for (size_t i = 0; i < events.count; i++) {
            before += (*before = events.listeners[i]->before[kind]) != NULL;
            after += (*after = events.listeners[events.count - 1 - i]->after[kind]) != NULL;
        }
    }
    iso_events_have_listeners = events.count > 0;
}

void iso_events_close(void)
{
    iso_events_have_listeners = false;
    iso_event_handlers = (struct iso_event_handlers){0};
    while (events.count > 0)
        events.listeners[--events.count]->close();
}

void iso_events_tolerate(bool is_error, const char *format, ...)
{
    if (!iso_events_on() && !events.warns_late)
        return;
    char message[ISO_FAILURE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    if (!iso_events_on() && iso_log.pe == 0)
        iso_say("warning: %s", message);
    struct iso_event event = {ISO_EVENT_TOLERATED, .tolerated = {message, is_error}};
    iso_event_before(&event);
    iso_event_after(&event);
}

void iso_events_fail_job(void)
{
    __atomic_store_n(&events.failed, true, __ATOMIC_RELAXED);
}

bool iso_events_job_has_failed(void)
{
    return __atomic_load_n(&events.failed, __ATOMIC_RELAXED);
}

void iso_events_pause(bool paused)
{
    __atomic_store_n(&iso_events_paused, paused, __ATOMIC_RELAXED);
}
