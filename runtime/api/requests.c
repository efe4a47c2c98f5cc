/* The requests of non-blocking collectives. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/coll/tasks.h"

struct iso_task *iso_api_begin_request(const shmemx_req_h *request, struct iso_operands *call,
                                       const struct iso_event *event)
{
    iso_arg_pointer("request", request);
    struct iso_event *ending = NULL;
    if (iso_events_on()) {
        ending = iso_scratch(sizeof *ending);
        *ending = (struct iso_event){ISO_EVENT_REQUEST, .collective = event->collective};
        ending->collective.pattern = NULL; /* it was on the caller's stack */
    }
    return iso_task_create(call, ending);
}

int iso_api_finish_request(shmemx_req_h *request, bool block)
{
    iso_call_begin();
    iso_arg_pointer("request", request);
    if (block && *request != SHMEMX_REQ_INVALID)
        iso_allow_collective();
    if (iso_forall_task) /* first, as another iteration may finish the same request */
        iso_forall_take_turns(NULL);
    struct iso_forall_task *held = iso_forall_hold();
    int result = -1;
    if (*request != SHMEMX_REQ_INVALID) {
        struct iso_task *task = iso_task_find(*request);
        if (!task)
            iso_fatal("request (%p) is not outstanding: it is a copy of one that has finished, or "
                      "was never set by a non-blocking collective",
                      (void *)*request);
        result = !iso_task_advance(task, block);
        if (result == 0) {
            if (iso_events_on()) {
                iso_event_before(iso_task_note(task));
                iso_event_after(iso_task_note(task));
            }
            iso_task_destroy(task);
            *request = SHMEMX_REQ_INVALID;
        }
    }
    iso_forall_release(held);
    iso_call_end();
    return result;
}
