/* Puts, gets and atomics on unchecked arguments, for the common case: a live context, and an
 * address that the table of the inlined calls covers. Each returns false, having done nothing, if
 * the call needs the general path; all do while the table is empty. */
#ifndef ISO_FAST_PATH_H
#define ISO_FAST_PATH_H

#include "runtime/comm/rma.h"

#define ISO_FAST static inline __attribute__((always_inline)) bool

struct iso_fast_target {
    struct iso_context *context;
    int pe; /* in the world */
    struct iso_place place;
    char *base; /* where its region is mapped, or NULL */
};

static inline bool iso_range_holds(const struct isoheap_range *range, size_t offset, size_t bytes)
{
    return offset < range->limits[0] && bytes <= range->limits[0] - offset;
}

/* Such a context is live, and numbers PEs as the world does. */
ISO_FAST iso_fast_is_inlined(shmem_ctx_t ctx)
{
    return isoheap_contexts[(uintptr_t)ctx % ISOHEAP_INLINE_CONTEXTS] == (uintptr_t)ctx;
}

ISO_FAST iso_fast_find_pe(shmem_ctx_t ctx, int pe, struct iso_fast_target *target)
{
    if (ISO_UNLIKELY((unsigned)pe >= (unsigned)isoheap_fast.n_pes))
        return false;
    target->pe = pe;
    target->context = &iso_contexts[(uintptr_t)ctx % ISO_CONTEXT_LIMIT];
    if (ISO_LIKELY(iso_fast_is_inlined(ctx)))
        return true;
    if (!iso_context_find(ctx) || pe >= target->context->members.size)
        return false;
    target->pe = iso_member(&target->context->members, pe);
    return true;
}

/* Whether the table vouches for the whole call, so that nothing is left to check. */
ISO_FAST iso_fast_locate(shmem_ctx_t ctx, const void *address, size_t bytes, int pe,
                         struct iso_fast_target *target)
{
    const struct isoheap_fast_table *table = &isoheap_fast;
    if (bytes == 0 || !iso_fast_find_pe(ctx, pe, target))
        return false;
    target->place = (struct iso_place){(uintptr_t)address - table->heap.start, ISO_REGION_HEAP};
    if (ISO_LIKELY(iso_range_holds(&table->heap, target->place.offset, bytes))) {
        target->base = table->peers[target->pe].heap;
        return true;
    }
    target->place =
        (struct iso_place){(uintptr_t)address - table->globals.start, ISO_REGION_GLOBALS};
    target->base = table->peers[target->pe].globals;
    return iso_range_holds(&table->globals, target->place.offset, bytes) && iso_facts->one_program;
}

/* A word, or a short put, to or from another node, in the middle of a stream. These make no call.
 */

ISO_FAST iso_fast_append(shmem_ctx_t ctx, const void *word, int pe, unsigned kind, size_t width,
                         uint64_t operand, void *answer)
{
    struct iso_fast_target to;
    const uint32_t *routes = iso_word_lanes.routes;
    struct iso_lane *lane = iso_word_lanes.lanes[(uintptr_t)ctx % ISOHEAP_INLINE_CONTEXTS];
    return ISO_LIKELY(iso_fast_is_inlined(ctx) && iso_fast_locate(ctx, word, width, pe, &to) &&
                      !to.base) &&
           iso_lane_try_word(lane, routes, pe, to.place, kind, width, operand, answer);
}

ISO_FAST iso_fast_append_update(shmem_ctx_t ctx, const void *word, int pe, enum iso_atomic_op op,
                                size_t width, uint64_t operand)
{
    return iso_atomic_can_reach(word, width) &&
           iso_fast_append(ctx, word, pe, ISO_WIRE_UPDATE + op, width, operand, NULL);
}

ISO_FAST iso_fast_append_get(shmem_ctx_t ctx, void *dest, const void *source, int pe, size_t width)
{
    return dest && iso_fast_append(ctx, source, pe, ISO_WIRE_GET_WORD, width, 0, dest);
}

ISO_FAST iso_fast_append_short_put(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes,
                                   int pe)
{
    struct iso_fast_target to;
    struct iso_lane *lane = iso_word_lanes.lanes[(uintptr_t)ctx % ISOHEAP_INLINE_CONTEXTS];
    return ISO_LIKELY(iso_fast_is_inlined(ctx) && iso_fast_locate(ctx, dest, bytes, pe, &to) &&
                      !to.base) &&
           iso_lane_try_short_put(lane, iso_word_lanes.routes, pe, to.place, source, bytes);
}

ISO_FAST iso_fast_put(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes, int pe,
                      const struct iso_form *form)
{
    struct iso_fast_target to;
    if (ISO_UNLIKELY(!source || !iso_fast_locate(ctx, dest, bytes, pe, &to)))
        return false;
    if (to.base)
        iso_copy(to.base + to.place.offset, source, bytes);
    else
        iso_remote_put(to.context->lane, to.pe, to.place, source, bytes,
                       form->flags | to.context->flags);
    return true;
}

ISO_FAST iso_fast_get(shmem_ctx_t ctx, void *dest, const void *source, size_t bytes, int pe,
                      const struct iso_form *form)
{
    struct iso_fast_target from;
    if (ISO_UNLIKELY(!dest || !iso_fast_locate(ctx, source, bytes, pe, &from)))
        return false;
    if (from.base)
        iso_copy(dest, from.base + from.place.offset, bytes);
    else
        iso_remote_get(from.context->lane, from.pe, dest, from.place, bytes,
                       form->flags | from.context->flags);
    return true;
}

ISO_FAST iso_fast_atomic(shmem_ctx_t ctx, void *fetched, const void *word,
                         const struct iso_atomic *atomic, int pe, unsigned flags)
{
    struct iso_fast_target to;
    if (ISO_UNLIKELY(!iso_atomic_can_reach(word, atomic->width) ||
                     !iso_fast_locate(ctx, word, atomic->width, pe, &to)))
        return false;
    if (to.base)
        iso_atomic(to.context, to.pe, to.place, atomic, fetched, 0);
    else
        iso_remote_atomic(to.context->lane, to.pe, to.place, atomic, fetched,
                          flags | to.context->flags);
    return true;
}

#undef ISO_FAST

#endif
