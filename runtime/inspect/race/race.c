#include "runtime/inspect/race/race.h"

#include "runtime/comm/rma.h"
#include "runtime/inspect/findings.h"
#include "runtime/inspect/race/plain.h"
#include "runtime/inspect/race/report.h"
#include "runtime/inspect/race/target.h"

/* Each outstanding request counts as a context. */
#define REQUESTS 64
#define FIRST_CONTEXT (ISO_ALL_CONTEXTS + 1 + REQUESTS)

/* Objects that are no address. A team's calls take turns among several, so that a member that is
 * slow to leave one learns nothing of the next. */
#define LOCKS ((uint64_t)1 << 61)
#define COLLECTIVES ((uint64_t)1 << 60)
#define HANDLERS ((uint64_t)1 << 58)
#define TURNS 64

static uint8_t types[ISO_ROUTINE_LIMIT];
static bool has_contexts;

/* Many programs count on a barrier to complete every context, which only draws a warning. A thread
 * that has called a quiet since it last used one of its own did not. */
static ISO_THREAD_LOCAL bool has_quieted;

static enum iso_atomic_type type_of(const char *routine)
{
    bool is_long_long = strstr(routine, "longlong_");
    if (strstr(routine, "_and") || strstr(routine, "_or") || strstr(routine, "_xor"))
        return ISO_TYPE_BITS;
    if (strstr(routine, "float") || strstr(routine, "double") || strstr(routine, "real"))
        return ISO_TYPE_FLOATING;
    if (strstr(routine, "_u") || strstr(routine, "_size_") || strstr(routine, "signal"))
        return is_long_long ? ISO_TYPE_UNSIGNED_LONG_LONG : ISO_TYPE_UNSIGNED;
    return is_long_long ? ISO_TYPE_LONG_LONG : ISO_TYPE_SIGNED;
}

static iso_status open_detector(struct iso_listener_needs *needs)
{
    (void)needs;
    iso_shadow_listener = (struct iso_shadow_listener){iso_race_report, iso_target_keep_release};
    for (unsigned i = 0; i < ISO_ROUTINE_LIMIT; i++)
        types[i] = (uint8_t)type_of(iso_routine_name(i));
    iso_status status = iso_findings_open();
    if (status == ISO_OK && iso_facts->n_pes >= ISO_CLOCK_PES)
        return iso_fail("the race detector works with fewer than %d PEs", ISO_CLOCK_PES);
    return status == ISO_OK ? iso_target_open() : status;
}

