/* One-sided operations on checked arguments: loads and stores where the target is mapped, the
 * network otherwise. PEs are numbered in the world. An operation is ordered and completed by the
 * context that it was issued on. */
#ifndef ISO_RMA_H
#define ISO_RMA_H

#include "base/assert.h"
#include "runtime/comm/context.h"
#include "runtime/comm/forall/forall.h"
#include "runtime/comm/late.h"
#include "runtime/comm/network.h"
#include "runtime/comm/remote.h"
#include "transport/net.h"

enum iso_rma_flags {
    ISO_RMA_NONBLOCKING =
        ISO_NET_NONBLOCKING,               /* the local buffer may be in use until the next quiet */
    ISO_RMA_MORE = ISO_NET_MORE,           /* more operations follow at once */
    ISO_RMA_UNTRACKED = ISO_NET_UNTRACKED, /* the library's own signal: no quiet waits for it */
    ISO_RMA_RECLAIMED = ISO_NET_NONBLOCKING | ISO_NET_RECLAIMED, /* a put, until iso_reclaim */
};

/* The size of a transfer's elements, and its flags. It fits in one register, so an entry point can
 * jump to its function. */
struct iso_form {
    uint32_t width;
    uint32_t flags;
};

/* Whether an operation on the context may name these bytes; for assertions. */
static inline bool iso_rma_is_valid(const struct iso_context *context, int pe,
                                    struct iso_place place, size_t bytes)
{
    return context->handle != SHMEM_CTX_INVALID && pe >= 0 && pe < iso_facts->n_pes &&
           (place.region == ISO_REGION_CONSTANT ||
            (place.region < ISO_REGION_COUNT &&
             iso_fits(place.offset, bytes, iso_facts->regions[place.region].size)));
}

static inline void iso_put(struct iso_context *context, int pe, struct iso_place dest,
                           const void *source, size_t bytes, unsigned flags)
{
    ISO_ASSERT(iso_rma_is_valid(context, pe, dest, bytes));
    char *mapped = iso_mapped(pe, dest);
    if (mapped)
        iso_copy(mapped, source, bytes);
    else
        iso_remote_put(context->lane, pe, dest, source, bytes, flags);
}

static inline void iso_get(struct iso_context *context, int pe, void *dest, struct iso_place source,
                           size_t bytes, unsigned flags)
{
    ISO_ASSERT(iso_rma_is_valid(context, pe, source, bytes));
    const char *mapped = iso_mapped(pe, source);
    if (mapped)
        iso_copy(dest, mapped, bytes);
    else
        iso_remote_get(context->lane, pe, dest, source, bytes, flags);
}

/* Returns the bytes where they are mapped, and otherwise gets them into `buffer`. */
static inline const void *iso_get_or_map(struct iso_context *context, int pe, void *buffer,
                                         struct iso_place source, size_t bytes)
{
    const char *mapped = iso_mapped(pe, source);
    if (mapped)
        return mapped;
    iso_get(context, pe, buffer, source, bytes, 0);
    return buffer;
}

/* `fetched` is NULL, or receives the old value. */
static inline void iso_atomic(struct iso_context *context, int pe, struct iso_place word,
                              const struct iso_atomic *atomic, void *fetched, unsigned flags)
{
    ISO_ASSERT(iso_rma_is_valid(context, pe, word, atomic->width));
    char *mapped = iso_mapped(pe, word);
    if (!mapped) {
        iso_remote_atomic(context->lane, pe, word, atomic, fetched, flags);
        return;
    }
    __builtin_prefetch(mapped, 1, 3); /* as in isoheap_claim */
    uint64_t old = iso_atomic_apply(mapped, atomic);
    if (!fetched)
        return;
    iso_word_store(fetched, atomic->width, old);
    iso_forall_count_atomic();
}

/* Waits for the old value of a 32-bit word, the width that the library's own protocols use. */
uint32_t iso_fetch32(struct iso_context *context, int pe, struct iso_place word,
                     enum iso_atomic_op op, uint32_t operand, uint32_t expected);

void iso_put_strided(struct iso_context *context, int pe, struct iso_place dest, const void *source,
                     const struct iso_strides *strides, unsigned flags);
void iso_get_strided(struct iso_context *context, int pe, void *dest, struct iso_place source,
                     const struct iso_strides *strides, unsigned flags);

/* `bytes` may be 0. */
void iso_put_signal(struct iso_context *context, int pe, struct iso_place dest, const void *source,
                    size_t bytes, struct iso_place word, const struct iso_atomic *signal,
                    unsigned flags);

/* The same for several pieces in one message, to a PE of another node. */
static inline void iso_put_pieces_signal(struct iso_context *context, int pe,
                                         const struct iso_piece *pieces, size_t count,
                                         struct iso_place word, const struct iso_atomic *signal,
                                         unsigned flags)
{
    ISO_ASSERT(iso_rma_is_valid(context, pe, word, signal->width) && !iso_mapped(pe, word));
    iso_remote_put_signal(context->lane, pe, pieces, count, word, signal, flags);
}

void iso_fence(struct iso_context *context);

/* Sends what the calling thread has batched, without waiting for it. */
static inline void iso_flush(void)
{
    if (iso_network)
        iso_net_flush(iso_network, false);
}

/* These wait for what went over the network. Unlike a quiet, they order no load or store. */
static inline void iso_complete(struct iso_context *context)
{
    ISO_ASSERT(context->handle != SHMEM_CTX_INVALID);
    iso_late_issue(context, ISO_LATE_QUIET);
    if (context->lane)
        iso_remote_quiet(context->lane, ISO_NET_ALL_PES);
}

static inline void iso_complete_pe(struct iso_context *context, int pe)
{
    ISO_ASSERT(iso_rma_is_valid(context, pe, (struct iso_place){0}, 0));
    iso_late_issue(context, ISO_LATE_QUIET);
    if (context->lane)
        iso_remote_quiet(context->lane, pe);
}

/* Frees the sources of the puts that were made with ISO_RMA_RECLAIMED. */
static inline void iso_reclaim(struct iso_context *context)
{
    if (context->lane)
        iso_remote_reclaim(context->lane);
}

/* At least what went to the PEs of this node. */
static inline void iso_complete_on_node(struct iso_context *context)
{
    if (iso_facts->unmapped_globals)
        iso_remote_fence(context->lane);
}

/* For the end of a PE's part in the job. Any thread may call it. */
void iso_complete_all_contexts(void);

static inline void iso_quiet(struct iso_context *context)
{
    iso_complete(context);
    iso_full_fence();
}

#endif
