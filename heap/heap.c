#include "heap/heap.h"

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/log.h"
#include "base/memory.h"
#include "base/os.h"
#include "base/own_calls.h"
#include "base/size.h"
#include "heap/address_space.h"
#include "heap/frames.h"
#include "heap/locking.h"

#define SPARSE_FROM (8 * ISO_MIB) /* a smaller block is not worth looking for holes in */
#define LARGEST_HEAP ((size_t)1 << 56)

size_t iso_heap_usable_huge_page(size_t system_size)
{
    enum iso_huge_pages setting = (enum iso_huge_pages)iso_settings[ISO_SET_HUGE_PAGES].number;
    size_t limit = setting == ISO_HUGE_AUTO ? ISO_AUTO_HUGE_BLOCK_LIMIT : SIZE_MAX;
    return setting != ISO_HUGE_NEVER && system_size <= limit ? system_size : 0;
}

static size_t frame_size_for(const struct iso_heap_config *config)
{
    return iso_max(ISO_LEAST_FRAME, config->page_size);
}

/* A heap that cannot hold a huge page is not padded for one. */
static size_t huge_unit_for(const struct iso_heap_config *config, size_t capacity)
{
    size_t unit = iso_max(config->huge_page_size, ISO_LEAST_FRAME);
    return config->huge_page_size > config->page_size && unit <= capacity ? unit : 0;
}

size_t iso_heap_capacity_within(const struct iso_heap_config *config, size_t slice)
{
    size_t frame = frame_size_for(config);
    size_t overhead = frame + iso_round_up(config->arena_size, frame);
    slice = iso_round_down(slice, iso_max(frame, huge_unit_for(config, slice)));
    return slice - iso_min(overhead, slice);
}

static char *slice_at(const struct iso_heap *heap, int slice)
{
    return (char *)heap->window.start + (size_t)slice * heap->stride;
}

static size_t framed_capacity(const struct iso_heap *heap)
{
    return heap->arena_offset - heap->frame_size;
}

/* Makes the same range of every slice accessible. */
static iso_status open_range(const struct iso_heap *heap, size_t offset, size_t bytes)
{
    char *own = heap->base + offset;
    if (heap->segment.kind == ISO_SEGMENT_UCX) {
        if (heap->config.provide(own, bytes) != ISO_OK)
            return ISO_FAILED;
    } else {
        for (int slice = 0; slice < heap->slices; slice++)
            if (mprotect(slice_at(heap, slice) + offset, bytes, PROT_READ | PROT_WRITE) != 0)
                return iso_fail("cannot open %s of the heap: %m", iso_size_format(bytes).chars);
    }
    /* Only advice, which a kernel may lack. */
    if (offset < heap->arena_offset)
        iso_madvise(own, bytes, MADV_DODUMP);
    /* A child that bypasses the fork handlers is to crash, rather than write to its parent.
     * Valgrind would believe the pages to be there, and fault on each as it looks for leaks. */
    if (offset < heap->arena_offset && heap->segment.kind != ISO_SEGMENT_UCX &&
        !iso_under_valgrind())
        iso_madvise(own, bytes, MADV_DONTFORK);
    /* The mapping that touches a page first decides its size, and that may be a neighbour's. */
    for (int slice = 0; heap->huge_pages == ISO_HUGE_NEVER && slice < heap->slices; slice++)
        iso_madvise(slice_at(heap, slice) + offset, bytes, MADV_NOHUGEPAGE);
    heap->config.opened(own, bytes);
    return ISO_OK;
}

static iso_status open_up_to(struct iso_heap *heap, size_t end)
{
    if (end <= heap->opened)
        return ISO_OK;
    size_t size = iso_max(ISO_FIRST_EXTENT, heap->frame_size);
    while (size < end)
        size *= 2;
    size = iso_min(size, framed_capacity(heap));
    if (open_range(heap, heap->opened, size - heap->opened) != ISO_OK)
        return ISO_FAILED;
    heap->opened = size;
    return ISO_OK;
}

/* Collective. Adds the setting to blame to a failure to find address space; only some PEs may have
 * it. */
