#include "runtime/inspect/check/check.h"

#include "base/routine.h"
#include "base/settings.h"
#include "base/symbols.h"
#include "runtime/inspect/check/rules.h"

static bool is_wanted(void)
{
    return iso_settings[ISO_SET_CHECK].number;
}

static iso_status open_checker(struct iso_listener_needs *needs)
{
    needs->padded_blocks = true;
    needs->strict_collectives = true;
    needs->strict_locks = true;
    needs->late_transfers = true;
    needs->late_warnings = true;
    needs->deadlock_timeout = iso_settings[ISO_SET_DEADLOCK_TIMEOUT].number;
    return iso_findings_open() == ISO_OK ? iso_check_threads_open() : ISO_FAILED;
}

static void close_checker(void)
{
    iso_check_forget_blocks();
    iso_check_threads_close();
    iso_findings_close();
}

static void before_call(const struct iso_event *event)
{
    if (!event->call.any_thread)
        iso_check_thread_enter();
}

static void after_call(const struct iso_event *event)
{
    if (!event->call.any_thread)
        iso_check_thread_leave();
}

static void before_access(const struct iso_event *event)
{
    iso_check_context_enter(event->access.context);
    iso_check_access(&event->access);
}

static void note_pending(const struct iso_access_event *access)
{
    /* A heap call completes the default context, and a signal can tell the program that its put is
     * done. */
    if (access->context == iso_default_context() || access->bytes == 0 || access->signal.bytes > 0)
        return;
    bool reads = access->kind == ISO_ACCESS_GET || access->fetched;
    if (access->nonblocking && access->kind != ISO_ACCESS_ATOMIC)
        iso_check_note_pending(access->context, access->local.address);
    if (access->nonblocking || !reads)
        iso_check_note_pending(access->context, access->remote.address);
}

static void after_access(const struct iso_event *event)
{
    note_pending(&event->access);
    iso_check_context_leave(event->access.context);
}

static void before_order(const struct iso_event *event)
{
    iso_check_context_enter(event->order.context);
}

static void after_order(const struct iso_event *event)
{
    iso_check_note_ordering(event->order.context);
    iso_check_context_leave(event->order.context);
}

static void before_collective(const struct iso_event *event)
{
    iso_check_collective(&event->collective);
}

static void before_wait(const struct iso_event *event)
{
    iso_check_wait(&event->wait);
}

static void before_message(const struct iso_event *event)
{
    if (event->message.action == ISO_MESSAGE_SEND)
        iso_check_extent(&event->message.data, ISO_ERROR);
}

static void before_lock(const struct iso_event *event)
{
    size_t width = event->lock.width;
    iso_check_extent(&(struct iso_extent){"lock", event->lock.lock, width, width}, ISO_ERROR);
}

static void before_heap(const struct iso_event *event)
{
    const struct iso_heap_event *heap = &event->heap;
    if (heap->aligned &&
        (!iso_is_power_of_two(heap->alignment) || heap->alignment < sizeof(void *)))
        iso_found(ISO_FINDING_ALIGNMENT,
                  iso_is_power_of_two(heap->alignment) ? ISO_WARNING : ISO_ERROR,
                  "the alignment is %zu; it must be a power of two, and at least %zu",
                  heap->alignment, sizeof(void *));
    if (heap->old)
        iso_check_may_free(heap->old);
}

static void after_heap(const struct iso_event *event)
{
    const struct iso_heap_event *heap = &event->heap;
    if (heap->old && (heap->block || heap->size == 0))
        iso_check_freed(heap->old);
    if (heap->block)
        iso_check_allocated(heap->block, heap->size, heap->room);
}

static void before_context(const struct iso_event *event)
{
    const struct iso_context_event *call = &event->context;
    if (call->options & ~(SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE))
        iso_found(ISO_FINDING_CONTEXT, ISO_WARNING,
                  "options is %#lx; combine only SHMEM_CTX_SERIALIZED, SHMEM_CTX_PRIVATE and "
                  "SHMEM_CTX_NOSTORE",
                  (unsigned long)call->options);
    if (call->action != ISO_CONTEXT_CREATE)
        iso_check_context_enter(call->context);
    if (call->action == ISO_CONTEXT_DESTROY)
        iso_check_context_leave(call->context);
}

static void after_context(const struct iso_event *event)
{
    if (event->context.action == ISO_CONTEXT_USE)
        iso_check_context_leave(event->context.context);
}

static void before_team(const struct iso_event *event)
{
    if (event->team.action == ISO_TEAM_DESTROY)
        iso_check_no_private_contexts(event->team.team->handle);
}

/* The standard both defines a result for a bad split and calls it undefined, so this only warns. */
static void after_team(const struct iso_event *event)
{
    const struct iso_team_event *split = &event->team;
    if (!split->invalid || split->team->index != 0)
        return;
    if (split->action == ISO_TEAM_SPLIT)
        iso_found(ISO_FINDING_PORTABILITY, ISO_WARNING,
                  "start %d, stride %d and size %d do not name distinct PEs among the "
                  "parent's %d, so the split fails",
                  split->subset.start, split->subset.stride, split->subset.size,
                  split->team->members.size);
    else
        iso_found(ISO_FINDING_PORTABILITY, ISO_WARNING,
                  "xrange is %d and must be positive, so the split fails", split->xrange);
}

/* Only a finalize that the program calls has rules to break. */
static void before_end(const struct iso_event *event)
{
    iso_findings_begin_end(&event->end);
    if (event->end.cause != ISO_END_FINALIZE)
        return;
    iso_check_finalizing_thread();
    iso_check_no_private_contexts(SHMEM_TEAM_INVALID);
}

static void after_end(const struct iso_event *event)
{
    if (event->end.cause == ISO_END_FINALIZE && iso_facts->pe == 0)
        iso_check_list_live_blocks();
    iso_findings_end(&event->end);
}

static void before_tolerated(const struct iso_event *event)
{
    iso_found(ISO_FINDING_PORTABILITY, event->tolerated.is_error ? ISO_ERROR : ISO_WARNING, "%s",
              event->tolerated.message);
}

const struct iso_listener iso_checker = {
    .is_wanted = is_wanted,
    .open = open_checker,
    .close = close_checker,
    .before[ISO_EVENT_CALL] = before_call,
    .after[ISO_EVENT_CALL] = after_call,
    .before[ISO_EVENT_ACCESS] = before_access,
    .after[ISO_EVENT_ACCESS] = after_access,
    .before[ISO_EVENT_ORDER] = before_order,
    .after[ISO_EVENT_ORDER] = after_order,
    .before[ISO_EVENT_COLLECTIVE] = before_collective,
    .before[ISO_EVENT_WAIT] = before_wait,
    .before[ISO_EVENT_MESSAGE] = before_message,
    .before[ISO_EVENT_LOCK] = before_lock,
    .before[ISO_EVENT_HEAP] = before_heap,
    .after[ISO_EVENT_HEAP] = after_heap,
    .before[ISO_EVENT_CONTEXT] = before_context,
    .after[ISO_EVENT_CONTEXT] = after_context,
    .before[ISO_EVENT_TEAM] = before_team,
    .after[ISO_EVENT_TEAM] = after_team,
    .before[ISO_EVENT_END] = before_end,
    .after[ISO_EVENT_END] = after_end,
    .before[ISO_EVENT_TOLERATED] = before_tolerated,
};
