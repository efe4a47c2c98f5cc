#include "runtime/comm/rma.h"

uint32_t iso_fetch32(int pe, struct iso_place word, enum iso_atomic_op op, uint32_t operand,
                     uint32_t expected)
{
    uint32_t old = 0;
    struct iso_atomic atomic = {op, sizeof old, operand, expected};
    char *mapped = iso_mapped(pe, word);
    if (mapped)
        return (uint32_t)iso_atomic_apply(mapped, &atomic);
    iso_net_atomic(pe, word, &atomic, &old, 0);
    return old;
}

void iso_put_strided(int pe, struct iso_place dest, const void *source,
                     const struct iso_strides *strides, unsigned flags)
{
    char *mapped = iso_mapped(pe, dest);
    if (mapped)
        iso_copy_strided(mapped, source, strides);
    else if (strides->dest == strides->block && strides->source == strides->block)
        iso_net_put(pe, dest, source, strides->block * strides->count, flags);
    else
        iso_net_put_strided(pe, dest, source, strides, flags);
}

void iso_get_strided(int pe, void *dest, struct iso_place source, const struct iso_strides *strides,
                     unsigned flags)
{
    const char *mapped = iso_mapped(pe, source);
    if (mapped)
        iso_copy_strided(dest, mapped, strides);
    else if (strides->dest == strides->block && strides->source == strides->block)
        iso_net_get(pe, dest, source, strides->block * strides->count, flags);
    else
        iso_net_get_strided(pe, dest, source, strides, flags);
}

void iso_put_signal(int pe, struct iso_place dest, const void *source, size_t bytes,
                    struct iso_place word, const struct iso_atomic *signal, unsigned flags)
{
    bool data_is_mapped = bytes > 0 && iso_mapped(pe, dest);
    if (!data_is_mapped && !iso_mapped(pe, word)) {
        iso_net_put_signal(pe, dest, source, bytes, word, signal, flags);
        return;
    }
    if (bytes > 0) {
        iso_put(pe, dest, source, bytes, 0);
        if (!data_is_mapped)
            iso_net_quiet(pe);
    }
    iso_atomic(pe, word, signal, NULL, flags); /* its release orders the copy */
}

void iso_fence(void)
{
    /* A later store to a neighbour's heap would overtake a batch on its way to its globals. */
    if (iso_job.two_ways)
        iso_net_quiet(ISO_NET_ALL_PES);
    else if (iso_job.networked)
        iso_net_fence();
    __atomic_thread_fence(__ATOMIC_RELEASE);
}
