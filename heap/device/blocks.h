/* The heap's blocks that GPUs may use. Each takes whole pages, so no two registrations share one,
 * and does so with or without a GPU, so that the PEs' allocators agree. This PE's copy of a block
 * is registered from the start, and a neighbour's when it is first asked for.
 *
 * As in heap.h, the calls are local. The caller sees to it that no PE gives a block's pages back
 * until all have unregistered it. */
#ifndef ISO_GPU_BLOCKS_H
#define ISO_GPU_BLOCKS_H

#include <pthread.h>

#include "heap/heap.h"

struct iso_gpu_blocks {
    struct iso_heap *heap;
    pthread_mutex_t lock; /* heap calls, which alone change the tree, read it without */
    void *tree;
    bool has_warned;
};

/* What a block of this size takes. */
size_t iso_gpu_blocks_room(const struct iso_gpu_blocks *blocks, size_t size);

/* Succeeds if there is no GPU. A failure changes nothing. */
iso_status iso_gpu_blocks_allocate(struct iso_gpu_blocks *blocks, size_t size,
                                   struct iso_chunk *block);

bool iso_gpu_blocks_search(const struct iso_gpu_blocks *blocks, struct iso_chunk block);

static inline bool iso_gpu_blocks_has(const struct iso_gpu_blocks *blocks, struct iso_chunk block)
{
    return ISO_UNLIKELY(blocks->tree != NULL) && iso_gpu_blocks_search(blocks, block);
}

/* Makes it an ordinary block, which the caller then frees. Returns false, having warned where that
 * helps, if the GPU may still hold some PE's copy. */
bool iso_gpu_blocks_unregister(struct iso_gpu_blocks *blocks, struct iso_chunk block);
void iso_gpu_blocks_unregister_all(struct iso_gpu_blocks *blocks);

/* The GPU's address for one in any slice of the heap's window, or NULL. Any thread may call. */
void *iso_gpu_blocks_translate(struct iso_gpu_blocks *blocks, const void *address);

#endif