static iso_status cannot_map(const struct iso_group *group, const struct iso_heap *heap)
{
    const struct iso_setting_value *setting = &iso_settings[ISO_SET_SYMMETRIC_SIZE];
    iso_status blamed = ISO_OK;
    if (setting->variable && setting->number == heap->config.capacity)
        blamed = iso_fail("%s=%.*s cannot be mapped: %s; choose less, or raise ulimit -v",
                          setting->variable, (int)iso_min(strcspn(setting->text, "\r\n"), 100),
                          setting->text, iso_failure());
    if (group->vote(group, blamed) != ISO_OK)
        return ISO_FAILED;
    return iso_fail("heaps of %s each cannot be mapped: %s; set SHMEM_SYMMETRIC_SIZE lower on all "
                    "PEs, or raise ulimit -v",
                    iso_size_format(heap->config.capacity).chars, iso_failure());
}

static iso_status place(const struct iso_group *group, struct iso_heap *heap, bool shared)
{
    struct iso_placement placement = heap->config.placement;
    size_t arena = shared ? heap->config.arena_size : heap->config.unshared_arena_size;
    /* A huge page needs its address and its offset in the segment aligned alike. */
    placement.unit = iso_max(heap->frame_size, heap->huge_unit);
    placement.stride = heap->stride = iso_round_up(heap->arena_offset + arena, placement.unit);
    placement.slice = heap->slice = shared ? group->local_rank : 0;
    placement.slices = heap->slices = shared ? group->local_size : 1;
    placement.most_slices = shared ? placement.most_slices : 1;
    if (iso_place_window(group, &placement, &heap->window) != ISO_OK)
        return cannot_map(group, heap);
    heap->base = (char *)heap->window.own;
    return ISO_OK;
}

static iso_status share_first_that_works(const struct iso_group *group, struct iso_heap *heap)
{
    enum iso_segment_kind wanted = heap->config.kind;
    struct iso_segment_request request = {
        .size = heap->window.size,
        .address = (void *)heap->window.start,
        .needed_at = (size_t)heap->slice * heap->stride + heap->arena_offset,
        .needed = heap->config.arena_needed,
    };
    for (request.kind = ISO_SEGMENT_MEMFD; request.kind < ISO_SEGMENT_UCX; request.kind++) {
        if (wanted != ISO_SEGMENT_AUTO && wanted != request.kind)
            continue;
        if (iso_segment_share(group, &request, &heap->segment) == ISO_OK)
            return ISO_OK;
        iso_debug("no %s segment: %s", iso_segment_kind_name(request.kind), iso_failure());
    }
    return iso_fail("%s; ISOHEAP_SEGMENT=%s does not work here, so choose another kind or unset it",
                    iso_failure(), iso_segment_kind_name(wanted));
}

/* Collective. On failure, the caller closes the heap. */
static iso_status find_memory(const struct iso_group *group, struct iso_heap *heap)
{
    if (heap->config.kind != ISO_SEGMENT_UCX) {
        if (place(group, heap, true) != ISO_OK)
            return ISO_FAILED;
        iso_status status = share_first_that_works(group, heap);
        if (status == ISO_OK || heap->config.kind != ISO_SEGMENT_AUTO)
            return status;
        if (group->vote(group, iso_space_release(heap->window.start, heap->window.size)) != ISO_OK)
            return ISO_FAILED;
        heap->window.size = 0;
    }
    heap->segment.kind = ISO_SEGMENT_UCX;
    return place(group, heap, false);
}

static iso_status init_slice(struct iso_heap *heap)
{
    size_t last_frame = framed_capacity(heap) / heap->frame_size;
    if (mprotect((void *)heap->window.start, heap->window.size, PROT_NONE) != 0)
        return iso_fail("cannot protect the heap: %m");
    if (open_range(heap, heap->arena_offset, heap->stride - heap->arena_offset) != ISO_OK ||
        open_up_to(heap, iso_min(heap->config.capacity, 1)) != ISO_OK ||
        iso_bitset_create(last_frame, &heap->frames) != ISO_OK ||
        iso_bitset_create(last_frame, &heap->idle) != ISO_OK ||
        iso_bitset_create(last_frame, &heap->active) != ISO_OK ||
        iso_bitset_create(last_frame, &heap->candidates) != ISO_OK ||
        iso_bitset_create(last_frame, &heap->huge_frames) != ISO_OK)
        return ISO_FAILED;
    iso_locking_exempt(heap->window.start, heap->window.size);
    if (iso_allocator_create(heap->config.capacity, &heap->allocator) != ISO_OK)
        return ISO_FAILED;
    heap->for_children = (struct iso_inheritance){heap->base, &heap->allocator.top, &heap->segment,
                                                  (size_t)heap->slice * heap->stride};
    return iso_children_add(&heap->for_children);
}

