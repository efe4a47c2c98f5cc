#include "runtime/inspect/race/race.h"

#include "runtime/comm/rma.h"
#include "runtime/inspect/findings.h"
#include "runtime/inspect/race/plain.h"
#include "runtime/inspect/race/report.h"
#include "runtime/inspect/race/target.h"
#include "runtime/inspect/race/transfers.h"

/* Objects that are no address. A team's calls take turns among several, so that a member that is
 * slow to leave one learns nothing of the next. */
#define LOCKS ((uint64_t)1 << 61)
#define COLLECTIVES ((uint64_t)1 << 60)
#define HANDLERS ((uint64_t)1 << 58)
#define TURNS 64

static iso_status open_detector(struct iso_listener_needs *needs)
{
    (void)needs;
    iso_shadow_listener = (struct iso_shadow_listener){iso_race_report, iso_target_keep_release};
    iso_race_transfers_open();
    iso_race_paths_open();
    iso_status status = iso_findings_open();
    if (status == ISO_OK && iso_facts->n_pes >= ISO_CLOCK_PES)
        return iso_fail("the race detector works with fewer than %d PEs", ISO_CLOCK_PES);
    return status == ISO_OK ? iso_target_open() : status;
}

static void start(void)
{
    iso_race_enter();
    iso_race_threads_start();
    iso_race_paths_start();
    if (iso_target_start() != ISO_OK)
        iso_fatal("%s", iso_failure());
    iso_race_plain_start();
    iso_race_leave();
}

static void close_detector(void)
{
    iso_race_enter();
    iso_race_plain_stop();
    iso_target_close();
    iso_race_forget_blocks();
    iso_findings_close();
    iso_race_leave();
}

static void enter(const struct iso_event *event)
{
    (void)event;
    iso_race_enter();
    iso_race_settle();
}

static void leave(const struct iso_event *event)
{
    (void)event;
    iso_race_leave();
}

/* Members release an object at one of them as they come, and acquire it as they go. */
struct meeting {
    int home;
    uint64_t object;
};

static struct meeting meeting_of(const struct iso_team *team, uint64_t number, int home)
{
    return (struct meeting){iso_member(&team->members, home),
                            COLLECTIVES | (uint64_t)team->slot * TURNS | number % TURNS};
}

static void arrive(struct meeting meeting)
{
    iso_race_release(meeting.home, meeting.object);
    iso_complete(iso_default_context());
}

static void depart(struct meeting meeting)
{
    iso_race_acquire(meeting.home, meeting.object);
}

static struct meeting meeting_for(const struct iso_collective_event *call)
{
    return meeting_of(call->team, call->number, call->kind == ISO_BROADCAST ? call->root : 0);
}

static unsigned request_of(const struct iso_collective_event *call)
{
    return ISO_RACE_FIRST_REQUEST +
           (unsigned)((call->number + 17UL * call->team->slot) % ISO_RACE_REQUESTS);
}

static void touch_array(const struct iso_collective_event *call, bool is_dest)
{
    const struct iso_extent *array = is_dest ? &call->dest : &call->source;
    bool is_root = call->team->index == call->root;
    bool is_untouched =
        call->kind == ISO_BROADCAST &&
        (is_dest ? is_root && (call->spares_root || call->source.address == array->address)
                 : !is_root);
    if (is_untouched || call->source_pieces.sizes ||
        (call->nonblocking && !is_dest && call->kind != ISO_BROADCAST &&
         array->address == call->dest.address))
        return;
    iso_race_touch_buffer(
        array, iso_race_blocks_of(array, call->pattern, is_dest, (size_t)call->team->members.size),
        iso_race_traits_of(is_dest ? ISO_TOUCH_WRITE : ISO_TOUCH_READ,
                           call->nonblocking ? request_of(call) : ISO_NO_CONTEXT,
                           call->nonblocking));
}

/* A broadcast orders only its root before the others. */
static void before_collective(const struct iso_event *event)
{
    const struct iso_collective_event *call = &event->collective;
    if (call->completes)
        iso_race_complete_for_barrier();
    if (call->is_over) /* another thread may have run the handlers that a drain waited for */
        iso_race_acquire(-1, HANDLERS);
    if (call->kind == ISO_FINALIZE)
        iso_race_advance(ISO_ALL_CONTEXTS, ISO_DONE, 0);
    iso_race_tick();
    touch_array(call, false);
    if (call->nonblocking)
        touch_array(call, true);
    if (call->kind != ISO_BROADCAST || call->team->index == call->root)
        arrive(meeting_for(call));
}

static void after_collective(const struct iso_event *event)
{
    const struct iso_collective_event *call = &event->collective;
    if (call->nonblocking)
        return;
    if (call->is_over) /* the members have met already, but not since they arrived here */
        iso_exchange(call->team, (struct iso_tag){.kind = ISO_SYNC}, NULL);
    depart(meeting_for(call));
    touch_array(call, true);
}

static void after_request(const struct iso_event *event)
{
    depart(meeting_for(&event->collective));
    iso_race_advance(request_of(&event->collective), ISO_DONE, 0);
}