static void start(void)
{
    iso_race_enter();
    iso_race_threads_start();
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

static unsigned number_of(const struct iso_context *context)
{
    return FIRST_CONTEXT +
           (unsigned)iso_context_index(context) % (ISO_CLOCK_CONTEXTS - FIRST_CONTEXT);
}

static void complete(const struct iso_context *context)
{
    iso_race_advance(number_of(context), ISO_DONE, 0);
}

static union iso_traits traits_of(enum iso_touch touch, unsigned context, bool is_pending)
{
    union iso_traits traits = iso_race_traits();
    traits.context = context;
    traits.routine = iso_routine;
    traits.touch = touch;
    traits.is_pending = is_pending;
    return traits;
}

static struct iso_span_of_blocks blocks_of(const struct iso_extent *extent,
                                           const struct iso_pattern *pattern, bool is_dest,
                                           size_t repeats)
{
    if (!pattern)
        return (struct iso_span_of_blocks){extent->bytes, 0, 1};
    size_t stride = (size_t)(is_dest ? pattern->dest_stride : pattern->source_stride);
    return stride <= pattern->block
               ? (struct iso_span_of_blocks){extent->bytes, 0, 1}
               : (struct iso_span_of_blocks){pattern->block * pattern->width,
                                             stride * pattern->width, pattern->count * repeats};
}

static void touch_buffer(const struct iso_extent *extent, struct iso_span_of_blocks blocks,
                         union iso_traits traits)
{
    traits.is_buffer = true;
    for (size_t i = 0; extent->bytes > 0 && i < blocks.count; i++)
        iso_race_touch((const char *)extent->address + i * blocks.stride, blocks.block, traits,
                       iso_caller);
}

/* The value of a shmem_p or shmem_g is in the library's own frame, which no program can race on. */
static void touch_local_side(const struct iso_access_event *access)
{
    bool is_put = access->kind == ISO_ACCESS_PUT;
    const char *name = iso_routine_name(iso_routine);
    if (access->bytes <= 16 && name[strlen(name) - 2] == '_')
        return;
    union iso_traits traits = traits_of(is_put ? ISO_TOUCH_READ : ISO_TOUCH_WRITE,
                                        number_of(access->context), access->nonblocking);
    traits.has_signal = access->signal.bytes > 0;
    if (access->nonblocking)
        traits.type = traits.has_signal ? iso_race_signal_tag(access->signal.address)
                                        : iso_race_tag((uint64_t)access->pe);
    touch_buffer(&access->local, blocks_of(&access->local, access->pattern, !is_put, 1), traits);
}

static enum iso_touch remote_touch(const struct iso_access_event *access)
{
    if (access->kind != ISO_ACCESS_ATOMIC)
        return access->kind == ISO_ACCESS_PUT ? ISO_TOUCH_WRITE : ISO_TOUCH_READ;
    return access->atomic->op == ISO_ATOMIC_FETCH ? ISO_TOUCH_ATOMIC_READ : ISO_TOUCH_ATOMIC_WRITE;
}

static bool returns_data(const struct iso_access_event *access)
{
    return access->kind == ISO_ACCESS_GET || access->fetched;
}

/* Returns how many there are. Nothing writes constants, so those count as none. */
static size_t list_remote_sides(const struct iso_access_event *access,
                                struct iso_remote_access *sides)
{
    size_t count = 0;
    const struct iso_extent *remote = &access->remote;
    union iso_traits traits = traits_of(remote_touch(access), number_of(access->context),
                                        access->nonblocking || !returns_data(access));
    traits.has_signal = access->signal.bytes > 0;
    traits.type = traits.has_signal ? iso_race_signal_tag(access->signal.address)
                  : access->atomic  ? types[iso_routine]
                                    : 0;
    if (remote->bytes > 0 && iso_locate(remote->address, remote->bytes, &sides->place)) {
        sides->traits = traits;
        sides->traits.is_word = iso_touch_writes(traits.touch) && remote->bytes <= 8 &&
                                iso_is_power_of_two(remote->bytes);
        sides->blocks = blocks_of(remote, access->pattern, access->kind == ISO_ACCESS_PUT, 1);
        count++;
    }
    if (traits.has_signal && iso_locate(access->signal.address, 8, &sides[count].place)) {
        traits.touch = ISO_TOUCH_ATOMIC_WRITE;
        traits.type = ISO_TYPE_UNSIGNED;
        traits.is_word = true;
        sides[count].traits = traits;
        sides[count++].blocks = (struct iso_span_of_blocks){access->signal.bytes, 0, 1};
    }
    return count;
}

/* A put that repeats the last, with the same bytes and nothing between, is as harmless as that one.
 * Bandwidth loops do so. The fields have one size, so that there is no padding to compare. */
struct put {
    uint64_t site, context, pe, dest, source, bytes, checksum, epoch, version;
};

static ISO_THREAD_LOCAL struct put last_put;

static uint64_t checksum_of(const char *data, size_t bytes)
{
    uint64_t sum = 0;
    size_t at = 0;
    for (uint64_t word; at + sizeof word <= bytes; at += sizeof word) {
        memcpy(&word, data + at, sizeof word);
        sum += iso_mix(word + iso_mix(at));
    }
    return iso_hash(sum, data + at, bytes - at);
}

static struct put put_of(const struct iso_access_event *access)
{
    if (access->kind != ISO_ACCESS_PUT || access->pattern || access->signal.bytes > 0 ||
        access->bytes <= 16)
        return (struct put){0};
    const struct iso_thread *thread = iso_race_thread();
    return (struct put){(uintptr_t)iso_caller,
                        (uintptr_t)access->context,
                        (uint64_t)access->pe,
                        (uintptr_t)access->remote.address,
                        (uintptr_t)access->local.address,
                        access->bytes,
                        checksum_of(access->local.address, access->bytes),
                        thread->epoch,
                        thread->version};
}

static void before_access(const struct iso_event *event)
{
    const struct iso_access_event *access = &event->access;
    struct put put = put_of(access);
    if (put.site && memcmp(&put, &last_put, sizeof put) == 0)
        return;
    struct iso_remote_access sides[2];
    size_t count = list_remote_sides(access, sides);
    if (count > 0)
        iso_race_announce(access->pe, iso_caller, sides, count);
    else
        iso_race_tick();
    if (access->context != iso_default_context()) {
        iso_complete_pe(iso_default_context(), access->pe); /* or it could overtake its note */
        has_quieted = false;
    }
    if (access->kind == ISO_ACCESS_PUT || access->nonblocking)
        touch_local_side(access);
    iso_race_tick();
    last_put = put;
    last_put.epoch = iso_race_thread()->epoch;
    last_put.version = iso_race_thread()->version;
}

static void after_access(const struct iso_event *event)
{
    const struct iso_access_event *access = &event->access;
    struct iso_place word;
    if (!returns_data(access))
        return;
    if (access->kind == ISO_ACCESS_ATOMIC &&
        iso_locate(access->remote.address, access->remote.bytes, &word)) {
        if (access->nonblocking) /* what it will have seen is known only afterwards */
            iso_complete(&iso_contexts[iso_context_index(access->context)]);
        iso_race_acquire_word(access->pe, word, access->remote.bytes);
        if (access->pe == iso_facts->pe && access->atomic->op == ISO_ATOMIC_FETCH)
            iso_race_note_flags(access->remote.address, access->remote.bytes, 1);
    }
    if (access->nonblocking)
        return;
    iso_race_advance(number_of(access->context), ISO_DELIVERED, access->pe);
    touch_local_side(access);
}

static void after_order(const struct iso_event *event)
{
    const struct iso_order_event *order = &event->order;
    unsigned context = number_of(order->context);
    has_quieted |= order->kind == ISO_ORDER_QUIET;
    if (order->kind != ISO_ORDER_PE_QUIET)
        iso_race_advance(context, order->kind == ISO_ORDER_FENCE ? ISO_FENCED : ISO_DONE, 0);
    for (size_t i = 0; order->kind == ISO_ORDER_PE_QUIET && i < order->pe_count; i++)
        iso_race_advance(context, ISO_COMPLETED,
                         iso_member(&order->context->members, order->pes[i]));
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
    return ISO_ALL_CONTEXTS + 1 + (unsigned)((call->number + 17UL * call->team->slot) % REQUESTS);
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
    touch_buffer(array, blocks_of(array, call->pattern, is_dest, (size_t)call->team->members.size),
                 traits_of(is_dest ? ISO_TOUCH_WRITE : ISO_TOUCH_READ,
                           call->nonblocking ? request_of(call) : ISO_NO_CONTEXT,
                           call->nonblocking));
}

/* A broadcast orders only its root before the others. */
static void before_collective(const struct iso_event *event)
{
    const struct iso_collective_event *call = &event->collective;
    if (call->completes)
        complete(iso_default_context());
    if (call->completes && __atomic_load_n(&has_contexts, __ATOMIC_RELAXED) && !has_quieted)
        iso_race_advance(ISO_ALL_CONTEXTS, ISO_PRESUMED, 0);
    has_quieted &= !call->completes;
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
                            LOCKS | (place.offset * ISO_REGION_COUNT + place.region)};
}

