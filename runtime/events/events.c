#include "runtime/events/events.h"

#include <stdarg.h>
#include <stdio.h>

#include "base/assert.h"

#define MAX_LISTENERS 8

bool iso_events_have_listeners;

static struct {
    const struct iso_listener *listeners[MAX_LISTENERS]; /* those that are open */
    size_t count;
    bool paused;
    bool failed;
} events;

iso_status iso_events_open(struct iso_listener_needs *needs)
{
    ISO_ASSERT(events.count == 0);
    for (const struct iso_listener *const *each = iso_listeners; *each; each++) {
        ISO_ASSERT(each - iso_listeners < MAX_LISTENERS);
        if (!(*each)->is_wanted())
            continue;
        events.listeners[events.count++] = *each;
        if ((*each)->open(needs) != ISO_OK)
            return ISO_FAILED;
    }
    return ISO_OK;
}

void iso_events_start(void)
{
    for (size_t i = 0; i < events.count; i++)
        if (events.listeners[i]->start)
            events.listeners[i]->start();
    iso_events_have_listeners = events.count > 0;
}

void iso_events_close(void)
{
    iso_events_have_listeners = false;
    while (events.count > 0)
        events.listeners[--events.count]->close();
}

void iso_event_before(const struct iso_event *event)
{
    ISO_ASSERT(event->kind < ISO_EVENT_KINDS);
    for (size_t i = 0; i < events.count; i++)
        if (events.listeners[i]->before[event->kind])
            events.listeners[i]->before[event->kind](event);
}

void iso_event_after(const struct iso_event *event)
{
    ISO_ASSERT(event->kind < ISO_EVENT_KINDS);
    for (size_t i = events.count; i-- > 0;)
        if (events.listeners[i]->after[event->kind])
            events.listeners[i]->after[event->kind](event);
}

void iso_events_tolerate(const char *format, ...)
{
    if (!iso_events_on())
        return;
    char message[ISO_FAILURE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    struct iso_event event = {ISO_EVENT_TOLERATED, .tolerated.message = message};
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
    __atomic_store_n(&events.paused, paused, __ATOMIC_RELAXED);
}

bool iso_events_are_paused(void)
{
    return __atomic_load_n(&events.paused, __ATOMIC_RELAXED);
}
