/* Puts, gets and atomics. Each first tries the fast path, which is closed while there are
 * listeners. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/comm/fast_path.h"
#include "runtime/comm/wait_report.h"

struct target {
    struct iso_context *context;
    int pe;
};

static inline struct target begin(shmem_ctx_t ctx, int pe)
{
    iso_call_begin();
    struct iso_context *context = iso_arg_context(ctx);
    return (struct target){context, iso_arg_pe(&context->members, pe)};
}

static inline struct iso_place remote_place(struct target target, const char *name,
                                            const void *address, size_t bytes,
                                            enum iso_access access)
{
    struct iso_place place = iso_place_of(name, address, bytes, access);
    iso_arg_reachable(name, place, target.pe);
    return place;
}

/* For a contiguous put or get; the other kinds add to it. */
static void describe(struct iso_event *event, enum iso_access_kind kind, struct target target,
                     const void *dest, const void *source, size_t bytes, struct iso_form form)
{
    struct iso_extent to = {"dest", dest, bytes, kind == ISO_ACCESS_GET ? 1 : form.width};
    struct iso_extent from = {"source", source, bytes, kind == ISO_ACCESS_GET ? form.width : 1};
    event->kind = ISO_EVENT_ACCESS;
    /* Field by field: clearing it all takes a string instruction, slower than the rest of a call.
     */
    struct iso_access_event *access = &event->access;
    access->kind = kind;
    access->context = target.context;
    access->pe = target.pe;
    access->nonblocking = form.flags & ISO_RMA_NONBLOCKING;
    access->bytes = bytes;
    access->remote = kind == ISO_ACCESS_GET ? from : to;
    access->local = kind == ISO_ACCESS_GET ? to : from;
    access->signal = (struct iso_extent){0};
    access->pattern = NULL;
    access->atomic = NULL;
    access->fetched = NULL;
}

/* So that a dump can tell a loop that polls from one that works. */
static inline void note_reading(const void *word, int pe, const void *value, size_t bytes,
                                unsigned flags)
{
    if (iso_wait_report_is_sampling() && value && bytes > 0 && bytes <= sizeof(uint64_t) &&
        !(flags & ISO_RMA_NONBLOCKING)) {
        uint64_t bits = 0;
        memcpy(&bits, value, bytes);
        iso_wait_report_note_reading(word, pe, bytes, bits);
    }
}

static inline bool may_be_late(unsigned flags)
{
    return iso_events_on() && (flags & ISO_RMA_NONBLOCKING);
}

static __attribute__((noinline)) void put(shmem_ctx_t ctx, void *dest, const void *source,
                                          size_t bytes, int pe, struct iso_form form)
{
    struct target target = begin(ctx, pe);
    struct iso_place place = remote_place(target, "dest", dest, bytes, ISO_WRITE);
    iso_arg_local("source", source, bytes);
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, ISO_ACCESS_PUT, target, dest, source, bytes, form);
        iso_event_before(&event);
    }
    if (bytes > 0 && !(may_be_late(form.flags) &&
                       iso_late_hold(&(struct iso_late_operation){
                           ISO_LATE_PUT, target.context, target.pe, place, (void *)source, bytes})))
        iso_put(target.context, target.pe, place, source, bytes,
                form.flags | target.context->flags);
    iso_call_end_with(&event);
}

void iso_api_put_bytes(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                       struct iso_form form)
{
    size_t bytes = iso_saturating_mul(count, form.width);
    if (!iso_fast_put(ctx, dest, source, bytes, pe, &form))
        put(ctx, dest, source, bytes, pe, form);
}

static __attribute__((noinline)) void get(shmem_ctx_t ctx, void *dest, const void *source,
                                          size_t bytes, int pe, struct iso_form form)
{
    struct target target = begin(ctx, pe);
    struct iso_place place = remote_place(target, "source", source, bytes, ISO_READ);
    iso_arg_local("dest", dest, bytes);
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, ISO_ACCESS_GET, target, dest, source, bytes, form);
        iso_event_before(&event);
    }
    if (bytes > 0 && !(may_be_late(form.flags) &&
                       iso_late_hold(&(struct iso_late_operation){ISO_LATE_GET, target.context,
                                                                  target.pe, place, dest, bytes})))
        iso_get(target.context, target.pe, dest, place, bytes, form.flags | target.context->flags);
    note_reading(source, target.pe, dest, bytes, form.flags);
    iso_call_end_with(&event);
}

void iso_api_get(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                 struct iso_form form)
{
    size_t bytes = iso_saturating_mul(count, form.width);
    if (!iso_fast_get(ctx, dest, source, bytes, pe, &form))
        get(ctx, dest, source, bytes, pe, form);
}

