#include "runtime/comm/rma.h"

#include "runtime/comm/wait.h"

uint32_t iso_fetch32(struct iso_context *context, int pe, struct iso_place word,
                     enum iso_atomic_op op, uint32_t operand, uint32_t expected)
{
    ISO_ASSERT(iso_rma_is_valid(context, pe, word, sizeof operand));
    uint32_t old = 0;
    struct iso_atomic atomic = {op, sizeof old, operand, expected};
    char *mapped = iso_mapped(pe, word);
    if (mapped)
        return (uint32_t)iso_atomic_apply(mapped, &atomic);
    iso_remote_atomic(context->lane, pe, word, &atomic, &old, 0);
    return old;
}

void iso_put_strided(struct iso_context *context, int pe, struct iso_place dest, const void *source,
                     const struct iso_strides *strides, unsigned flags)
{
    ISO_ASSERT(iso_rma_is_valid(context, pe, dest, strides->block));
    char *mapped = iso_mapped(pe, dest);
    if (mapped)
        iso_copy_strided(mapped, source, strides);
    else if (strides->dest == strides->block && strides->source == strides->block)
        iso_remote_put(context->lane, pe, dest, source, strides->block * strides->count, flags);
    else
        iso_remote_put_strided(context->lane, pe, dest, source, strides, flags);
}

void iso_get_strided(struct iso_context *context, int pe, void *dest, struct iso_place source,
                     const struct iso_strides *strides, unsigned flags)
{
    ISO_ASSERT(iso_rma_is_valid(context, pe, source, strides->block));
    const char *mapped = iso_mapped(pe, source);
    if (mapped)
        iso_copy_strided(dest, mapped, strides);
    else if (strides->dest == strides->block && strides->source == strides->block)
        iso_remote_get(context->lane, pe, dest, source, strides->block * strides->count, flags);
    else
        iso_remote_get_strided(context->lane, pe, dest, source, strides, flags);
}

void iso_put_signal(struct iso_context *context, int pe, struct iso_place dest, const void *source,
                    size_t bytes, struct iso_place word, const struct iso_atomic *signal,
                    unsigned flags)
{
    bool data_is_mapped = bytes > 0 && iso_mapped(pe, dest);
    if (!data_is_mapped && !iso_mapped(pe, word)) {
        iso_remote_put_signal(context->lane, pe, &(struct iso_piece){dest, source, bytes}, 1, word,
                              signal, flags);
        return;
    }
    if (bytes > 0) {
        iso_put(context, pe, dest, source, bytes, 0);
        if (!data_is_mapped)
            iso_complete_pe(context, pe);
    }
    iso_atomic(context, pe, word, signal, NULL, flags); /* its release orders the copy */
}

void iso_fence(struct iso_context *context)
{
    ISO_ASSERT(context->handle != SHMEM_CTX_INVALID);
    if (context->lane)
        iso_remote_fence(context->lane);
    __atomic_thread_fence(__ATOMIC_RELEASE);
}

void iso_complete_all_contexts(void)
{
    iso_late_issue(NULL, ISO_LATE_QUIET);
    if (iso_network)
        iso_wait_for_all_lanes();
}
