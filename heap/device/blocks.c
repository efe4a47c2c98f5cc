#include "heap/device/blocks.h"

#include <search.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/size.h"
#include "heap/device/gpu.h"
#include "heap/frames.h"

struct record {
    struct iso_chunk chunk;
    struct iso_gpu gpu; /* with no driver if there is none */
    char *on_device[];  /* by slice; NULL where it is not registered */
};

/* Chunks that overlap count as equal, so that any byte finds its record. */
static int compare(const void *left, const void *right)
{
    const struct iso_chunk *a = left;
    const struct iso_chunk *b = right;
    return a->offset + a->size <= b->offset ? -1 : b->offset + b->size <= a->offset;
}

static struct record *find(const struct iso_gpu_blocks *blocks, size_t offset)
{
    struct record *const *node = tfind(&(struct iso_chunk){offset, 1}, &blocks->tree, compare);
    return node ? *node : NULL;
}

static char *copy_in(const struct iso_heap *heap, int slice, const struct record *record)
{
    return (char *)heap->window.start + (size_t)slice * heap->stride + record->chunk.offset;
}

static enum iso_gpu_result register_copy(const struct iso_heap *heap, int slice,
                                         struct record *record, struct iso_gpu_reason *why)
{
    return iso_gpu_register(&record->gpu, copy_in(heap, slice, record), record->chunk.size,
                            &record->on_device[slice], why);
}

static const char *remedy(const struct iso_heap *heap)
{
    return heap->segment.kind == ISO_SEGMENT_FILE
               ? "Linux pins no shared file on a disk, so see that ISOHEAP_SEGMENT_DIR is in "
                 "memory, or unset ISOHEAP_SEGMENT"
               : "all of a GPU block is pinned, so check that the node has that much memory free, "
                 "and that nothing else has registered it";
}

/* Frees the record. */
static bool unregister_copies(const struct iso_heap *heap, struct record *record)
{
    bool all = true;
    for (int slice = 0; slice < heap->slices; slice++) {
        if (!record->on_device[slice])
            continue;
        struct iso_gpu_reason why;
        char *copy = copy_in(heap, slice, record);
        enum iso_gpu_result result = iso_gpu_unregister(&record->gpu, copy, &why);
        if (result == ISO_GPU_FAILED && all)
            iso_say("warning: the GPU keeps the %s at %p, which stay in use until the job ends: %s",
                    iso_size_format(record->chunk.size).chars, (void *)copy, why.text);
        all &= result == ISO_GPU_DONE;
    }
    if (!all)
        iso_frames_note_pinned(heap, heap->base + record->chunk.offset, record->chunk.size);
    if (record->gpu.driver)
        iso_gpu_release(&record->gpu);
    free(record);
    return all;
}

static iso_status register_own(struct iso_heap *heap, struct record *record)
{
    struct iso_gpu_reason why;
    enum iso_gpu_result result = iso_gpu_acquire(&record->gpu, &why);
    if (result == ISO_GPU_FAILED)
        return iso_fail("the GPU cannot be used: %s; check that this PE's device is free and works",
                        why.text);
    if (result == ISO_GPU_DONE) {
        iso_frames_settle(heap, record->chunk);
        result = register_copy(heap, heap->slice, record, &why);
    }
    if (result == ISO_GPU_FAILED)
        return iso_fail("the GPU cannot register the block: %s; %s", why.text, remedy(heap));
    if (result == ISO_GPU_ABSENT)
        iso_debug("the block is ordinary memory, as there is no GPU to use: %s", why.text);
    return ISO_OK;
}

