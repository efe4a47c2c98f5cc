/* Loops whose iterations overlap their waits. */
#include "runtime/comm/forall/forall.h"

#include "runtime/api/api.h"

static void announce_pause(bool is_paused)
{
    static const struct iso_event call = {ISO_EVENT_CALL, .call.is_pause = true};
    (is_paused ? iso_event_after : iso_event_before)(&call);
}

void iso_api_forall(size_t count, void (*body)(size_t i, void *arg), void *arg)
{
    iso_call_begin();
    if (!body && count > 0)
        iso_fatal("body is NULL; pass the function that makes one iteration");
    iso_forall(
        &(struct iso_forall_loop){count, body, arg, iso_events_on() ? announce_pause : NULL});
    iso_call_end();
}