iso_status iso_heap_open(const struct iso_group *group, const struct iso_heap_config *config,
                         struct iso_heap *heap)
{
    size_t frame = frame_size_for(config);
    *heap = (struct iso_heap){
        .config = *config,
        .segment.fd = -1,
        .frame_size = frame,
        .lock = PTHREAD_MUTEX_INITIALIZER,
        .annotated = iso_under_memory_tool(),
        .huge_pages = (enum iso_huge_pages)iso_settings[ISO_SET_HUGE_PAGES].number,
        .huge_unit = huge_unit_for(config, config->capacity),
        .arena_offset = iso_round_up(config->capacity, frame) + frame,
    };
    /* Or the kernel might commit a page far larger than the heap for the first byte touched. */
    if (config->huge_page_size == 0 || config->huge_page_size > config->capacity)
        heap->huge_pages = ISO_HUGE_NEVER;
    /* By the job's size rather than the node's, so that all PEs decide alike. */
    if (config->capacity > LARGEST_HEAP ||
        iso_saturating_mul(config->capacity, (size_t)group->size) > PTRDIFF_MAX) {
        iso_describe_failure("no address space is that large");
        return cannot_map(group, heap);
    }

    if (find_memory(group, heap) == ISO_OK && group->vote(group, init_slice(heap)) == ISO_OK)
        return ISO_OK;
    iso_heap_close(heap);
    return ISO_FAILED;
}

void iso_heap_close(struct iso_heap *heap)
{
    iso_children_remove(&heap->for_children);
    if (heap->annotated) /* a sanitizer's marks would outlive the mapping */
        iso_annotate_usable(heap->base, heap->opened);
    if (iso_space_release(heap->window.start, heap->window.size) != ISO_OK)
        iso_say("warning: %s", iso_failure());
    iso_segment_close(&heap->segment);
    iso_allocator_destroy(&heap->allocator);
    iso_bitset_destroy(&heap->frames);
    iso_bitset_destroy(&heap->idle);
    iso_bitset_destroy(&heap->active);
    iso_bitset_destroy(&heap->candidates);
    iso_bitset_destroy(&heap->huge_frames);
    iso_locking_exempt(0, 0);
    *heap = (struct iso_heap){.segment.fd = -1};
}

iso_status iso_heap_commit_arena(const struct iso_heap *heap, size_t offset, size_t bytes)
{
    return iso_segment_commit(
        &heap->segment, (size_t)heap->slice * heap->stride + heap->arena_offset + offset, bytes);
}

static iso_status acquire(struct iso_heap *heap, struct iso_chunk range, bool zeroed)
{
    if (open_up_to(heap, range.offset + range.size) != ISO_OK)
        return ISO_FAILED;
    if (heap->annotated)
        iso_annotate_usable(heap->base + range.offset, range.size);
    return iso_frames_acquire(heap, range, zeroed);
}

static ISO_COLD iso_status no_space(const struct iso_heap *heap)
{
    const struct iso_allocator *allocator = &heap->allocator;
    const struct iso_setting_value *setting = &iso_settings[ISO_SET_SYMMETRIC_SIZE];
    return iso_fail("the heap's capacity is %s (%zu bytes), with %s in use and %s free in one "
                    "piece; %s %s",
                    iso_size_format(allocator->capacity).chars, allocator->capacity,
                    iso_size_format(allocator->in_use).chars,
                    iso_size_format(iso_allocator_largest_free(allocator)).chars,
                    setting->variable ? "raise"
                                      : "that is this PE's share of memory unless you set",
                    setting->variable ? setting->variable : "SHMEM_SYMMETRIC_SIZE");
}

