/* Puts, gets and atomics. Each first tries the table that inlined calls use. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/comm/rma.h"
#include "runtime/inspect/profile/profile.h"

static inline bool is_within(const struct isoheap_range *range, size_t offset, size_t bytes)
{
    return offset < range->limits[0] && bytes <= range->limits[0] - offset;
}

/* Whether the table vouches for the whole call, so that nothing is left to check. *base is where
 * the target's region is mapped, or NULL. */
static inline __attribute__((always_inline)) bool locate_quickly(shmem_ctx_t ctx,
                                                                 const void *address, size_t bytes,
                                                                 int pe, struct iso_place *place,
                                                                 char **base)
{
    const struct isoheap_fast_table *table = &isoheap_fast_v1;
    if (ctx != SHMEM_CTX_DEFAULT || (unsigned)pe >= (unsigned)table->n_pes || bytes == 0)
        return false;
    *place = (struct iso_place){(uintptr_t)address - table->heap.start, ISO_REGION_HEAP};
    if (is_within(&table->heap, place->offset, bytes)) {
        *base = table->peers[pe].heap;
        return true;
    }
    *place = (struct iso_place){(uintptr_t)address - table->globals.start, ISO_REGION_GLOBALS};
    *base = table->peers[pe].globals;
    return is_within(&table->globals, place->offset, bytes) && iso_job.one_program;
}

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

static inline struct iso_place far_side(struct target target, const char *name, const void *address,
                                        size_t bytes, size_t width, enum iso_access access)
{
    struct iso_place place = iso_arg_symmetric(name, address, bytes, width, access);
    iso_arg_reachable(name, place, target.pe);
    return place;
}

/* `pending` is an address that the call may still be using when it returns, or NULL. */
static inline void leave_pending(struct target target, size_t bytes, const void *pending)
{
    /* The barrier of a heap call completes the default context. */
    if (ISO_UNLIKELY(iso_job.checking) && pending && bytes > 0 &&
        target.context->handle != SHMEM_CTX_DEFAULT)
        iso_check_note_pending(target.context, pending);
}

static inline void end(struct target target, size_t bytes, const void *pending)
{
    leave_pending(target, bytes, pending);
    if (ISO_UNLIKELY(iso_job.gate == ISO_GATE_WATCHED))
        iso_profile_traffic(target.pe, bytes);
    iso_arg_context_done(target.context);
    iso_call_end();
}

static inline void check_self(struct target target, const void *dest, const void *source,
                              size_t bytes)
{
    /* Exactly in place is allowed, as a ring of one PE does it. */
    if (ISO_UNLIKELY(iso_job.checking) && target.pe == iso_job.pe && dest != source)
        iso_check_disjoint("dest", dest, bytes, "source", source, bytes);
}

static __attribute__((noinline)) void put(shmem_ctx_t ctx, void *dest, const void *source,
                                          size_t bytes, int pe, struct iso_form form)
{
    struct target target = begin(ctx, pe);
    struct iso_place place = far_side(target, "dest", dest, bytes, form.width, ISO_WRITE);
    iso_arg_local("source", source, bytes, 1);
    check_self(target, dest, source, bytes);
    if (bytes > 0)
        iso_put(target.pe, place, source, bytes, form.flags | target.context->flags);
    leave_pending(target, bytes, form.flags & ISO_NET_LATER ? source : NULL);
    end(target, bytes, dest);
}

void iso_api_put(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                 struct iso_form form)
{
    size_t bytes = iso_saturating_mul(count, form.width);
    struct iso_place place;
    char *base;
    if (ISO_UNLIKELY(!source || !locate_quickly(ctx, dest, bytes, pe, &place, &base)))
        put(ctx, dest, source, bytes, pe, form);
    else if (base)
        iso_copy(base + place.offset, source, bytes);
    else
        iso_net_put(pe, place, source, bytes, form.flags | iso_default_context_flags());
}

static __attribute__((noinline)) void get(shmem_ctx_t ctx, void *dest, const void *source,
                                          size_t bytes, int pe, struct iso_form form)
{
    struct target target = begin(ctx, pe);
    struct iso_place place = far_side(target, "source", source, bytes, form.width, ISO_READ);
    iso_arg_local("dest", dest, bytes, 1);
    check_self(target, dest, source, bytes);
    if (bytes > 0)
        iso_get(target.pe, dest, place, bytes, form.flags | target.context->flags);
    leave_pending(target, bytes, form.flags & ISO_NET_LATER ? dest : NULL);
    end(target, bytes, form.flags & ISO_NET_LATER ? source : NULL);
}