static iso_status add_record(struct iso_gpu_blocks *blocks, struct iso_chunk chunk)
{
    struct iso_heap *heap = blocks->heap;
    struct record *record =
        calloc(1, sizeof *record + (size_t)heap->slices * sizeof record->on_device[0]);
    if (!record)
        return iso_fail("malloc has no memory for the record of a GPU block");
    record->chunk = chunk;
    iso_status status = register_own(heap, record);
    if (status == ISO_OK) {
        pthread_mutex_lock(&blocks->lock);
        ISO_ASSERT(!tfind(record, &blocks->tree, compare));
        if (!tsearch(record, &blocks->tree, compare))
            status = iso_fail("malloc has no memory for the table of GPU blocks");
        pthread_mutex_unlock(&blocks->lock);
    }
    if (status != ISO_OK)
        unregister_copies(heap, record);
    return status;
}

size_t iso_gpu_blocks_room(const struct iso_gpu_blocks *blocks, size_t size)
{
    size_t page = blocks->heap->config.page_size;
    return iso_round_down(iso_saturating_add(size, page - 1), page);
}

iso_status iso_gpu_blocks_allocate(struct iso_gpu_blocks *blocks, size_t size,
                                   struct iso_chunk *block)
{
    struct iso_heap *heap = blocks->heap;
    struct iso_chunk chunk;
    if (iso_heap_allocate(heap, iso_gpu_blocks_room(blocks, size), heap->config.page_size, false,
                          &chunk) != ISO_OK)
        return ISO_FAILED;
    if (add_record(blocks, chunk) != ISO_OK) {
        iso_heap_undo(heap, chunk);
        return ISO_FAILED;
    }
    *block = chunk;
    return ISO_OK;
}

bool iso_gpu_blocks_search(const struct iso_gpu_blocks *blocks, struct iso_chunk block)
{
    return find(blocks, block.offset) != NULL;
}

bool iso_gpu_blocks_unregister(struct iso_gpu_blocks *blocks, struct iso_chunk block)
{
    pthread_mutex_lock(&blocks->lock);
    struct record *record = find(blocks, block.offset);
    ISO_ASSERT(record && record->chunk.offset == block.offset && record->chunk.size == block.size);
    tdelete(record, &blocks->tree, compare);
    pthread_mutex_unlock(&blocks->lock);
    return unregister_copies(blocks->heap, record);
}

void iso_gpu_blocks_unregister_all(struct iso_gpu_blocks *blocks)
{
    while (blocks->tree)
        iso_gpu_blocks_unregister(blocks, (*(struct record **)blocks->tree)->chunk);
}

/* A failure is tried again at the next request, and reported once. */
static void register_neighbour(struct iso_gpu_blocks *blocks, int slice, struct record *record)
{
    struct iso_gpu_reason why;
    if (register_copy(blocks->heap, slice, record, &why) != ISO_GPU_FAILED)
        return;
    (blocks->has_warned ? iso_debug : iso_say)(
        "warning: returning NULL, as the GPU cannot register a neighbour's block of %s: %s; %s",
        iso_size_format(record->chunk.size).chars, why.text, remedy(blocks->heap));
    blocks->has_warned = true;
}

static bool still_holds(const struct iso_heap *heap, int slice, const struct record *record)
{
    if (iso_gpu_is_registered(&record->gpu, copy_in(heap, slice, record)))
        return true;
    iso_debug("returning NULL, as the GPU no longer has the block; was the device reset?");
    return false;
}

void *iso_gpu_blocks_translate(struct iso_gpu_blocks *blocks, const void *address)
{
    const struct iso_heap *heap = blocks->heap;
    size_t in_window = (uintptr_t)address - heap->window.start;
    ISO_ASSERT(in_window / heap->stride < (size_t)heap->slices);
    int slice = (int)(in_window / heap->stride);
    size_t offset = in_window % heap->stride;

    char *result = NULL;
    pthread_mutex_lock(&blocks->lock);
    struct record *record = find(blocks, offset);
    if (record && record->on_device[heap->slice]) {
        bool is_new = !record->on_device[slice];
        if (is_new)
            register_neighbour(blocks, slice, record);
        if (record->on_device[slice] && (is_new || still_holds(heap, slice, record)))
            result = record->on_device[slice] + (offset - record->chunk.offset);
    }
    pthread_mutex_unlock(&blocks->lock);
    return result;
}
