#include "heap/frames.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arith.h"
#include "base/assert.h"

#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Less than this is kept, so that a loop which allocates and frees does not fault each time. */
#define RELEASE_THRESHOLD (32 * ISO_MIB)

#define AUTO_HUGE_SHARE_OF_CAPACITY 4

static bool is_pinned(const struct iso_heap *heap, size_t frame)
{
    return __atomic_load_n(&heap->pinned[frame], __ATOMIC_RELAXED);
}

void iso_frames_note_pinned(const struct iso_heap *heap, const void *start, size_t bytes)
{
    size_t offset = (uintptr_t)start - (uintptr_t)heap->base;
    for (size_t at = iso_round_down(offset, heap->frame_size);
         at < heap->arena_offset && at < offset + bytes; at += heap->frame_size)
        __atomic_store_n(&heap->pinned[at / heap->frame_size], true, __ATOMIC_RELAXED);
}

/* The kernel splits a huge page when any part of it is given back. */
static void forget_huge_page(struct iso_heap *heap, size_t frame)
{
    size_t frames = heap->huge_unit / heap->frame_size;
    size_t first = iso_round_down(frame, frames);
    for (frame = first; frame < first + frames; frame++)
        iso_bitset_remove(&heap->huge_frames, frame);
    heap->huge_bytes -= heap->huge_unit;
}

static void forget(struct iso_heap *heap, size_t first, size_t end)
{
    for (size_t frame = iso_bitset_from(&heap->frames, first); frame < end;
         frame = iso_bitset_after(&heap->frames, frame)) {
        iso_bitset_remove(&heap->frames, frame);
        if (iso_bitset_has(&heap->huge_frames, frame))
            forget_huge_page(heap, frame);
    }
}

/* Gives the frames [first, end) back to the system. Those that are pinned stay in use, as all do if
 * the file system cannot punch holes. */
static void discard(struct iso_heap *heap, size_t first, size_t end)
{
    size_t unit = heap->frame_size;
    int advice = heap->segment.kind == ISO_SEGMENT_UCX ? MADV_DONTNEED : MADV_REMOVE;
    for (size_t stop; first < end; first = stop + 1) {
        for (stop = first; stop < end && !is_pinned(heap, stop);)
            stop++;
        if (stop > first && madvise(heap->base + first * unit, (stop - first) * unit, advice) == 0)
            forget(heap, first, stop);
    }
}

static bool wants_huge_pages(const struct iso_heap *heap, size_t size, bool zeroed)
{
    if (heap->huge_unit == 0 || size < heap->huge_unit)
        return false;
    if (heap->huge_pages != ISO_HUGE_AUTO)
        return heap->huge_pages == ISO_HUGE_ALWAYS;
    size_t budget = iso_max(heap->config.capacity / AUTO_HUGE_SHARE_OF_CAPACITY, 64 * ISO_MIB);
    return !zeroed && size <= ISO_AUTO_HUGE_BLOCK_LIMIT &&
           heap->huge_bytes + size <= iso_min(budget, ISO_GIB);
}

/* Works even where shared transparent huge pages are off. Returns whether to go on trying. */
static bool make_huge(struct iso_heap *heap, size_t offset)
{
    size_t first = offset / heap->frame_size;
    size_t end = (offset + heap->huge_unit) / heap->frame_size;
    for (size_t frame = first; frame < end; frame++)
        if (is_pinned(heap, frame)) /* the kernel would move the pages */
            return true;
    char *start = heap->base + offset;
    __atomic_fetch_or(start, 0, __ATOMIC_RELAXED); /* the kernel wants one page to start from */
    if (madvise(start, heap->huge_unit, MADV_COLLAPSE) == 0) {
        for (size_t frame = first; frame < end; frame++)
            iso_bitset_add(&heap->huge_frames, frame);
        heap->huge_bytes += heap->huge_unit;
        return true;
    }
    if (errno == EINVAL) /* this kernel or this kind of memory has none */
        heap->huge_pages = ISO_HUGE_NEVER;
    return errno == EAGAIN;
}

/* Takes the huge pages that lie within the bytes [from, to), and that the range fills most of. */
static void make_huge_within(struct iso_heap *heap, size_t from, size_t to, struct iso_chunk range)
{
    size_t unit = heap->huge_unit;
    for (size_t at = iso_round_up(from, unit); at + unit <= to; at += unit) {
        size_t covered = iso_min(at + unit, range.offset + range.size) - iso_max(at, range.offset);
        if (covered > unit / 2 && !make_huge(heap, at))
            return;
    }
}

/* Handles the frames [first, end), none of which is in use. */
static iso_status acquire_fresh(struct iso_heap *heap, size_t first, size_t end,
                                struct iso_chunk range, bool huge)
{
    size_t unit = heap->frame_size;
    if (iso_segment_commit(&heap->segment, (size_t)heap->slice * heap->stride + first * unit,
                           (end - first) * unit) != ISO_OK) {
        /* A disk or hugetlbfs keeps the part that did fit, and would stay full. */
        discard(heap, first, end);
        return ISO_FAILED;
    }
    for (size_t frame = first; frame < end; frame++) {
        ISO_ASSERT(!iso_bitset_has(&heap->frames, frame));
        iso_bitset_add(&heap->frames, frame);
    }
    if (huge)
        make_huge_within(heap, first * unit, end * unit, range);
    return ISO_OK;
}

iso_status iso_frames_acquire(struct iso_heap *heap, struct iso_chunk range, bool zeroed)
{
    size_t unit = heap->frame_size;
    size_t range_end = range.offset + range.size;
    ISO_ASSERT(range.size > 0 && range_end <= heap->opened);
    size_t end = ((range_end - 1) >> iso_log2(unit)) + 1;

    for (size_t frame = range.offset >> iso_log2(unit); frame < end;) {
        if (iso_bitset_has(&heap->frames, frame)) {
            size_t from = iso_max(frame * unit, range.offset);
            frame++;
            if (zeroed)
                memset(heap->base + from, 0, iso_min(frame * unit, range_end) - from);
            continue;
        }
        size_t fresh_end = iso_min(iso_bitset_after(&heap->frames, frame), end);
        if (acquire_fresh(heap, frame, fresh_end, range,
                          wants_huge_pages(heap, range.size, zeroed)) != ISO_OK)
            return ISO_FAILED;
        frame = fresh_end;
    }
    return ISO_OK;
}

void iso_frames_release(struct iso_heap *heap, struct iso_chunk free_chunk, bool at_once)
{
    size_t unit = heap->frame_size;
    if (free_chunk.size < RELEASE_THRESHOLD && !at_once)
        return;
    size_t chunk_end = free_chunk.offset + free_chunk.size;
    size_t end =
        (chunk_end == heap->allocator.capacity ? heap->opened : iso_min(chunk_end, heap->opened)) >>
        iso_log2(unit);
    size_t first = iso_bitset_from(&heap->frames, (free_chunk.offset + unit - 1) >> iso_log2(unit));

    size_t held = 0;
    for (size_t frame = first; frame < end && held < RELEASE_THRESHOLD; held += unit)
        frame = iso_bitset_after(&heap->frames, frame);
    if (held == 0 || (held < RELEASE_THRESHOLD && !at_once))
        return;
    discard(heap, first, end);
}