void iso_api_get(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                 struct iso_form form)
{
    size_t bytes = iso_saturating_mul(count, form.width);
    struct iso_place place;
    char *base;
    if (ISO_UNLIKELY(!dest || !locate_quickly(ctx, source, bytes, pe, &place, &base)))
        get(ctx, dest, source, bytes, pe, form);
    else if (base)
        iso_copy(dest, base + place.offset, bytes);
    else
        iso_net_get(pe, dest, place, bytes, form.flags | iso_default_context_flags());
}

void iso_api_put_signal(shmem_ctx_t ctx, void *dest, const void *source, size_t count, int pe,
                        struct iso_form form, uint64_t *word, uint64_t signal, int operation)
{
    struct target target = begin(ctx, pe);
    size_t bytes = iso_saturating_mul(count, form.width);
    struct iso_place place = far_side(target, "dest", dest, bytes, form.width, ISO_WRITE);
    struct iso_place flag =
        far_side(target, "sig_addr", word, sizeof *word, sizeof *word, ISO_WRITE);
    iso_arg_local("source", source, bytes, 1);
    if (operation != SHMEM_SIGNAL_SET && operation != SHMEM_SIGNAL_ADD)
        iso_fatal("sig_op is %d; pass SHMEM_SIGNAL_SET or SHMEM_SIGNAL_ADD", operation);
    check_self(target, dest, source, bytes);
    if (iso_job.checking)
        iso_check_disjoint("dest", dest, bytes, "sig_addr", word, sizeof *word);

    struct iso_atomic update = {operation == SHMEM_SIGNAL_SET ? ISO_ATOMIC_SET : ISO_ATOMIC_ADD,
                                sizeof *word, signal, 0};
    iso_put_signal(target.pe, place, source, bytes, flag, &update,
                   form.flags | target.context->flags);
    end(target, bytes + sizeof *word, NULL); /* the signal can tell the program that it is done */
}

static void transfer_strided(shmem_ctx_t ctx, void *dest, const void *source,
                             const struct iso_pattern *pattern, int pe, bool is_put)
{
    struct target target = begin(ctx, pe);
    size_t dest_extent;
    size_t source_extent;
    struct iso_strides strides = iso_arg_pattern(pattern, 1, &dest_extent, &source_extent);
    struct iso_place place =
        is_put ? far_side(target, "dest", dest, dest_extent, pattern->width, ISO_WRITE)
               : far_side(target, "source", source, source_extent, pattern->width, ISO_READ);
    size_t local_extent = is_put ? source_extent : dest_extent;
    if (local_extent > PTRDIFF_MAX)
        iso_fatal("the size of %s overflows; check the count and the stride",
                  is_put ? "source" : "dest");
    iso_arg_local(is_put ? "source" : "dest", is_put ? source : dest, local_extent, 1);

    if (dest_extent > 0 && is_put)
        iso_put_strided(target.pe, place, source, &strides, target.context->flags);
    else if (dest_extent > 0)
        iso_get_strided(target.pe, dest, place, &strides, target.context->flags);
    end(target, strides.block * strides.count, is_put ? dest : NULL);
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
    struct iso_place place = far_side(target, reads ? "source" : "dest", word, atomic->width,
                                      atomic->width, reads ? ISO_READ : ISO_WRITE);
    if (flags & ISO_NET_LATER)
        iso_arg_local("fetch", fetched, atomic->width, atomic->width);
    iso_atomic(target.pe, place, atomic, fetched, flags | target.context->flags);
    end(target, atomic->width, !fetched || (flags & ISO_NET_LATER) ? word : NULL);
}

void iso_api_atomic(shmem_ctx_t ctx, void *fetched, const void *word,
                    const struct iso_atomic *atomic, int pe)
{
    struct iso_place place;
    char *base;
    if (ISO_UNLIKELY(!locate_quickly(ctx, word, atomic->width, pe, &place, &base)))
        update(ctx, fetched, word, atomic, pe, 0);
    else if (base)
        iso_atomic(pe, place, atomic, fetched, 0);
    else
        iso_net_atomic(pe, place, atomic, fetched, iso_default_context_flags());
}

void iso_api_fetch_later(shmem_ctx_t ctx, void *fetched, const void *word,
                         const struct iso_atomic *atomic, int pe)
{
    update(ctx, fetched, word, atomic, pe, ISO_NET_LATER);
}
