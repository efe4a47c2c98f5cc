/* Active messages. */
#include <limits.h>

#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/coll/drain.h"

static struct iso_am *arg_handle(shmemx_am_t handle)
{
    struct iso_am *am = iso_am_find(handle);
    if (!am && handle == SHMEMX_AM_INVALID)
        iso_fatal("the handle is SHMEMX_AM_INVALID; pass one from a shmemx_am_create that "
                  "returned 0");
    if (!am)
        iso_fatal("the handle %p is not live: it or its team was destroyed, or it was never "
                  "created; pass one from shmemx_am_create",
                  (void *)handle);
    return am;
}

static struct iso_event event_of(enum iso_message_action action, const struct iso_am *am,
                                 const void *message, size_t bytes, int pe)
{
    return (struct iso_event){
        ISO_EVENT_MESSAGE,
        .message = {action, am->id, iso_member(&am->members, pe), {"message", message, bytes, 1}}};
}

/* Stands in for the program's handler while there are listeners. */
static void run_observed(const void *message, size_t bytes, int source, void *arg)
{
    const struct iso_am *am = arg;
    unsigned routine = iso_routine;
    const void *caller = iso_caller;
    struct iso_event call = {ISO_EVENT_CALL, .call.is_pause = true};
    struct iso_event event = event_of(ISO_MESSAGE_HANDLE, am, message, bytes, source);
    iso_event_after(&call);
    iso_event_before(&event);
    am->program.function(message, bytes, source, am->program.arg);
    iso_routine = routine;
    iso_caller = caller;
    iso_event_after(&event);
    iso_event_before(&call);
}

/* A member may need this one's handlers to run before it can start a non-blocking collective. */
static void begin_collective(struct iso_team *team)
{
    iso_allow_collective();
    iso_am_begin_serving();
    iso_team_enter(team);
    iso_am_end_serving();
}

/* Listeners hear of the collective only now, as their own exchanges would run no handlers. */
static void end_collective(struct iso_team *team, bool completes)
{
    if (iso_events_on()) {
        struct iso_event event = {
            ISO_EVENT_COLLECTIVE,
            .collective = {ISO_SYNC, team, team->calls, .is_over = true, .completes = completes}};
        iso_event_before(&event);
        iso_event_after(&event);
    }
    iso_team_leave(team);
    iso_am_settle();
}

int iso_api_am_create(shmem_team_t handle, shmemx_am_handler_t handler, void *arg,
                      shmemx_am_t *made)
{
    iso_call_begin();
    struct iso_team *team = iso_arg_team_or_none(handle);
    iso_arg_pointer("am", made);
    if (!handler)
        iso_bad_pointer("handler");
    *made = SHMEMX_AM_INVALID;
    if (team) {
        begin_collective(team);
        struct iso_am *am = iso_am_prepare(handle, &team->members);
        if (am) {
            am->program = (struct iso_am_callback){handler, arg};
            am->run = iso_events_on() ? (struct iso_am_callback){run_observed, am} : am->program;
            am->fast_size = iso_events_on() ? 0 : (unsigned)team->members.size;
        }
        iso_agree_on_handle(team, am, made);
        end_collective(team, false);
    }
    iso_call_end();
    return *made == SHMEMX_AM_INVALID;
}

static __attribute__((noinline)) void send_generally(shmemx_am_t handle, const void *message,
                                                     size_t bytes, int pe)
{
    iso_call_begin();
    struct iso_am *am = arg_handle(handle);
    iso_arg_pe(&am->members, pe);
    if (bytes > SHMEMX_AM_MAX_SIZE)
        iso_fatal("the message has %zu bytes, and can have at most %d; split it, or put the data "
                  "and send its place",
                  bytes, SHMEMX_AM_MAX_SIZE);
    iso_arg_local("message", message, bytes);
    struct iso_event event;
    if (iso_events_on()) {
        event = event_of(ISO_MESSAGE_SEND, am, message, bytes, pe);
        iso_event_before(&event);
    }
    iso_am_send(am, message, bytes, pe);
    iso_call_end_with(&event);
}

static __attribute__((noinline)) void send_any_size(shmemx_am_t handle, const void *message,
                                                    size_t bytes, int pe)
{
    if (bytes > SHMEMX_AM_MAX_SIZE || !iso_am_try_send(handle, message, bytes, pe))
        send_generally(handle, message, bytes, pe);
}

/* The commonest sizes have copies of the fast path that make no call, and save no registers. */
void iso_api_am_send(shmemx_am_t handle, const void *message, size_t bytes, int pe)
{
    if (bytes != 8 && bytes != 16)
        send_any_size(handle, message, bytes, pe);
    else if (bytes == 8 ? !iso_am_try_send(handle, message, 8, pe)
                        : !iso_am_try_send(handle, message, 16, pe))
        send_generally(handle, message, bytes, pe);
}

int iso_api_am_poll(void)
{
    iso_call_begin();
    size_t count = iso_am_poll();
    iso_call_end();
    return (int)iso_min(count, INT_MAX);
}

void iso_api_am_drain(shmem_team_t handle)
{
    if (iso_exiting_here)
        return;
    iso_call_begin();
    struct iso_team *team = iso_arg_team(handle);
    begin_collective(team);
    iso_drain(team, NULL);
    end_collective(team, true);
    iso_call_end();
}

void iso_api_am_destroy(shmemx_am_t handle)
{
    if (iso_exiting_here)
        return;
    iso_call_begin();
    if (handle != SHMEMX_AM_INVALID) {
        struct iso_am *am = arg_handle(handle);
        struct iso_team *team = iso_team_find(am->team);
        begin_collective(team);
        iso_drain(team, am);
        iso_am_release(am);
        end_collective(team, true);
    }
    iso_call_end();
}
