/* One-sided operations on checked arguments: loads and stores where the target is mapped, the
 * network otherwise. PEs are numbered in the world, and flags are iso_net_flags. */
#ifndef ISO_RMA_H
#define ISO_RMA_H

#include "runtime/comm/job.h"
#include "transport/net.h"

static inline void iso_put(int pe, struct iso_place dest, const void *source, size_t bytes,
                           unsigned flags)
{
    char *mapped = iso_mapped(pe, dest);
    if (mapped)
        iso_copy(mapped, source, bytes);
    else
        iso_net_put(pe, dest, source, bytes, flags);
}

static inline void iso_get(int pe, void *dest, struct iso_place source, size_t bytes,
                           unsigned flags)
{
    const char *mapped = iso_mapped(pe, source);
    if (mapped)
        iso_copy(dest, mapped, bytes);
    else
        iso_net_get(pe, dest, source, bytes, flags);
}

/* `fetched` is NULL, or receives the old value. */
static inline void iso_atomic(int pe, struct iso_place word, const struct iso_atomic *atomic,
                              void *fetched, unsigned flags)
{
    char *mapped = iso_mapped(pe, word);
    if (!mapped) {
        iso_net_atomic(pe, word, atomic, fetched, flags);
        return;
    }
    __builtin_prefetch(mapped, 1, 3); /* as in isoheap_claim */
    uint64_t old = iso_atomic_apply(mapped, atomic);
    if (fetched)
        iso_word_store(fetched, atomic->width, old);
}

/* Waits for the old value of a 32-bit word, the width that the library's own protocols use. */
uint32_t iso_fetch32(int pe, struct iso_place word, enum iso_atomic_op op, uint32_t operand,
                     uint32_t expected);

void iso_put_strided(int pe, struct iso_place dest, const void *source,
                     const struct iso_strides *strides, unsigned flags);
void iso_get_strided(int pe, void *dest, struct iso_place source, const struct iso_strides *strides,
                     unsigned flags);

/* `bytes` may be 0. */
void iso_put_signal(int pe, struct iso_place dest, const void *source, size_t bytes,
                    struct iso_place word, const struct iso_atomic *signal, unsigned flags);

void iso_fence(void);

/* Completes what went over the network to one PE, or to ISO_NET_ALL_PES. */
static inline void iso_complete(int pe)
{
    if (iso_job.networked)
        iso_net_quiet(pe);
}

static inline void iso_quiet(void)
{
    iso_complete(ISO_NET_ALL_PES);
    iso_full_fence();
}

#endif
