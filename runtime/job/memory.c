#include "runtime/job/memory.h"

#include "base/annotate.h"
#include "base/log.h"
#include "base/mappings.h"
#include "base/os.h"
#include "base/size.h"
#include "heap/device/blocks.h"
#include "heap/frames.h"
#include "runtime/coll/exchange.h"
#include "runtime/comm/origins.h"
#include "runtime/comm/rma.h"
#include "runtime/comm/symmetric.h"
#include "runtime/events/events.h"
#include "runtime/job/fast_table.h"
#include "runtime/job/network.h"

static struct iso_heap heap;
static struct iso_gpu_blocks gpu_blocks = {&heap, PTHREAD_MUTEX_INITIALIZER};

static struct {
    struct iso_memory_options options;
    bool warned_of_sizes;
    bool warned_of_failure[2]; /* for ordinary blocks, and for GPU blocks */
} calls;

iso_status iso_memory_open(const struct iso_group *group, const struct iso_heap_config *config,
                           struct iso_memory_options options)
{
    calls.options = options;
    return iso_heap_open(group, config, &heap);
}

void iso_memory_close_gpu(void)
{
    iso_gpu_blocks_unregister_all(&gpu_blocks);
}

void iso_memory_close(void)
{
    if (heap.base)
        iso_origins_clear();
    iso_heap_close(&heap);
}

const struct iso_heap *iso_memory_heap(void)
{
    return &heap;
}

void iso_memory_describe(shmemx_heap_info_t *info)
{
    size_t huge_bytes = iso_frames_huge_bytes(&heap);
    *info = (shmemx_heap_info_t){
        .capacity = heap.allocator.capacity,
        .in_use = heap.allocator.in_use,
        .high_water = heap.high_water,
        .largest_free = iso_allocator_largest_free(&heap.allocator),
        .page_size =
            huge_bytes ? heap.config.huge_page_size : iso_segment_page_size(heap.segment.kind),
        .huge_bytes = huge_bytes,
        .segment = iso_segment_kind_name(heap.segment.kind),
    };
}

void iso_memory_publish(void)
{
    struct iso_region open = {heap.base, iso_min(heap.opened, heap.allocator.capacity)};
    struct iso_region *known = &iso_writable_facts.regions[ISO_REGION_HEAP];
    if (ISO_LIKELY(known->base == open.base && known->size == open.size))
        return;
    ISO_ASSERT(open.size >= known->size); /* other threads may be using all of it */
    *known = open;
    iso_fast_table_grow();
    iso_network_grow_heap();
}

uint64_t iso_memory_tend(void)
{
    return iso_frames_tend(&heap);
}

void iso_memory_note_pinned(void *start, size_t bytes)
{
    iso_frames_note_pinned(&heap, start, bytes);
}

void *iso_memory_gpu_address(const void *mapped)
{
    return iso_gpu_blocks_translate(&gpu_blocks, mapped);
}

/* Fits in the cache line of an exchange. Among equals, the lowest PE is named. */
struct ballot {
    uint64_t largest;
    uint64_t smallest;
    int largest_pe;
    int smallest_pe;
    long failed_pe; /* INT32_MAX if none; wide, so that no padding is sent */
};

static void merge_ballots(void *out, const void *left, const void *right, size_t count)
{
    (void)count;
    struct ballot a = *(const struct ballot *)left;
    const struct ballot *b = right;
    if (b->largest > a.largest || (b->largest == a.largest && b->largest_pe < a.largest_pe)) {
        a.largest = b->largest;
        a.largest_pe = b->largest_pe;
    }
    if (b->smallest < a.smallest || (b->smallest == a.smallest && b->smallest_pe < a.smallest_pe)) {
        a.smallest = b->smallest;
        a.smallest_pe = b->smallest_pe;
    }
    if (b->failed_pe < a.failed_pe)
        a.failed_pe = b->failed_pe;
    *(struct ballot *)out = a;
}

static ISO_COLD void report_sizes(const struct ballot *ballot)
{
    if (calls.options.strict)
        iso_events_tolerate(true,
                            "sizes differ: PE %d asks for %zu bytes and PE %d for %zu; all PEs "
                            "must pass the same size",
                            ballot->smallest_pe, ballot->smallest, ballot->largest_pe,
                            ballot->largest);
    else if (iso_facts->pe == 0 && !calls.warned_of_sizes)
        iso_say("warning: sizes differ: PE %d asks for %zu bytes and PE %d for %zu; every PE gets "
                "the largest, but a portable program passes the same size on all",
                ballot->smallest_pe, ballot->smallest, ballot->largest_pe, ballot->largest);
    calls.warned_of_sizes = true;
}

/* The call's barrier. It comes after the local work, so a PE that leaves it can use the block on
 * any other. */
