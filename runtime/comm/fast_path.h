/* Puts, gets and atomics on unchecked arguments, for the common case: the default context, and an
 * address that the table of the inlined calls covers. Each returns false, having done nothing, if
 * the call needs the general path; all do while the table is empty. */
#ifndef ISO_FAST_PATH_H
#define ISO_FAST_PATH_H

#include "runtime/comm/rma.h"

static inline bool iso_range_holds(const struct isoheap_range *range, size_t offset, size_t bytes)
{
    return offset < range->limits[0] && bytes <= range->limits[0] - offset;
}

/* Whether the table vouches for the whole call, so that nothing is left to check. *base is where
 * the target's region is mapped, or NULL. */
static inline __attribute__((always_inline)) bool iso_fast_locate(shmem_ctx_t ctx,
                                                                  const void *address, size_t bytes,
                                                                  int pe, struct iso_place *place,
                                                                  char **base)
{
    const struct isoheap_fast_table *table = &isoheap_fast_v1;
    if (ctx != SHMEM_CTX_DEFAULT || (unsigned)pe >= (unsigned)table->n_pes || bytes == 0)
        return false;
    *place = (struct iso_place){(uintptr_t)address - table->heap.start, ISO_REGION_HEAP};
    if (iso_range_holds(&table->heap, place->offset, bytes)) {
        *base = table->peers[pe].heap;
        return true;
    }
    *place = (struct iso_place){(uintptr_t)address - table->globals.start, ISO_REGION_GLOBALS};
    *base = table->peers[pe].globals;
    return iso_range_holds(&table->globals, place->offset, bytes) && iso_facts->one_program;
}

static inline __attribute__((always_inline)) bool iso_fast_put(shmem_ctx_t ctx, void *dest,
                                                               const void *source, size_t bytes,
                                                               int pe, const struct iso_form *form)
{
    struct iso_place place;
    char *base;
    if (ISO_UNLIKELY(!source || !iso_fast_locate(ctx, dest, bytes, pe, &place, &base)))
        return false;
    if (base)
        iso_copy(base + place.offset, source, bytes);
    else
        iso_net_put(pe, place, source, bytes, form->flags | iso_default_context()->flags);
    return true;
}

static inline __attribute__((always_inline)) bool iso_fast_get(shmem_ctx_t ctx, void *dest,
                                                               const void *source, size_t bytes,
                                                               int pe, const struct iso_form *form)
{
    struct iso_place place;
    char *base;
    if (ISO_UNLIKELY(!dest || !iso_fast_locate(ctx, source, bytes, pe, &place, &base)))
        return false;
    if (base)
        iso_copy(dest, base + place.offset, bytes);
    else
        iso_net_get(pe, dest, place, bytes, form->flags | iso_default_context()->flags);
    return true;
}

static inline __attribute__((always_inline)) bool iso_fast_atomic(shmem_ctx_t ctx, void *fetched,
                                                                  const void *word,
                                                                  const struct iso_atomic *atomic,
                                                                  int pe)
{
    struct iso_place place;
    char *base;
    if (ISO_UNLIKELY(!iso_fast_locate(ctx, word, atomic->width, pe, &place, &base)))
        return false;
    if (base)
        iso_atomic(iso_default_context(), pe, place, atomic, fetched, 0);
    else
        iso_net_atomic(pe, place, atomic, fetched, iso_default_context()->flags);
    return true;
}

#endif
