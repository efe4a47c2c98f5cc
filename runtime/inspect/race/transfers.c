#include "runtime/inspect/race/transfers.h"

#include "runtime/comm/rma.h"
#include "runtime/inspect/race/plain.h"

#define FIRST_CONTEXT (ISO_RACE_FIRST_REQUEST + ISO_RACE_REQUESTS)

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

void iso_race_transfers_open(void)
{
    for (unsigned i = 0; i < ISO_ROUTINE_LIMIT; i++)
        types[i] = (uint8_t)type_of(iso_routine_name(i));
}

static unsigned number_of(const struct iso_context *context)
{
    return FIRST_CONTEXT +
           (unsigned)iso_context_index(context) % (ISO_CLOCK_CONTEXTS - FIRST_CONTEXT);
}

void iso_race_complete(const struct iso_context *context)
{
    iso_race_advance(number_of(context), ISO_DONE, 0);
}

union iso_traits iso_race_traits_of(enum iso_touch touch, unsigned context, bool is_pending)
{
    union iso_traits traits = iso_race_traits();
    traits.context = context;
    traits.routine = iso_routine;
    traits.touch = touch;
    traits.is_pending = is_pending;
    return traits;
}

struct iso_span_of_blocks iso_race_blocks_of(const struct iso_extent *extent,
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

void iso_race_touch_buffer(const struct iso_extent *extent, struct iso_span_of_blocks blocks,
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
    union iso_traits traits = iso_race_traits_of(is_put ? ISO_TOUCH_READ : ISO_TOUCH_WRITE,
                                                 number_of(access->context), access->nonblocking);
    traits.has_signal = access->signal.bytes > 0;
    if (access->nonblocking)
        traits.type = traits.has_signal ? iso_race_signal_tag(access->signal.address)
                                        : iso_race_tag((uint64_t)access->pe);
    iso_race_touch_buffer(&access->local,
                          iso_race_blocks_of(&access->local, access->pattern, !is_put, 1), traits);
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
    union iso_traits traits = iso_race_traits_of(remote_touch(access), number_of(access->context),
                                                 access->nonblocking || !returns_data(access));
    traits.has_signal = access->signal.bytes > 0;
    traits.type = traits.has_signal ? iso_race_signal_tag(access->signal.address)
                  : access->atomic  ? types[iso_routine]
                                    : 0;
    if (remote->bytes > 0 && iso_locate(remote->address, remote->bytes, &sides->place)) {
        sides->traits = traits;
        sides->traits.is_word = iso_touch_writes(traits.touch) && remote->bytes <= 8 &&
                                iso_is_power_of_two(remote->bytes);
        sides->blocks =
            iso_race_blocks_of(remote, access->pattern, access->kind == ISO_ACCESS_PUT, 1);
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

void iso_race_before_access(const struct iso_event *event)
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

void iso_race_after_access(const struct iso_event *event)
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

void iso_race_after_order(const struct iso_event *event)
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

void iso_race_before_context(const struct iso_event *event)
{
    __atomic_store_n(&has_contexts, true, __ATOMIC_RELAXED);
    if (event->context.action == ISO_CONTEXT_DESTROY)
        iso_race_complete(event->context.context);
}

void iso_race_complete_for_barrier(void)
{
    iso_race_complete(iso_default_context());
    if (__atomic_load_n(&has_contexts, __ATOMIC_RELAXED) && !has_quieted)
        iso_race_advance(ISO_ALL_CONTEXTS, ISO_PRESUMED, 0);
    has_quieted = false;
}