static struct ballot vote(struct iso_tag tag, size_t size, iso_status mine)
{
    int pe = iso_facts->pe;
    struct ballot ballot = {size, size, pe, pe, mine == ISO_OK ? INT32_MAX : pe};
    iso_memory_publish();
    iso_complete(iso_default_context());
    iso_exchange(iso_world(), tag,
                 &(struct iso_payload){&ballot, &ballot, sizeof ballot, 1, merge_ballots});
    if (ISO_UNLIKELY(ballot.largest != ballot.smallest))
        report_sizes(&ballot);
    return ballot;
}

/* Only the first failure is reported, as programs probe for the largest block that fits. */
static ISO_COLD void report_failure(const struct ballot *ballot, bool for_gpu)
{
    if (iso_facts->pe == ballot->failed_pe && !calls.warned_of_failure[for_gpu])
        iso_mappings_explain_failure();
    if (iso_facts->pe == ballot->failed_pe)
        (calls.warned_of_failure[for_gpu] ? iso_debug : iso_say)(
            "warning: returning NULL on all PEs for %s (%zu bytes): %s",
            iso_size_format(ballot->largest).chars, ballot->largest, iso_failure());
    calls.warned_of_failure[for_gpu] = true;
}

/* Decided from the allocator's state alone, so alike on every PE; and never what makes a block not
 * fit. */
static size_t with_padding(size_t size, size_t alignment)
{
    if (ISO_LIKELY(!calls.options.padded))
        return size;
    size_t padded = iso_saturating_add(size, ISO_GRANULE);
    size_t slack = alignment > ISO_GRANULE ? alignment : 0;
    return iso_fits(slack, padded, iso_allocator_largest_free(&heap.allocator)) ? padded : size;
}

/* Both its start and its end may be rounded up to a page. */
static size_t gpu_room(size_t size)
{
    return iso_gpu_blocks_room(&gpu_blocks, with_padding(size, 2 * heap.config.page_size));
}

/* For a new block, which no other PE can have registered. */
static void unregister_unused(struct iso_chunk block)
{
    if (iso_gpu_blocks_has(&gpu_blocks, block))
        iso_gpu_blocks_unregister(&gpu_blocks, block);
}

/* Collective, and a barrier: afterwards no PE's GPU has the block, or else its pages stay. */
static void unregister_everywhere(struct iso_tag tag, struct iso_chunk block)
{
    iso_status mine = iso_gpu_blocks_unregister(&gpu_blocks, block) ? ISO_OK : ISO_FAILED;
    if (vote(tag, 0, mine).failed_pe != INT32_MAX)
        iso_memory_note_pinned(heap.base + block.offset, block.size);
}

static void *finish_allocation(struct iso_chunk block, size_t size)
{
    ISO_ASSERT(size <= block.size && iso_fits(block.offset, size, heap.opened));
    char *start = heap.base + block.offset;
    heap.high_water = iso_max(heap.high_water, heap.allocator.in_use);
    if (heap.annotated)
        iso_annotate_forbidden(start + size, block.size - size);
    iso_origin_add(start, size);
    return start;
}

static inline iso_status allocate_locally(const struct iso_request *request,
                                          struct iso_chunk *block)
{
    if (ISO_UNLIKELY(request->hints & SHMEMX_MALLOC_GPU))
        return iso_gpu_blocks_allocate(&gpu_blocks, gpu_room(request->size), block);
    size_t alignment = request->aligned ? request->alignment : ISO_GRANULE;
    if (!iso_is_power_of_two(alignment))
        return iso_fail("the alignment is %zu, and must be a power of two", alignment);
    return iso_heap_allocate(&heap, with_padding(request->size, alignment), alignment,
                             request->zeroed, block);
}

void *iso_memory_allocate(struct iso_request *request)
{
    /* This hint changes where the block lies, so PEs must always agree on it. */
    long for_gpu = request->hints & SHMEMX_MALLOC_GPU;
    struct iso_tag tag = {.kind = request->zeroed ? ISO_ALLOCATE_ZEROED : ISO_ALLOCATE,
                          .amount = request->alignment,
                          .arrays = (uint32_t)(calls.options.strict ? request->hints : for_gpu)};
    struct iso_chunk block = {0, 0};
    iso_team_enter(iso_world());
    iso_status mine = allocate_locally(request, &block);
    struct ballot ballot = vote(tag, request->size, mine);
    if (ISO_UNLIKELY(ballot.largest != ballot.smallest)) {
        if (mine == ISO_OK) {
            unregister_unused(block);
            iso_heap_free(&heap, block);
        }
        request->size = ballot.largest;
        mine = allocate_locally(request, &block);
        ballot = vote(tag, request->size, mine);
    }

    void *pointer = NULL;
    if (ISO_LIKELY(ballot.failed_pe == INT32_MAX)) {
        pointer = finish_allocation(block, request->size);
    } else {
        if (mine == ISO_OK) {
            unregister_unused(block);
            iso_heap_undo(&heap, block);
        }
        report_failure(&ballot, for_gpu);
        /* Where PEs share a file system, the next call needs the room that the others took. */
        iso_exchange(iso_world(), tag, NULL);
    }
    iso_team_leave(iso_world());
    return pointer;
}

