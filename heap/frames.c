#include "heap/frames.h"

#include <errno.h>
#include <string.h>
#include <sys/mman.h>

#include "base/arith.h"
#include "base/assert.h"
#include "base/os.h"
#include "base/own_calls.h"
#include "heap/capacity.h"

#ifndef MADV_POPULATE_WRITE
#define MADV_POPULATE_WRITE 23
#endif
#ifndef MADV_COLLAPSE
#define MADV_COLLAPSE 25
#endif

/* Less than this is kept, so that a loop which allocates and frees does not fault each time. */
#define RELEASE_THRESHOLD (32 * ISO_MIB)

#define IDLE_TIME (250 * ISO_MS)
#define IDLE_SHARE 4 /* of a PE's part of the available memory, at most */

/* The survey of candidates takes turns this long, and rests for longer while it finds nothing. */
#define TURN (5 * ISO_MS)
#define LEAST_REST (20 * ISO_MS)
#define MOST_REST (2 * ISO_SECOND)
#define REST_PER_WORK 200

#define AUTO_HUGE_SHARE_OF_CAPACITY 4

static uint8_t *pin_byte(const struct iso_heap *heap, uintptr_t slice_start, size_t frame)
{
    return (uint8_t *)slice_start + heap->arena_offset + heap->config.pin_table +
           frame / 8 % ISO_PIN_TABLE_SIZE;
}

/* A block's pages are pinned before the barrier that frees it. */
static bool is_pinned(const struct iso_heap *heap, size_t frame)
{
    const uint8_t *byte = pin_byte(heap, (uintptr_t)heap->base, frame);
    return __atomic_load_n(byte, __ATOMIC_RELAXED) >> frame % 8 & 1;
}

void iso_frames_note_pinned(const struct iso_heap *heap, const void *start, size_t bytes)
{
    size_t in_window = (uintptr_t)start - heap->window.start;
    if (in_window >= heap->window.size)
        return;
    size_t offset = in_window % heap->stride;
    size_t end = iso_min(offset + bytes, heap->arena_offset);
    for (size_t frame = offset / heap->frame_size; frame * heap->frame_size < end; frame++)
        __atomic_fetch_or(pin_byte(heap, (uintptr_t)start - offset, frame), 1U << frame % 8,
                          __ATOMIC_RELAXED);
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
        iso_bitset_remove(&heap->active, frame);
        if (iso_bitset_has(&heap->candidates, frame))
            iso_bitset_remove(&heap->candidates, frame);
        if (iso_bitset_has(&heap->huge_frames, frame))
            forget_huge_page(heap, frame);
    }
}