static void before_lock(const struct iso_event *event)
{
    if (event->lock.action != ISO_LOCK_CLEAR)
        return;
    complete(iso_default_context());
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
    complete(iso_default_context());
    arrive(heap_meeting = meeting_of(iso_world(), iso_world()->calls, 0));
    if (event->heap.size > 0)
        iso_race_expect_block();
}

static void after_heap(const struct iso_event *event)
{
    iso_race_note_block(event->heap.block, event->heap.size, event->heap.room);
    depart(heap_meeting);
}

static void before_context(const struct iso_event *event)
{
    __atomic_store_n(&has_contexts, true, __ATOMIC_RELAXED);
    if (event->context.action == ISO_CONTEXT_DESTROY)
        complete(event->context.context);
}

static void before_team(const struct iso_event *event)
{
    const struct iso_team *team = event->team.team;
    if (event->team.action != ISO_TEAM_DESTROY)
        arrive(meeting_of(team, team->calls, 0));
    else
        iso_contexts_visit(team->handle, complete);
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
        touch_buffer(&message->data, blocks_of(&message->data, NULL, false, 1),
                     traits_of(ISO_TOUCH_READ, ISO_NO_CONTEXT, false));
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
    .before[ISO_EVENT_ACCESS] = before_access,
    .after[ISO_EVENT_ACCESS] = after_access,
    .after[ISO_EVENT_ORDER] = after_order,
    .before[ISO_EVENT_COLLECTIVE] = before_collective,
    .after[ISO_EVENT_COLLECTIVE] = after_collective,
    .after[ISO_EVENT_REQUEST] = after_request,
    .after[ISO_EVENT_WAIT] = after_wait,
    .before[ISO_EVENT_LOCK] = before_lock,
    .after[ISO_EVENT_LOCK] = after_lock,
    .before[ISO_EVENT_HEAP] = before_heap,
    .after[ISO_EVENT_HEAP] = after_heap,
    .before[ISO_EVENT_CONTEXT] = before_context,
    .before[ISO_EVENT_TEAM] = before_team,
    .after[ISO_EVENT_TEAM] = after_team,
    .before[ISO_EVENT_MESSAGE] = before_message,
    .after[ISO_EVENT_MESSAGE] = after_message,
    .before[ISO_EVENT_END] = before_end,
    .after[ISO_EVENT_END] = after_end,
};