static void after_wait(const struct iso_event *event)
{
    const struct iso_wait_event *wait = &event->wait;
    const struct iso_condition *condition = wait->condition;
    struct iso_place first;
    if (!iso_locate(condition->variables, 1, &first))
        return;
    iso_race_note_flags(condition->variables, condition->width, condition->count);
    /* A test of one variable says as much by failing, and shmem_signal_fetch always fails. */
    for (size_t i = 0; i < (condition->count == 1 ? 1 : wait->met); i++) {
        size_t index = wait->met_indices && condition->count > 1 ? wait->met_indices[i] : i;
        if (!condition->excluded || !condition->excluded[index])
            iso_race_acquire_word(iso_facts->pe, iso_place_plus(first, index * condition->width),
                                  condition->width);
    }
}

static struct meeting meeting_at(const void *lock)
{
    struct iso_place place = {0};
    iso_locate(lock, 1, &place);
    return (struct meeting){(int)(place.offset / sizeof(long) % (size_t)iso_facts->n_pes),
                            LOCKS | iso_place_number(place)};
}

static void before_lock(const struct iso_event *event)
{
    if (event->lock.action != ISO_LOCK_CLEAR)
        return;
    iso_race_complete(iso_default_context());
    arrive(meeting_at(event->lock.lock));
}

static void after_lock(const struct iso_event *event)
{
    if (event->lock.acquired)
        depart(meeting_at(event->lock.lock));
}

/* A heap call counts in the world's calls between its two events. */
static ISO_THREAD_LOCAL struct meeting heap_meeting;

static void before_heap(const struct iso_event *event)
{
    iso_race_complete(iso_default_context());
    arrive(heap_meeting = meeting_of(iso_world(), iso_world()->calls, 0));
    if (event->heap.size > 0)
        iso_race_expect_block();
}

static void after_heap(const struct iso_event *event)
{
    iso_race_note_block(event->heap.block, event->heap.size, event->heap.room);
    depart(heap_meeting);
}

static void before_team(const struct iso_event *event)
{
    const struct iso_team *team = event->team.team;
    if (event->team.action != ISO_TEAM_DESTROY)
        arrive(meeting_of(team, team->calls, 0));
    else
        iso_contexts_visit(team->handle, iso_race_complete);
}

static void after_team(const struct iso_event *event)
{
    if (event->team.action != ISO_TEAM_DESTROY)
        depart(meeting_of(event->team.team, event->team.team->calls, 0));
}

static void before_message(const struct iso_event *event)
{
    const struct iso_message_event *message = &event->message;
    iso_race_enter(); /* a handler is outside every call */
    if (message->action == ISO_MESSAGE_HANDLE) {
        iso_race_acquire(-1, HANDLERS);
        iso_race_handle_message(message->pe);
        iso_shadow_forget(message->data.address, message->data.bytes);
    } else {
        iso_race_touch_buffer(&message->data, iso_race_blocks_of(&message->data, NULL, false, 1),
                              iso_race_traits_of(ISO_TOUCH_READ, ISO_NO_CONTEXT, false));
        iso_race_send_message(message->pe);
    }
    iso_race_leave();
}

/* Handlers run one at a time, on whichever thread. */
static void after_message(const struct iso_event *event)
{
    iso_race_enter();
    if (event->message.action == ISO_MESSAGE_HANDLE)
        iso_race_release(-1, HANDLERS);
    iso_race_leave();
}

static void forget_stack(const struct iso_event *event)
{
    iso_shadow_forget(event->stack.base, event->stack.size);
}

static void before_end(const struct iso_event *event)
{
    iso_race_enter();
    iso_race_settle();
    iso_findings_begin_end(&event->end);
}

static void after_end(const struct iso_event *event)
{
    iso_complete(iso_default_context());
    if (event->end.cause == ISO_END_EXIT)
        iso_findings_meet(&event->end);
    iso_target_read_notes();
    iso_findings_end(&event->end);
    iso_race_leave();
}

const struct iso_listener iso_race_detector = {
    .is_wanted = iso_race_is_enabled,
    .open = open_detector,
    .start = start,
    .close = close_detector,
    .before[ISO_EVENT_CALL] = enter,
    .after[ISO_EVENT_CALL] = leave,
    .before[ISO_EVENT_ACCESS] = iso_race_before_access,
    .after[ISO_EVENT_ACCESS] = iso_race_after_access,
    .after[ISO_EVENT_ORDER] = iso_race_after_order,
    .before[ISO_EVENT_COLLECTIVE] = before_collective,
    .after[ISO_EVENT_COLLECTIVE] = after_collective,
    .after[ISO_EVENT_REQUEST] = after_request,
    .after[ISO_EVENT_WAIT] = after_wait,
    .before[ISO_EVENT_LOCK] = before_lock,
    .after[ISO_EVENT_LOCK] = after_lock,
    .before[ISO_EVENT_HEAP] = before_heap,
    .after[ISO_EVENT_HEAP] = after_heap,
    .before[ISO_EVENT_CONTEXT] = iso_race_before_context,
    .before[ISO_EVENT_TEAM] = before_team,
    .after[ISO_EVENT_TEAM] = after_team,
    .before[ISO_EVENT_MESSAGE] = before_message,
    .after[ISO_EVENT_MESSAGE] = after_message,
    .before[ISO_EVENT_STACK] = forget_stack,
    .before[ISO_EVENT_END] = before_end,
    .after[ISO_EVENT_END] = after_end,
};