/* qemu-user reports success for advice that it ignores, which would leave calloc the old bytes. */
static bool removal_clears(void)
{
    static int answer; /* 0 until it is known */
    volatile char *page =
        answer ? MAP_FAILED
               : mmap(NULL, 1, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (page != MAP_FAILED) {
        *page = 1;
        answer = iso_madvise((void *)page, 1, MADV_REMOVE) == 0 && *page == 0 ? 1 : -1;
        answer = munmap((void *)page, 1) == 0 ? answer : -1;
    }
    return answer > 0;
}

/* Any part of what UCX allocates may be private, for which Linux has another call. That one would
 * not clear memory that is shared. */
static bool remove_pages(const struct iso_heap *heap, char *start, size_t bytes)
{
    if (heap->segment.kind != ISO_SEGMENT_UCX)
        return iso_madvise(start, bytes, MADV_REMOVE) == 0;
    for (char *at = start; at < start + bytes; at += heap->frame_size)
        if (iso_madvise(at, heap->frame_size, MADV_REMOVE) != 0 &&
            (errno != EINVAL || iso_madvise(at, heap->frame_size, MADV_DONTNEED) != 0))
            return false;
    return true;
}

/* Gives the frames [first, end) back to the system. Those that are pinned stay in use, as all do if
 * the file system cannot punch holes. */
static void discard(struct iso_heap *heap, size_t first, size_t end)
{
    size_t unit = heap->frame_size;
    if (!removal_clears())
        return;
    for (size_t stop; first < end; first = stop + 1) {
        for (stop = first; stop < end && !is_pinned(heap, stop);)
            stop++;
        if (stop > first && remove_pages(heap, heap->base + first * unit, (stop - first) * unit))
            forget(heap, first, stop);
    }
}

static void discard_idle(struct iso_heap *heap)
{
    for (size_t first, end; (first = iso_bitset_from(&heap->idle, 0)) != ISO_BITSET_NONE;) {
        for (end = first; iso_bitset_has(&heap->idle, end); end++)
            iso_bitset_remove(&heap->idle, end);
        discard(heap, first, end);
    }
    heap->idle_bytes = heap->idle_allowed = heap->idle_until = 0;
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
    /* The kernel wants one page to start from. */
    if (iso_madvise(start, 1, MADV_POPULATE_WRITE) == 0 &&
        iso_madvise(start, heap->huge_unit, MADV_COLLAPSE) == 0) {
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

/* Makes candidates of the huge pages that lie within the bytes [from, to). */
static void nominate(struct iso_heap *heap, size_t from, size_t to)
{
    size_t at = iso_round_up(from, heap->huge_unit);
    if (at + heap->huge_unit > to)
        return;
    for (; at + heap->huge_unit <= to; at += heap->huge_unit)
        iso_bitset_add(&heap->candidates, at / heap->frame_size);
    heap->survey.rest = LEAST_REST;
    heap->survey.due = iso_now() + LEAST_REST;
    heap->config.wake_tender();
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
        iso_bitset_add(&heap->active, frame);
    }
    if (huge)
        make_huge_within(heap, first * unit, end * unit, range);
    else if (heap->huge_pages == ISO_HUGE_AUTO && heap->huge_unit > 0 && heap->config.wake_tender)
        nominate(heap, iso_max(first * unit, range.offset),
                 iso_min(end * unit, range.offset + range.size));
    return ISO_OK;
}

/* Takes the idle frames among [first, end) back into use. The others go before the heap grows. */
static void reclaim(struct iso_heap *heap, size_t first, size_t end)
{
    bool grows = false;
    for (size_t frame = first; frame < end; frame++) {
        grows |= !iso_bitset_has(&heap->frames, frame);
        if (iso_bitset_has(&heap->idle, frame)) {
            iso_bitset_remove(&heap->idle, frame);
            iso_bitset_add(&heap->active, frame);
            heap->idle_bytes -= heap->frame_size;
        }
    }
    if (grows)
        discard_idle(heap);
}

static iso_status acquire(struct iso_heap *heap, struct iso_chunk range, bool zeroed)
{
    size_t unit = heap->frame_size;
    size_t range_end = range.offset + range.size;
    ISO_ASSERT(range.size > 0 && range_end <= heap->opened);
    size_t end = ((range_end - 1) >> iso_log2(unit)) + 1;
    size_t used_end = iso_min(heap->used_end, range_end);
    heap->used_end = iso_max(heap->used_end, range_end);
    if (ISO_UNLIKELY(heap->idle_bytes > 0) && zeroed && range.size > unit)
        discard_idle(heap); /* clearing them might commit pages that have never been touched */
    else if (ISO_UNLIKELY(heap->idle_bytes > 0))
        reclaim(heap, range.offset >> iso_log2(unit), end);

    for (size_t frame = range.offset >> iso_log2(unit); frame < end;) {
        if (iso_bitset_has(&heap->frames, frame)) {
            size_t from = iso_max(frame * unit, range.offset);
            size_t to = iso_min(++frame * unit, used_end);
            if (zeroed && from < to)
                memset(heap->base + from, 0, to - from);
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

iso_status iso_frames_acquire(struct iso_heap *heap, struct iso_chunk range, bool zeroed)
{
    pthread_mutex_lock(&heap->lock);
    iso_status status = acquire(heap, range, zeroed);
    pthread_mutex_unlock(&heap->lock);
    return status;
}

/* In a file system, a neighbour may need the room at once. */
static size_t most_idle_bytes(const struct iso_heap *heap)
{
    static int is_limited = -1;
    if (!heap->config.wake_tender || iso_segment_can_fill_up(&heap->segment))
        return 0;
    if (is_limited < 0)
        is_limited = iso_capacity_is_limited("");
    return iso_capacity_available("", is_limited) / (size_t)heap->slices / IDLE_SHARE;
}

static void make_idle(struct iso_heap *heap, size_t first, size_t end)
{
    bool is_first = heap->idle_bytes == 0;
    for (size_t frame; (frame = iso_bitset_from(&heap->active, first)) < end;) {
        iso_bitset_remove(&heap->active, frame);
        iso_bitset_add(&heap->idle, frame);
        heap->idle_bytes += heap->frame_size;
    }
    if (heap->idle_bytes == 0)
        return;
    /* Asking reads files, and a small block takes the same frame and frees it over and over. */
    if (is_first || heap->idle_bytes > heap->idle_allowed) {
        if (heap->idle_bytes > most_idle_bytes(heap)) {
            discard_idle(heap);
            return;
        }
        heap->idle_allowed = heap->idle_bytes;
    }
    if (heap->idle_until == 0)
        heap->config.wake_tender();
    /* Unless all have been used again, some have been idle since the earlier time. */
    if (is_first)
        heap->idle_until = iso_now() + IDLE_TIME;
}

static void release(struct iso_heap *heap, struct iso_chunk free_chunk, bool at_once)
{
    size_t unit = heap->frame_size;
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
    if (at_once) {
        discard_idle(heap);
        discard(heap, first, end);
    } else {
        make_idle(heap, first, end);
    }
}

void iso_frames_release(struct iso_heap *heap, struct iso_chunk free_chunk, bool at_once)
{
    if (free_chunk.size < RELEASE_THRESHOLD && !at_once)
        return;
    pthread_mutex_lock(&heap->lock);
    release(heap, free_chunk, at_once);
    pthread_mutex_unlock(&heap->lock);
}

void iso_frames_settle(struct iso_heap *heap, struct iso_chunk block)
{
    size_t unit = heap->huge_unit;
    size_t end = block.offset + block.size;
    pthread_mutex_lock(&heap->lock);
    bool goes_on = true;
    for (size_t at = unit ? iso_round_down(block.offset, unit) : end; at < end; at += unit) {
        if (!iso_bitset_has(&heap->candidates, at / heap->frame_size))
            continue;
        iso_bitset_remove(&heap->candidates, at / heap->frame_size);
        if (goes_on && at >= block.offset && at + unit <= end)
            goes_on = make_huge(heap, at);
    }
    pthread_mutex_unlock(&heap->lock);
}

/* Whether a huge page here would commit at most a sixteenth more than has been touched. */
static bool is_nearly_resident(const struct iso_heap *heap, size_t offset)
{
    unsigned char resident[64];
    size_t page = iso_page_size();
    size_t piece = iso_min(sizeof resident * page, heap->huge_unit);
    size_t missing = 0;
    for (size_t at = offset; at < offset + heap->huge_unit; at += piece) {
        if (mincore(heap->base + at, piece, resident) != 0)
            return false;
        for (size_t i = 0; i < piece / page; i++)
            missing += resident[i] & 1 ? 0 : page;
        if (missing > heap->huge_unit / 16)
            return false;
    }
    return true;
}

/* Looks at one candidate, or ends a pass. */
static void survey_next(struct iso_heap *heap, uint64_t now)
{
    struct iso_survey *survey = &heap->survey;
    size_t frame = iso_bitset_from(&heap->candidates, survey->next);
    if (frame == ISO_BITSET_NONE || heap->huge_pages == ISO_HUGE_NEVER) {
        bool is_over = survey->next == 0 || heap->huge_pages == ISO_HUGE_NEVER;
        uint64_t rest = iso_max(survey->rest, survey->spent * REST_PER_WORK);
        *survey =
            (struct iso_survey){0, is_over ? 0 : now + rest, iso_min(2 * survey->rest, MOST_REST)};
        return;
    }
    survey->next = frame + 1;
    if (iso_bitset_has(&heap->idle, frame) || !is_nearly_resident(heap, frame * heap->frame_size)) {
        survey->spent += iso_now() - now;
        return;
    }
    uint64_t delay = heap->config.time_until_calm ? heap->config.time_until_calm() : 0;
    if (delay > 0) {
        survey->next = frame;
        survey->due = now + delay;
        return;
    }
    iso_bitset_remove(&heap->candidates, frame);
    make_huge(heap, frame * heap->frame_size);
    survey->rest = LEAST_REST;
}

uint64_t iso_frames_tend(struct iso_heap *heap)
{
    uint64_t began = iso_now();
    for (uint64_t now = began; now - began < TURN; now = iso_now()) {
        /* The holder may never let go, if it is exiting from a signal handler. */
        if (pthread_mutex_trylock(&heap->lock) != 0)
            return LEAST_REST;
        if (heap->idle_until && now >= heap->idle_until)
            discard_idle(heap);
        if (heap->survey.due && now >= heap->survey.due)
            survey_next(heap, now);
        uint64_t next = iso_min(heap->idle_until - 1, heap->survey.due - 1); /* 0 is never */
        pthread_mutex_unlock(&heap->lock);
        if (next >= now)
            return next == UINT64_MAX ? ISO_FOREVER : next + 1 - now;
    }
    return 100 * ISO_US; /* for a heap call to get the lock */
}

size_t iso_frames_huge_bytes(struct iso_heap *heap)
{
    pthread_mutex_lock(&heap->lock);
    size_t bytes = heap->huge_bytes;
    pthread_mutex_unlock(&heap->lock);
    return bytes;
}