iso_status iso_heap_allocate(struct iso_heap *heap, size_t size, size_t alignment, bool zeroed,
                             struct iso_chunk *block)
{
    if ((uintptr_t)heap->base & (alignment - 1) || alignment > ISO_GIB)
        return iso_fail("an alignment of %s is more than the heap's own",
                        iso_size_format(alignment).chars);
    enum iso_take_result result = iso_allocator_take(&heap->allocator, size, alignment, block);
    if (result == ISO_TAKE_NO_SPACE)
        return no_space(heap);
    if (result == ISO_TAKE_NO_RECORDS)
        return iso_fail("malloc has no memory left for the allocator's records");
    if (acquire(heap, *block, zeroed) == ISO_OK)
        return ISO_OK;
    iso_heap_undo(heap, *block);
    return ISO_FAILED;
}

static void release_after(struct iso_heap *heap, struct iso_chunk block, bool at_once)
{
    struct iso_chunk next;
    size_t end = block.offset + block.size;
    if (end < heap->allocator.capacity && !iso_allocator_find(&heap->allocator, end, &next))
        iso_frames_release(heap, next, at_once);
}

iso_status iso_heap_resize(struct iso_heap *heap, struct iso_chunk *block, size_t size)
{
    size_t old_size = block->size;
    if (!iso_allocator_resize(&heap->allocator, block, size))
        return ISO_TAKEN;
    if (block->size <= old_size) {
        release_after(heap, *block, false);
        return ISO_OK;
    }
    struct iso_chunk added = {block->offset + old_size, block->size - old_size};
    if (acquire(heap, added, false) == ISO_OK)
        return ISO_OK;
    iso_heap_undo_growth(heap, block, old_size);
    return ISO_FAILED;
}

/* Reading a hole in private memory commits nothing. */
static void copy_nonzero_pages(char *to, const char *from, size_t bytes)
{
    for (size_t at = 0, page = iso_page_size(); at < bytes; at += page) {
        size_t length = iso_min(page, bytes - at);
        if (from[at] != 0 || memcmp(from + at, from + at + 1, length - 1) != 0)
            memcpy(to + at, from + at, length);
    }
}

static void copy_data(const struct iso_heap *heap, size_t to, size_t from, size_t bytes)
{
    size_t slice = (size_t)heap->slice * heap->stride;
    for (size_t done = 0; done < bytes;) {
        size_t start = slice + iso_round_down(from + done, iso_page_size());
        size_t end = slice + iso_round_up(from + bytes, iso_page_size());
        iso_segment_find_data(&heap->segment, &start, &end);
        size_t data = iso_min(iso_max(start - slice, from + done) - from, bytes);
        done = iso_min(end - slice - from, bytes);
        copy_nonzero_pages(heap->base + to + data, heap->base + from + data, done - data);
    }
}

iso_status iso_heap_allocate_copy(struct iso_heap *heap, size_t size, struct iso_chunk original,
                                  struct iso_chunk *block)
{
    size_t bytes = iso_min(original.size, size);
    bool may_be_sparse = bytes >= SPARSE_FROM;
    if (iso_heap_allocate(heap, size, ISO_GRANULE, may_be_sparse, block) != ISO_OK)
        return ISO_FAILED;
    if (!may_be_sparse)
        memcpy(heap->base + block->offset, heap->base + original.offset, bytes);
    else if (heap->segment.kind == ISO_SEGMENT_UCX)
        copy_nonzero_pages(heap->base + block->offset, heap->base + original.offset, bytes);
    else
        copy_data(heap, block->offset, original.offset, bytes);
    return ISO_OK;
}

void iso_heap_undo_growth(struct iso_heap *heap, struct iso_chunk *block, size_t old_size)
{
    iso_allocator_resize(&heap->allocator, block, old_size);
    release_after(heap, *block, true);
}

void iso_heap_free(struct iso_heap *heap, struct iso_chunk block)
{
    if (heap->annotated)
        iso_annotate_forbidden(heap->base + block.offset, block.size);
    iso_frames_release(heap, iso_allocator_free(&heap->allocator, block), false);
}

void iso_heap_undo(struct iso_heap *heap, struct iso_chunk block)
{
    iso_frames_release(heap, iso_allocator_free(&heap->allocator, block), true);
}
