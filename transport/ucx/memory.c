/* Registered memory. On RDMA devices that is pinned, so under a limit it is kept to a budget that
 * leaves UCX room for its own buffers. Whatever cannot be registered travels in batches. */
#include <search.h>
#include <string.h>

#include "base/arith.h"
#include "base/size.h"
#include "transport/allocate.h"
#include "transport/ucx/host.h"
#include "transport/ucx/state.h"

/* UCX keeps pages pinned after they are unregistered, so the budget counts each of these once. */
#define FRAME (2 * ISO_MIB)

struct iso_ucx_registration {
    struct iso_ucx_registration *next;
    void *start;
    size_t bytes;
    ucp_mem_h handle;
};

void iso_ucx_memory_open(struct iso_ucx_link *link)
{
    size_t limit = link->context.pins_memory ? iso_host_pin_limit() : SIZE_MAX;
    /* Half of the rest, as windows of two sizes may overlap, and the kernel counts both. */
    size_t spare = limit - iso_min(limit, ISO_UCX_OWN_PINNING);
    link->memory.budget = limit == SIZE_MAX ? SIZE_MAX : spare / 2;
    link->memory.has_warned = link->context.crippling_pin_limit != 0;
}

static ucs_status_t map(struct iso_ucx_link *link, void *start, size_t bytes, unsigned flags,
                        ucp_mem_h *handle)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = start,
        .length = bytes,
        .flags = flags,
    };
    return iso_ucx.ucp_mem_map(link->context.handle, &params, handle);
}

static int compare_addresses(const void *a, const void *b)
{
    return ((uintptr_t)a > (uintptr_t)b) - ((uintptr_t)a < (uintptr_t)b);
}

static bool charge(struct iso_ucx_memory *memory, uintptr_t start, size_t bytes)
{
    for (uintptr_t at = iso_round_down(start, FRAME);
         memory->budget != SIZE_MAX && at < start + bytes; at += FRAME) {
        if (tfind((void *)at, &memory->charged_frames, compare_addresses))
            continue;
        if (memory->budget < FRAME ||
            !tsearch((void *)at, &memory->charged_frames, compare_addresses))
            return false;
        memory->budget -= FRAME;
    }
    return true;
}

ucp_mem_h iso_ucx_register(struct iso_ucx_link *link, void *start, size_t bytes)
{
    if (!charge(&link->memory, (uintptr_t)start, bytes)) {
        if (!link->memory.has_warned)
            iso_say("warning: ulimit -l lets a PE pin only %s, so further large transfers are "
                    "copied, which is slower; set it to unlimited",
                    iso_size_format(iso_host_pin_limit()).chars);
        link->memory.has_warned = true;
        return NULL;
    }
    if (link->context.pins_memory)
        link->config.note_pinned(start, bytes);
    ucp_mem_h handle;
    ucs_status_t status = map(link, start, bytes, 0, &handle);
    if (status == UCS_OK)
        return handle;
    char cause[sizeof link->log.first + 100];
    iso_ucx_log_explain(&link->log, status, cause, sizeof cause);
    iso_debug("copying %zu bytes at %p, which cannot be registered: %s", bytes, start, cause);
    return NULL;
}

void iso_ucx_unregister(struct iso_ucx_link *link, ucp_mem_h handle)
{
    ucs_status_t status = iso_ucx.ucp_mem_unmap(link->context.handle, handle);
    if (status != UCS_OK)
        iso_say("warning: UCX cannot release memory: %s", iso_ucx.ucs_status_string(status));
}

iso_status iso_ucx_allocate(struct iso_link *base, void *start, size_t bytes)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    struct iso_ucx_registration *made = calloc(1, sizeof *made);
    ucs_status_t status =
        made ? map(link, start, bytes,
                   UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED | UCP_MEM_MAP_NONBLOCK, &made->handle)
             : UCS_ERR_NO_MEMORY;
    if (status != UCS_OK) {
        free(made);
        return iso_fail("UCX cannot allocate %s: %s", iso_size_format(bytes).chars,
                        iso_ucx.ucs_status_string(status));
    }
    if (link->context.pins_memory && link->config.note_pinned)
        link->config.note_pinned(start, bytes);
    made->next = link->memory.allocations;
    link->memory.allocations = made;
    return ISO_OK;
}

static int compare_windows(const void *left, const void *right)
{
    const struct iso_ucx_registration *a = left;
    const struct iso_ucx_registration *b = right;
    return a->start != b->start ? compare_addresses(a->start, b->start)
                                : (a->bytes > b->bytes) - (a->bytes < b->bytes);
}

static ucp_mem_h register_window(struct iso_ucx_link *link, void *start, size_t bytes)
{
    struct iso_ucx_registration window = {NULL, start, bytes, NULL};
    struct iso_ucx_registration **node = tfind(&window, &link->memory.windows, compare_windows);
    if (node)
        return (*node)->handle;
    window.handle = iso_ucx_register(link, start, bytes);
    if (window.handle) {
        struct iso_ucx_registration *kept = iso_net_reallocate(NULL, sizeof *kept);
        *kept = window;
        iso_net_need(tsearch(kept, &link->memory.windows, compare_windows), sizeof *kept);
    }
    return window.handle;
}

void iso_ucx_pack_key(struct iso_link *base, void *start, size_t bytes,
                      struct iso_link_packed_key *key)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    ucp_mem_h handle = register_window(link, start, bytes);
    void *packed;
    size_t packed_size;
    if (!handle ||
        iso_ucx.ucp_rkey_pack(link->context.handle, handle, &packed, &packed_size) != UCS_OK)
        return;
    if (packed_size <= sizeof key->bytes) {
        key->address = (uintptr_t)start;
        memcpy(key->bytes, packed, packed_size);
    }
    iso_ucx.ucp_rkey_buffer_release(packed);
}

struct iso_ucx_bounce *iso_ucx_take_bounce(struct iso_ucx_link *link)
{
    struct iso_ucx_bounce *bounce = link->memory.spare_bounces;
    if (bounce) {
        link->memory.spare_bounces = bounce->next;
        return bounce;
    }
    bounce = iso_net_zeroed(sizeof *bounce);
    bounce->handle = iso_ucx_register(link, bounce->bytes, sizeof bounce->bytes);
    if (bounce->handle)
        return bounce;
    free(bounce);
    return NULL;
}

void iso_ucx_give_back_bounce(struct iso_ucx_link *link, struct iso_ucx_bounce *bounce)
{
    bounce->next = link->memory.spare_bounces;
    link->memory.spare_bounces = bounce;
}

static void keep(void *frame)
{
    (void)frame;
}

void iso_ucx_memory_close(struct iso_ucx_link *link)
{
    struct iso_ucx_memory *memory = &link->memory;
    for (struct iso_ucx_bounce *next; memory->spare_bounces; memory->spare_bounces = next) {
        next = memory->spare_bounces->next;
        iso_ucx_unregister(link, memory->spare_bounces->handle);
        free(memory->spare_bounces);
    }
    while (memory->windows) {
        struct iso_ucx_registration *window = *(struct iso_ucx_registration **)memory->windows;
        tdelete(window, &memory->windows, compare_windows);
        iso_ucx_unregister(link, window->handle);
        free(window);
    }
    for (struct iso_ucx_registration *next; memory->allocations; memory->allocations = next) {
        next = memory->allocations->next;
        iso_ucx_unregister(link, memory->allocations->handle);
        free(memory->allocations);
    }
    tdestroy(memory->charged_frames, keep);
}
