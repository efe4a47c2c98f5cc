/* Registration and remote keys. An extent is registered when a peer first asks for its key, so
 * memory that no large transfer reaches is never pinned, and growing the heap exchanges nothing. */
#include <stdlib.h>

#include "base/log.h"
#include "base/size.h"
#include "transport/state.h"

struct registration {
    struct registration *next;
    ucp_mem_h handle;
    char *start; /* NULL for memory that UCX only allocated */
};

struct iso_remote_key {
    struct iso_remote_key *next;
    struct iso_place start;
    uint64_t address;
    ucp_rkey_h key; /* NULL if the peer could not register the extent */
};

static struct registration *registrations;

static size_t extent_start(size_t offset)
{
    return offset < ISO_FIRST_EXTENT ? 0 : (size_t)1 << iso_log2(offset);
}

size_t iso_net_extent_end(struct iso_place place)
{
    return iso_max(2 * extent_start(place.offset), ISO_FIRST_EXTENT);
}

static ucs_status_t map(void *start, size_t bytes, unsigned flags, struct registration **made)
{
    ucp_mem_map_params_t params = {
        .field_mask = UCP_MEM_MAP_PARAM_FIELD_ADDRESS | UCP_MEM_MAP_PARAM_FIELD_LENGTH |
                      UCP_MEM_MAP_PARAM_FIELD_FLAGS,
        .address = start,
        .length = bytes,
        .flags = flags,
    };
    ucp_mem_h handle;
    ucs_status_t status = iso_ucx.ucp_mem_map(iso_net.context, &params, &handle);
    if (status != UCS_OK)
        return status;
    *made = iso_net_calloc(sizeof **made);
    **made = (struct registration){registrations, handle, flags ? NULL : start};
    registrations = *made;
    return UCS_OK;
}

iso_status iso_net_allocate(void *start, size_t bytes)
{
    struct registration *made;
    iso_net_lock();
    ucs_status_t status =
        map(start, bytes, UCP_MEM_MAP_ALLOCATE | UCP_MEM_MAP_FIXED | UCP_MEM_MAP_NONBLOCK, &made);
    iso_net_unlock();
    if (status != UCS_OK)
        return iso_fail("UCX cannot allocate %s: %s", iso_size_format(bytes).chars,
                        iso_ucx.ucs_status_string(status));
    return ISO_OK;
}

/* Without a key the peer falls back on batches, which are slower but need no registration. */
void iso_net_make_key(struct iso_place place, struct iso_wire_key *key)
{
    const struct iso_region *region = &iso_net.regions[place.region];
    char *start = region->base + extent_start(place.offset);
    size_t bytes = iso_min(iso_net_extent_end(place), region->size) - extent_start(place.offset);
    memset(key, 0, sizeof *key);

    struct registration *found = registrations;
    while (found && found->start != start)
        found = found->next;
    void *packed;
    size_t packed_size;
    ucs_status_t status = found ? UCS_OK : map(start, bytes, 0, &found);
    if (status == UCS_OK)
        status = iso_ucx.ucp_rkey_pack(iso_net.context, found->handle, &packed, &packed_size);
    if (status != UCS_OK) {
        iso_say("warning: UCX cannot register %s (%s), so large transfers will be slower; check "
                "ulimit -l",
                iso_size_format(bytes).chars, iso_ucx.ucs_status_string(status));
        return;
    }
    if (packed_size <= sizeof key->packed) {
        key->address = (uintptr_t)start;
        memcpy(key->packed, packed, packed_size);
    }
    iso_ucx.ucp_rkey_buffer_release(packed);
}

ucp_rkey_h iso_net_remote_key(struct iso_net_peer *peer, struct iso_place place, uint64_t *address)
{
    struct iso_place start = {extent_start(place.offset), place.region};
    if (place.region == ISO_REGION_RELOCATED) /* read-only, so it cannot be registered */
        return NULL;
    struct iso_remote_key *found = peer->keys;
    while (found && (found->start.region != start.region || found->start.offset != start.offset))
        found = found->next;
    if (!found) {
        /* Another thread may fetch the same key meanwhile, which does no harm. */
        struct iso_wire_key answer;
        iso_net_fetch_key(peer, start, &answer);
        found = iso_net_calloc(sizeof *found);
        *found = (struct iso_remote_key){peer->keys, start, answer.address, NULL};
        if (answer.address)
            iso_net_check(peer, iso_ucx.ucp_ep_rkey_unpack(iso_net_endpoint(peer), answer.packed,
                                                           &found->key));
        peer->keys = found;
    }
    *address = found->address + (place.offset - start.offset);
    return found->key;
}

void iso_net_drop_remote_keys(struct iso_net_peer *peer)
{
    for (struct iso_remote_key *next; peer->keys; peer->keys = next) {
        next = peer->keys->next;
        if (peer->keys->key)
            iso_ucx.ucp_rkey_destroy(peer->keys->key);
        free(peer->keys);
    }
}

void iso_net_unregister_all(void)
{
    for (struct registration *next; registrations; registrations = next) {
        next = registrations->next;
        ucs_status_t status = iso_ucx.ucp_mem_unmap(iso_net.context, registrations->handle);
        if (status != UCS_OK)
            iso_say("warning: UCX cannot release memory: %s", iso_ucx.ucs_status_string(status));
        free(registrations);
    }
}