void iso_api_put_signal(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                        struct iso_form form, uint64_t *word, uint64_t signal, int operation)
{
    struct target target = begin(ctx, pe);
    size_t bytes = iso_saturating_mul(count, form.width);
    struct iso_place place = remote_place(target, "dest", dest, bytes, ISO_WRITE);
    struct iso_place flag = remote_place(target, "sig_addr", word, sizeof *word, ISO_WRITE);
    iso_arg_local("source", source, bytes);
    iso_arg_atomic_word("sig_addr", word, sizeof *word);
    if (operation != SHMEM_SIGNAL_SET && operation != SHMEM_SIGNAL_ADD)
        iso_fatal("sig_op is %d; pass SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD", operation);

    struct iso_atomic update = {operation == SHMEM_SIGNAL_SET ? ISO_ATOMIC_SET : ISO_ATOMIC_ADD,
                                sizeof *word, signal, 0};
    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, ISO_ACCESS_PUT, target, dest, source, bytes, form);
        event.access.signal = (struct iso_extent){"sig_addr", word, sizeof *word, sizeof *word};
        event.access.atomic = &update;
        iso_event_before(&event);
    }
    if (!may_be_late(form.flags) ||
        !iso_late_hold(&(struct iso_late_operation){ISO_LATE_PUT_SIGNAL, target.context, target.pe,
                                                    place, (void *)source, bytes, flag, update}))
        iso_put_signal(target.context, target.pe, place, source, bytes, flag, &update,
                       form.flags | target.context->flags);
    iso_call_end_with(&event);
}

static void transfer_strided(shmem_ctx_t ctx, void *dest, const void *source,
                             const struct iso_pattern *pattern, int pe, bool is_put)
{
    struct target target = begin(ctx, pe);
    size_t dest_extent;
    size_t source_extent;
    struct iso_strides strides = iso_pattern_measure(pattern, 1, &dest_extent, &source_extent);
    struct iso_place place = is_put
                                 ? remote_place(target, "dest", dest, dest_extent, ISO_WRITE)
                                 : remote_place(target, "source", source, source_extent, ISO_READ);
    size_t local_extent = is_put ? source_extent : dest_extent;
    if (local_extent > PTRDIFF_MAX)
        iso_fatal("the size of %s overflows; check the count and the stride",
                  is_put ? "source" : "dest");
    iso_arg_local(is_put ? "source" : "dest", is_put ? source : dest, local_extent);

    struct iso_event event;
    if (iso_events_on()) {
        describe(&event, is_put ? ISO_ACCESS_PUT : ISO_ACCESS_GET, target, dest, source,
                 strides.block * strides.count, (struct iso_form){(uint32_t)pattern->width, 0});
        event.access.remote.bytes = is_put ? dest_extent : source_extent;
        event.access.local.bytes = local_extent;
        event.access.pattern = pattern;
        iso_event_before(&event);
    }
    if (dest_extent > 0 && is_put)
        iso_put_strided(target.context, target.pe, place, source, &strides, target.context->flags);
    else if (dest_extent > 0)
        iso_get_strided(target.context, target.pe, dest, place, &strides, target.context->flags);
    iso_call_end_with(&event);
}

void iso_api_put_strided(shmem_ctx_t ctx, void *dest, const void *source,
                         const struct iso_pattern *pattern, int pe)
{
    transfer_strided(ctx, dest, source, pattern, pe, true);
}

void iso_api_get_strided(shmem_ctx_t ctx, void *dest, const void *source,
                         const struct iso_pattern *pattern, int pe)
{
    transfer_strided(ctx, dest, source, pattern, pe, false);
}

static __attribute__((noinline)) void update(shmem_ctx_t ctx, void *fetched, const void *word,
                                             const struct iso_atomic *atomic, int pe,
                                             unsigned flags)
{
    struct target target = begin(ctx, pe);
    bool reads = atomic->op == ISO_ATOMIC_FETCH;
    const char *name = reads ? "source" : "dest";
    size_t width = atomic->width;
    size_t local_bytes = flags & ISO_RMA_NONBLOCKING ? width : 0;
    struct iso_place place = remote_place(target, name, word, width, reads ? ISO_READ : ISO_WRITE);
    iso_arg_local("fetch", fetched, local_bytes);
    iso_arg_atomic_word(name, word, width);
    iso_arg_atomic_word("fetch", fetched, width);
    struct iso_event event;
    if (iso_events_on()) {
        __builtin_prefetch(iso_mapped(target.pe, place), 1); /* the listeners hide the miss */
        describe(&event, ISO_ACCESS_ATOMIC, target, word, NULL, width,
                 (struct iso_form){atomic->width, flags});
        event.access.remote.name = name;
        event.access.local = (struct iso_extent){"fetch", fetched, local_bytes, width};
        event.access.atomic = atomic;
        event.access.fetched = fetched;
        iso_event_before(&event);
    }
    if (!may_be_late(flags) ||
        !iso_late_hold(&(struct iso_late_operation){ISO_LATE_ATOMIC, target.context, target.pe,
                                                    place, fetched, .atomic = *atomic}))
        iso_atomic(target.context, target.pe, place, atomic, fetched,
                   flags | target.context->flags);
    note_reading(word, target.pe, fetched, width, flags);
    iso_call_end_with(&event);
}

void iso_api_atomic(shmem_ctx_t ctx, void *fetched, const void *word,
                    const struct iso_atomic *atomic, int pe)
{
    if (!iso_fast_atomic(ctx, fetched, word, atomic, pe, 0))
        update(ctx, fetched, word, atomic, pe, 0);
}

void iso_api_fetch_nonblocking(shmem_ctx_t ctx, void *fetched, const void *word,
                               const struct iso_atomic *atomic, int pe)
{
    if (!fetched || !iso_atomic_can_reach(fetched, atomic->width) ||
        !iso_fast_atomic(ctx, fetched, word, atomic, pe, ISO_RMA_NONBLOCKING))
        update(ctx, fetched, word, atomic, pe, ISO_RMA_NONBLOCKING);
}
