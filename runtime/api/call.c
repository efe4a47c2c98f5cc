#include "runtime/api/call.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"

static const struct iso_event calls[] = {
    [false] = {ISO_EVENT_CALL, .call.any_thread = false},
    [true] = {ISO_EVENT_CALL, .call.any_thread = true},
};

void iso_call_begin_slowly(bool any_thread)
{
    if (iso_gate == ISO_GATE_NOT_YET)
        iso_fatal("called before shmem_init; initialize the library first");
    if (iso_gate == ISO_GATE_FAILED)
        iso_fatal("called after shmem_init_thread failed; check what it returns");
    if (iso_gate == ISO_GATE_FINISHED)
        iso_fatal("called after shmem_finalize; move the call before it, or call shmem_init again");
    if (iso_gate == ISO_GATE_FORKED && !any_thread) {
        iso_say("called in a forked child, which is no PE; have the parent make the call");
        _exit(EXIT_FAILURE); /* with no flush, as the buffers hold the parent's output too */
    }
    iso_event_before(&calls[any_thread]);
}

void iso_call_end_slowly(bool any_thread, struct iso_event *event)
{
    if (event)
        iso_event_after(event);
    iso_event_after(&calls[any_thread]);
}
