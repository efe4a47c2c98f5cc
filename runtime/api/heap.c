/* The calls on the symmetric heap. */
#include "runtime/api/api.h"
#include "runtime/job/memory.h"

static inline void announce(struct iso_event *event, const void *old,
                            const struct iso_request *request)
{
    if (iso_events_on()) {
        event->kind = ISO_EVENT_HEAP;
        event->heap = (struct iso_heap_event){old, request->size, request->aligned,
                                              .alignment = request->alignment};
        iso_event_before(event);
    }
}

static inline void end(struct iso_event *event, const void *block, size_t size)
{
    if (iso_events_on()) {
        event->heap.size = size;
        event->heap.block = block;
        event->heap.room = block ? iso_memory_room_of(block) : 0;
        iso_call_end_with(event);
    }
}

static inline void *allocate(struct iso_request *request)
{
    iso_call_begin();
    if (request->size == 0) {
        iso_call_end();
        return NULL;
    }
    struct iso_event event;
    announce(&event, NULL, request);
    void *block = iso_memory_allocate(request);
    end(&event, block, request->size);
    return block;
}

void *iso_api_malloc(size_t size, long hints)
{
    return allocate(&(struct iso_request){size, .hints = hints});
}

void *iso_api_calloc(size_t count, size_t size)
{
    return allocate(&(struct iso_request){iso_saturating_mul(count, size), .zeroed = true});
}

void *iso_api_align(size_t alignment, size_t size)
{
    return allocate(&(struct iso_request){size, alignment, .aligned = true});
}

void *iso_api_realloc(void *block, size_t size)
{
    if (!block)
        return iso_api_malloc(size, 0);
    if (iso_exiting_here)
        return NULL;
    void *moved = NULL;
    struct iso_event event;
    iso_call_begin();
    announce(&event, block, &(struct iso_request){.size = size});
    if (size == 0)
        iso_memory_free(block);
    else
        moved = iso_memory_reallocate(block, &size);
    end(&event, moved, size);
    return moved;
}

void iso_api_heap_info(shmemx_heap_info_t *info)
{
    iso_query_begin();
    iso_arg_pointer("info", info);
    iso_memory_describe(info);
    iso_query_end();
}

void *iso_api_device_ptr(const void *address, int pe)
{
    struct iso_place place;
    iso_query_begin();
    pe = iso_arg_pe(&iso_world()->members, pe);
    bool is_in_heap = iso_locate(address, 1, &place) && place.region == ISO_REGION_HEAP;
    const void *mapped = is_in_heap ? iso_mapped(pe, place) : NULL;
    void *on_device = mapped ? iso_memory_gpu_address(mapped) : NULL;
    iso_query_end();
    return on_device;
}
