/* Loops whose iterations overlap their waits. */
#include "runtime/comm/forall/forall.h"

#include "runtime/api/api.h"

static void announce_pause(bool is_paused)
{
    static const struct iso_event call = {ISO_EVENT_CALL, .call.is_pause = true};
    (is_paused ? iso_event_after : iso_event_before)(&call);
}

static void announce_stack(const void *stack, size_t bytes)
{
    struct iso_event event = {ISO_EVENT_STACK, .stack = {(char *)stack, bytes}};
    iso_event_before(&event);
    iso_event_after(&event);
}

void iso_api_forall(size_t count, void (*body)(size_t i, void *arg), void *arg)
{
    iso_call_begin();
    if (!body && count > 0)
        iso_fatal("body is NULL; pass the function that makes one iteration");
    struct iso_forall_loop loop = {count, body, arg};
    if (iso_events_on())
        loop = (struct iso_forall_loop){count, body, arg, announce_pause, announce_stack};
    iso_forall(&loop);
    iso_call_end();
}