static inline enum iso_pointer_kind classify(const void *pointer, struct iso_chunk *block)
{
    size_t offset = (uintptr_t)pointer - (uintptr_t)heap.base;
    if (offset >= iso_facts->regions[ISO_REGION_HEAP].size)
        return ISO_OUTSIDE_HEAP;
    if (!iso_allocator_find(&heap.allocator, offset, block))
        return ISO_IN_FREE_SPACE;
    return block->offset == offset ? ISO_BLOCK_START : ISO_INSIDE_BLOCK;
}

enum iso_pointer_kind iso_memory_classify(const void *pointer)
{
    struct iso_chunk block;
    return classify(pointer, &block);
}

static struct iso_chunk block_at(const void *pointer)
{
    struct iso_chunk block;
    enum iso_pointer_kind kind = classify(pointer, &block);
    if (kind == ISO_OUTSIDE_HEAP)
        iso_fatal("%p is not a block of the symmetric heap: it is %s; pass a pointer that "
                  "shmem_malloc returned",
                  pointer, iso_address_kind(pointer));
    if (kind == ISO_IN_FREE_SPACE)
        iso_fatal("%p was already freed, or never allocated; free each block once", pointer);
    if (kind == ISO_INSIDE_BLOCK)
        iso_bad_block_start(pointer, heap.base + block.offset, block.size);
    return block;
}

size_t iso_memory_room_of(const void *block)
{
    return block_at(block).size;
}

void iso_memory_free(void *pointer)
{
    iso_team_enter(iso_world());
    struct iso_chunk block = block_at(pointer);
    struct iso_tag tag = {.kind = ISO_FREE, .amount = block.offset};
    iso_complete(iso_default_context());
    if (iso_gpu_blocks_has(&gpu_blocks, block))
        unregister_everywhere(tag, block);
    else
        iso_exchange(iso_world(), tag, NULL);
    iso_origin_remove(pointer);
    iso_heap_free(&heap, block);
    iso_team_leave(iso_world());
}

/* The old block stays whole until all PEs are known to have the new one. A registration cannot
 * change its size, and the old one must outlast a failure, so a GPU block is not resized. */
static iso_status grow_or_copy(struct iso_chunk old, size_t size, bool for_gpu,
                               struct iso_chunk *block)
{
    size_t room = for_gpu ? gpu_room(size) : with_padding(size, 0);
    *block = old;
    if (heap.annotated)
        iso_annotate_usable(heap.base + old.offset, old.size);
    iso_status status = !for_gpu           ? iso_heap_resize(&heap, block, room)
                        : room == old.size ? ISO_OK
                                           : ISO_TAKEN;
    if (status != ISO_TAKEN)
        return status;
    if (!for_gpu)
        return iso_heap_allocate_copy(&heap, room, old, block);
    status = iso_gpu_blocks_allocate(&gpu_blocks, room, block);
    if (status == ISO_OK)
        memcpy(heap.base + block->offset, heap.base + old.offset, iso_min(old.size, size));
    return status;
}

void *iso_memory_reallocate(void *pointer, size_t *wanted)
{
    iso_team_enter(iso_world());
    struct iso_chunk old = block_at(pointer);
    struct iso_tag tag = {.kind = ISO_REALLOCATE, .amount = old.offset};
    size_t size = vote(tag, *wanted, ISO_OK).largest;
    *wanted = size;

    struct iso_chunk block;
    bool for_gpu = iso_gpu_blocks_has(&gpu_blocks, old);
    iso_status mine = grow_or_copy(old, size, for_gpu, &block);
    struct ballot ballot = vote(tag, size, mine);
    bool moved = mine == ISO_OK && block.offset != old.offset;
    if (ballot.failed_pe == INT32_MAX) {
        if (moved && for_gpu)
            unregister_everywhere(tag, old);
        if (moved)
            iso_heap_free(&heap, old);
        iso_origin_remove(pointer);
        pointer = finish_allocation(block, size);
    } else {
        if (moved) {
            unregister_unused(block);
            iso_heap_undo(&heap, block);
        } else if (mine == ISO_OK) {
            iso_heap_undo_growth(&heap, &block, old.size);
        }
        /* A GPU block that cannot move to fewer pages keeps those that it has. */
        pointer = for_gpu && size <= old.size ? finish_allocation(old, size) : NULL;
        if (!pointer)
            report_failure(&ballot, for_gpu);
        iso_exchange(iso_world(), tag, NULL);
    }
    iso_team_leave(iso_world());
    return pointer;
}
