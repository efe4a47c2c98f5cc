/* Memory that UCX has registered, or allocated. */
#include <string.h>

#include "base/size.h"
#include "transport/allocate.h"
#include "transport/ucx/state.h"

struct iso_ucx_allocation {
    struct iso_ucx_allocation *next;
    ucp_mem_h handle;
};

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

struct iso_link_memory *iso_ucx_register(struct iso_link *base, void *start, size_t bytes,
                                         bool for_peers)
{
    (void)for_peers;
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    struct iso_ucx_call call;
    ucp_mem_h handle;
    iso_ucx_enter(&link->log, &call);
    ucs_status_t status = map(link, start, bytes, 0, &handle);
    iso_ucx_leave(&call);
    if (status == UCS_OK)
        return (struct iso_link_memory *)handle;
    char cause[sizeof link->log.first + 100];
    iso_ucx_log_explain(&link->log, status, cause, sizeof cause);
    iso_debug("copying %zu bytes at %p, which cannot be registered: %s", bytes, start, cause);
    return NULL;
}

void iso_ucx_deregister(struct iso_link *base, struct iso_link_memory *memory)
{
    ucs_status_t status =
        iso_ucx.ucp_mem_unmap(iso_ucx_link_of(base)->context.handle, (ucp_mem_h)memory);
    if (status != UCS_OK)
        iso_say("warning: UCX cannot release memory: %s", iso_ucx.ucs_status_string(status));
}

bool iso_ucx_pack_key(struct iso_link *base, struct iso_link_memory *memory, char *packed)
{
    void *key;
    size_t size;
    if (iso_ucx.ucp_rkey_pack(iso_ucx_link_of(base)->context.handle, (ucp_mem_h)memory, &key,
                              &size) != UCS_OK)
        return false;
    if (size <= ISO_LINK_KEY_SIZE)
        memcpy(packed, key, size);
    iso_ucx.ucp_rkey_buffer_release(key);
    return size <= ISO_LINK_KEY_SIZE;
}

iso_status iso_ucx_allocate(struct iso_link *base, void *start, size_t bytes)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    struct iso_ucx_allocation *made = calloc(1, sizeof *made);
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
    made->next = link->allocations;
    link->allocations = made;
    return ISO_OK;
}

void iso_ucx_free_allocations(struct iso_ucx_link *link)
{
    for (struct iso_ucx_allocation *next; link->allocations; link->allocations = next) {
        next = link->allocations->next;
        iso_ucx_deregister(&link->link, (struct iso_link_memory *)link->allocations->handle);
        free(link->allocations);
    }
}
