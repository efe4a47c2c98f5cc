/* Registered memory, and the provider's own puts and gets. No order is assumed among them: a put
 * asks to complete only when its data can be seen. */
#include <rdma/fi_rma.h>
#include <string.h>

#include "base/arith.h"
#include "transport/allocate.h"
#include "transport/ofi/state.h"

#define LONGEST_TRANSFER (2 * ISO_MIB) /* that the transport makes, which is a window */

/* FI_OPT_EFA_EMULATED_READ and _WRITE, which libfabric's headers have from 1.18. */
#define EFA_EMULATES_READ (1 - (0xefa << 16))
#define EFA_EMULATES_WRITE (2 - (0xefa << 16))

/* cxi has few keys below this, and keeps them for regions that it makes faster. */
#define FIRST_KEY 100

struct iso_link_key {
    uint64_t key;
    uint64_t origin; /* the address in the peer that the provider calls 0 */
    int pe;
};

struct transfer {
    struct iso_ofi_operation operation; /* first */
    struct iso_link_request *released;
    struct iso_link_request *completed;
};

static bool efa_emulates(struct fid_ep *endpoint, int option)
{
    bool does = true;
    size_t size = sizeof does;
    return fi_getopt(&endpoint->fid, FI_OPT_ENDPOINT, option, &does, &size) != 0 || does;
}

bool iso_ofi_has_own_rma(const struct iso_ofi_link *link)
{
    const struct fi_info *info = link->info;
    const struct iso_ofi_provider *provider = iso_ofi_provider_of(info);
    if (strcmp(provider->name, "efa") == 0 && (efa_emulates(link->endpoint, EFA_EMULATES_READ) ||
                                               efa_emulates(link->endpoint, EFA_EMULATES_WRITE)))
        return false;
    return provider->has_rma && (info->caps & FI_RMA) &&
           info->ep_attr->max_msg_size >= LONGEST_TRANSFER &&
           info->domain_attr->mr_key_size <= sizeof(uint64_t);
}

/* For any thread that has the link, so it does not word the failure. */
static int make_region(struct iso_ofi_link *link, void *start, size_t bytes, uint64_t access,
                       struct iso_link_memory **made)
{
    struct fid_mr *region;
    link->last_key = (uint32_t)iso_max((uint32_t)(link->last_key + 1), FIRST_KEY);
    int result = fi_mr_reg(link->domain, start, bytes, access, 0, link->last_key, 0, &region, NULL);
    if (result < 0)
        return result;
    if (link->info->domain_attr->mr_mode & FI_MR_ENDPOINT &&
        ((result = fi_mr_bind(region, &link->endpoint->fid, 0)) < 0 ||
         (result = fi_mr_enable(region)) < 0)) {
        iso_ofi_close(&region->fid);
        return result;
    }
    *made = iso_net_zeroed(sizeof **made);
    **made = (struct iso_link_memory){.region = region, .start = start};
    LIST_INSERT_HEAD(&link->memories, *made, entry);
    return 0;
}

iso_status iso_ofi_register(struct iso_ofi_link *link, void *start, size_t bytes, uint64_t access,
                            struct iso_link_memory **made)
{
    return iso_ofi_check("fi_mr_reg", make_region(link, start, bytes, access, made));
}

static struct iso_link_memory *register_memory(struct iso_link *base, void *start, size_t bytes,
                                               bool for_peers)
{
    struct iso_link_memory *memory = NULL;
    uint64_t access = FI_READ | FI_WRITE | (for_peers ? FI_REMOTE_READ | FI_REMOTE_WRITE : 0);
    int result = make_region(iso_ofi_link_of(base), start, bytes, access, &memory);
    if (result < 0)
        iso_debug("copying %zu bytes at %p, which cannot be registered: %s", bytes, start,
                  iso_ofi.strerror(-result));
    return memory;
}

static void close_region(struct iso_link_memory *memory)
{
    if (!memory->region)
        return;
    iso_ofi_close(&memory->region->fid);
    memory->region = NULL;
    LIST_REMOVE(memory, entry);
}

void iso_ofi_close_regions(struct iso_ofi_link *link)
{
    while (!LIST_EMPTY(&link->memories))
        close_region(LIST_FIRST(&link->memories));
}

static void deregister(struct iso_link *base, struct iso_link_memory *memory)
{
    (void)base;
    close_region(memory);
    free(memory);
}

static bool pack_key(struct iso_link *base, struct iso_link_memory *memory, char *packed)
{
    bool takes_addresses = iso_ofi_link_of(base)->info->domain_attr->mr_mode & FI_MR_VIRT_ADDR;
    uint64_t words[] = {fi_mr_key(memory->region), takes_addresses ? 0 : (uintptr_t)memory->start};
    memcpy(packed, words, sizeof words);
    return words[0] != FI_KEY_NOTAVAIL;
}

static struct iso_link_key *open_key(struct iso_link *base, int pe, const char *packed)
{
    (void)base;
    struct iso_link_key *key = iso_net_zeroed(sizeof *key);
    memcpy(key, packed, offsetof(struct iso_link_key, pe));
    key->pe = pe;
    return key;
}

static void close_key(struct iso_link *base, struct iso_link_key *key)
{
    (void)base;
    free(key);
}

static void end_transfer(struct iso_ofi_link *link, struct iso_ofi_operation *operation,
                         size_t bytes, int error)
{
    (void)link, (void)bytes;
    struct transfer *transfer = (struct transfer *)operation;
    LIST_REMOVE(operation, entry);
    transfer->released->done(transfer->released, !error);
    transfer->completed->done(transfer->completed, !error);
    free(transfer);
}

static enum iso_link_outcome start(struct iso_link *base, const struct iso_link_transfer *what,
                                   struct iso_link_request *released,
                                   struct iso_link_request *completed)
{
    struct iso_ofi_link *link = iso_ofi_link_of(base);
    const struct iso_link_key *key = what->key;
    const struct iso_ofi_peer *peer = iso_ofi_reach(link, key->pe);
    if (!peer)
        return ISO_LINK_STALE_KEY;
    struct transfer *transfer = iso_net_reallocate(NULL, sizeof *transfer);
    *transfer = (struct transfer){{.pe = key->pe, .end = end_transfer}, released, completed};
    void *descriptor = fi_mr_desc(what->memory->region);
    struct fi_msg_rma message = {
        .msg_iov = &(struct iovec){what->local, what->bytes},
        .desc = &descriptor,
        .iov_count = 1,
        .addr = peer->address,
        .rma_iov = &(struct fi_rma_iov){what->address - key->origin, what->bytes, key->key},
        .rma_iov_count = 1,
        .context = transfer,
    };
    ssize_t result =
        what->is_put ? fi_writemsg(link->endpoint, &message, FI_COMPLETION | FI_DELIVERY_COMPLETE)
                     : fi_readmsg(link->endpoint, &message, FI_COMPLETION);
    if (result == 0) {
        LIST_INSERT_HEAD(&link->under_way, &transfer->operation, entry);
        return ISO_LINK_STARTED;
    }
    free(transfer);
    if (result == -FI_EAGAIN) {
        link->has_refused_transfer = true;
        return ISO_LINK_NO_ROOM;
    }
    iso_ofi_fail(link, key->pe, (int)-result);
    return ISO_LINK_STALE_KEY;
}

const struct iso_link_rma iso_ofi_rma = {register_memory, deregister, pack_key,
                                         open_key,        close_key,  start};
