/* The link's life cycle, its peers, and its completions. */
#include <inttypes.h>
#include <rdma/fi_cm.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/os.h"
#include "transport/host.h"
#include "transport/ofi/state.h"
#include "transport/site.h"

/* Beside those of connections, of which two PEs may make one each. */
#define SPARE_DESCRIPTORS 128

/* Room for the link's buffers and the provider's. */
#define OWN_PINNING (128 * ISO_MIB)

/* Sends, receives, and the most pieces that the transport has under way by RMA. */
#define COMPLETIONS 2048

static const char *version(void)
{
    static char text[16];
    if (iso_ofi_load() != ISO_OK)
        return "missing";
    snprintf(text, sizeof text, "%u.%u", FI_MAJOR(iso_ofi.version()), FI_MINOR(iso_ofi.version()));
    return text;
}

void iso_ofi_close(struct fid *object)
{
    int result = object ? fi_close(object) : 0;
    if (result == -FI_EBUSY) /* rxm keeps a connection that has been reset */
        iso_debug("libfabric has not let go of all its objects");
    else if (result < 0)
        iso_say("warning: libfabric's fi_close failed: %s", iso_ofi.strerror(-result));
}

void iso_ofi_fail(struct iso_ofi_link *link, int pe, int error)
{
    if (link->peers[pe].has_failed)
        return;
    link->peers[pe].has_failed = true;
    link->link.listener.failed(link->link.listener.owner, pe, iso_ofi.strerror(error));
}

struct iso_ofi_peer *iso_ofi_reach(struct iso_ofi_link *link, int pe)
{
    struct iso_ofi_peer *peer = &link->peers[pe];
    if (ISO_UNLIKELY(!peer->is_known && !peer->has_failed)) {
        size_t bytes;
        void *address = link->config.address_of(pe, &bytes);
        bool is_alike = bytes == link->link.address_size || link->info->addr_format == FI_ADDR_STR;
        int result =
            is_alike ? fi_av_insert(link->addresses, address, 1, &peer->address, 0, NULL) : 0;
        free(address);
        peer->is_known = result == 1;
        if (peer->is_known)
            iso_debug("traffic to PE %d goes over %s/%s", pe, link->link.provider,
                      link->info->domain_attr->name);
        else
            iso_ofi_fail(link, pe, result < 0 ? -result : FI_EADDRNOTAVAIL);
    }
    return peer->has_failed ? NULL : peer;
}

/* The provider makes its own connections, and a new one when it has lost the last. */
static void reconnect(struct iso_link *base, int pe, unsigned generation, bool has_worked)
{
    (void)generation, (void)has_worked;
    iso_ofi_link_of(base)->peers[pe].has_failed = false;
}

static void locate(struct iso_link *base, int pe, struct iso_text *text)
{
    (void)pe;
    iso_text_add(text, "%s on %s", base->provider, iso_ofi_link_of(base)->info->domain_attr->name);
    if (base->admits_strangers)
        iso_text_add(text, " (FI_TCP_IFACE or FI_UDP_IFACE chooses another)");
}

static void take_error(struct iso_ofi_link *link)
{
    struct fi_cq_err_entry entry = {0};
    ssize_t result = fi_cq_readerr(link->completions, &entry, 0);
    if (result < 0 && result != -FI_EAGAIN)
        iso_fatal_network("libfabric's fi_cq_readerr failed: %s", iso_ofi.strerror((int)-result));
    struct iso_ofi_operation *operation = entry.op_context;
    if (!operation) /* as for an injected message, which will be missed and sent again */
        return;
    int error = entry.err ? abs(entry.err) : FI_EOTHER;
    if (operation->pe >= 0)
        iso_ofi_fail(link, operation->pe, error);
    operation->end(link, operation, 0, error);
}

static bool poll_completions(struct iso_link *base)
{
    struct iso_ofi_link *link = iso_ofi_link_of(base);
    struct fi_cq_msg_entry entries[16];
    iso_ofi_post_receives(link); /* only now, so that an answer did not wait for it */
    ssize_t count = fi_cq_read(link->completions, entries, ISO_COUNT(entries));
    if (count == -FI_EAVAIL)
        take_error(link);
    else if (count < 0 && count != -FI_EAGAIN)
        iso_fatal_network("libfabric's fi_cq_read failed: %s", iso_ofi.strerror((int)-count));
    for (ssize_t i = 0; i < count; i++) {
        struct iso_ofi_operation *operation = entries[i].op_context;
        operation->end(link, operation, entries[i].len, 0);
    }
    bool happened = count > 0 || count == -FI_EAVAIL || link->has_refused_transfer;
    link->has_refused_transfer = false;
    return happened;
}

static bool arm(struct iso_link *base)
{
    struct iso_ofi_link *link = iso_ofi_link_of(base);
    if (!LIST_EMPTY(&link->unposted_receives) || link->has_refused_transfer)
        return false;
    int result = fi_trywait(link->fabric, &(struct fid *){&link->completions->fid}, 1);
    /* The tcp provider passes on what epoll says of a socket that has just been reset. */
    if (result < 0 && result != -FI_EAGAIN && result != -FI_ENOENT)
        iso_fatal_network("libfabric's fi_trywait failed: %s", iso_ofi.strerror(-result));
    return result == 0;
}

static void disconnect(struct iso_link *base)
{
    struct iso_ofi_link *link = iso_ofi_link_of(base);
    if (!link->endpoint)
        return;
    if (link->info->domain_attr->mr_mode & FI_MR_ENDPOINT) /* it does not close before them */
        iso_ofi_close_regions(link);
    iso_ofi_close(&link->endpoint->fid);
    link->endpoint = NULL;
    for (struct iso_ofi_operation *each; (each = LIST_FIRST(&link->under_way));)
        each->end(link, each, 0, FI_ECANCELED);
    iso_ofi_close_regions(link);
}

static void close_link(struct iso_link *base)
{
    struct iso_ofi_link *link = iso_ofi_link_of(base);
    disconnect(base);
    iso_ofi_free_buffers(link);
    iso_ofi_close((struct fid *)link->completions);
    iso_ofi_close((struct fid *)link->addresses);
    iso_ofi_close((struct fid *)link->domain);
    iso_ofi_close((struct fid *)link->fabric);
    if (link->info)
        iso_ofi.freeinfo(link->info);
    free(link->peers);
    free(link);
}

static const struct iso_link_ops ops = {
    .send = iso_ofi_send,
    .reconnect = reconnect,
    .poll = poll_completions,
    .arm = arm,
    .locate = locate,
    .disconnect = disconnect,
    .close = close_link,
};

/* Not every provider can wake a thread. */
static iso_status open_completions(struct iso_ofi_link *link)
{
    struct fi_cq_attr queue = {COMPLETIONS, .format = FI_CQ_FORMAT_MSG, .wait_obj = FI_WAIT_FD};
    struct fid_cq *made;
    if (!link->config.must_poll && fi_cq_open(link->domain, &queue, &made, NULL) == 0) {
        if (fi_control(&made->fid, FI_GETWAIT, &link->link.descriptor) == 0) {
            link->completions = made;
            return ISO_OK;
        }
        iso_ofi_close(&made->fid);
    }
    link->link.descriptor = -1;
    queue.wait_obj = FI_WAIT_NONE;
    int result = fi_cq_open(link->domain, &queue, &made, NULL);
    link->completions = result == 0 ? made : NULL;
    return iso_ofi_check("fi_cq_open", result);
}

#define TRY(call, ...) (iso_ofi_check(#call, call(__VA_ARGS__)) == ISO_OK)

static bool open_endpoint(struct iso_ofi_link *link)
{
    struct fi_info *info = link->info;
    struct fi_av_attr table = {info->domain_attr->av_type, .count = (size_t)link->config.nodes};
    link->link.address_size = sizeof link->address;
    info->tx_attr->op_flags = 0; /* a message is acknowledged by the transport */
    return iso_ofi_check("fi_fabric", iso_ofi.fabric(info->fabric_attr, &link->fabric, NULL)) ==
               ISO_OK &&
           TRY(fi_domain, link->fabric, info, &link->domain, NULL) &&
           TRY(fi_av_open, link->domain, &table, &link->addresses, NULL) &&
           open_completions(link) == ISO_OK &&
           TRY(fi_endpoint, link->domain, info, &link->endpoint, NULL) &&
           TRY(fi_ep_bind, link->endpoint, &link->addresses->fid, 0) &&
           TRY(fi_ep_bind, link->endpoint, &link->completions->fid, FI_TRANSMIT | FI_RECV) &&
           TRY(fi_enable, link->endpoint) &&
           TRY(fi_getname, &link->endpoint->fid, link->address, &link->link.address_size) &&
           iso_ofi_make_receives(link) == ISO_OK;
}

static void add_resource(struct iso_ofi_link *link, const struct fi_info *info)
{
    char resource[200];
    snprintf(resource, sizeof resource, " %s/%s ", info->fabric_attr->prov_name,
             info->domain_attr->name);
    if (!strstr(link->resources.chars, resource))
        iso_text_add(&link->resources, "%s", resource + 1);
}

/* For a link that will carry nothing, and so opens no port. */
static iso_status only_list(struct iso_ofi_link *link)
{
    if (iso_ofi_list(&link->config, &link->info) != ISO_OK)
        return ISO_FAILED;
    for (const struct fi_info *info = link->info; info; info = info->next)
        add_resource(link, info);
    return ISO_OK;
}

static iso_status start(struct iso_ofi_link *link)
{
    const struct iso_link_config *config = &link->config;
    iso_text_add(&link->resources, " ");
    if (iso_ofi_load() != ISO_OK)
        return ISO_FAILED;
    if (!config->address_of)
        return only_list(link);
    link->peers = calloc((size_t)config->n_pes, sizeof *link->peers);
    if (!link->peers)
        return iso_fail("malloc has no memory for a table of %d PEs", config->n_pes);
    iso_host_allow_descriptors(SPARE_DESCRIPTORS + 2 * (size_t)config->n_pes);
    if (iso_ofi_choose(config, &link->info) != ISO_OK)
        return ISO_FAILED;
    const struct iso_ofi_provider *provider = iso_ofi_provider_of(link->info);
    size_t limit = provider->has_own_network ? iso_host_pin_limit() : SIZE_MAX;
    link->link.provider = link->info->fabric_attr->prov_name;
    if (!open_endpoint(link))
        return iso_fail("%s on %s: %s%s", link->link.provider, link->info->domain_attr->name,
                        iso_failure(),
                        limit < OWN_PINNING  ? "; ulimit -l may be too low"
                        : config->first_port ? "; ISOHEAP_TCP_PORTS may have too few"
                                             : "");
    add_resource(link, link->info);
    link->link.rma = iso_ofi_has_own_rma(link) ? &iso_ofi_rma : NULL;
    link->link.limits = (struct iso_link_limits){
        .pinnable = limit == SIZE_MAX ? limit : limit - iso_min(limit, OWN_PINNING),
        .unpins_at_once = true,
        .misses_events = provider->misses_events,
        .misses_losses = true};
    link->link.admits_strangers = !provider->has_own_network;
    return ISO_OK;
}

/* Providers read these at any time until the endpoint is open. */
static iso_status start_with_defaults(struct iso_ofi_link *link)
{
    const struct iso_link_config *config = &link->config;
    char size[24];
    char uuid[40];
    char ports[2][8];
    snprintf(size, sizeof size, "%zu", iso_max((size_t)config->n_pes, 16));
    snprintf(uuid, sizeof uuid, "%08" PRIx64 "-0000-4000-8000-%012" PRIx64, config->job >> 32,
             config->job & UINT32_MAX);
    snprintf(ports[0], sizeof ports[0], "%u", config->first_port);
    snprintf(ports[1], sizeof ports[1], "%u", config->last_port);
    bool fork_takes_pages = !iso_host_copies_pinned_pages();
    struct iso_site_default defaults[] = {
        /* The cache of registrations would hook the program's mmap and free. */
        {"FI_MR_CACHE_MONITOR", "disabled", true},
        {"FI_MR_CACHE_MAX_COUNT", "0", true},
        {"FI_UNIVERSE_SIZE", size, true},
        /* Otherwise all jobs have the same. */
        {"FI_OPX_UUID", uuid, true},
        {"FI_PSM3_UUID", uuid, true},
        /* That provider takes signals, and keeps efa from waking a thread. */
        {"FI_EFA_ENABLE_SHM_TRANSFER", "0", true},
        {"CXI_FORK_SAFE", "1", fork_takes_pages},
        {"FI_EFA_FORK_SAFE", "1", fork_takes_pages},
        {"RDMAV_FORK_SAFE", "1", fork_takes_pages},
        {"FI_TCP_PORT_LOW_RANGE", ports[0], config->first_port != 0},
        {"FI_TCP_PORT_HIGH_RANGE", ports[1], config->first_port != 0},
    };
    iso_status status = iso_site_set_defaults(defaults, ISO_COUNT(defaults));
    if (status == ISO_OK)
        status = start(link);
    iso_site_withdraw_defaults(defaults, ISO_COUNT(defaults));
    return status;
}

static iso_status open_link(const struct iso_link_config *config, struct iso_link **made)
{
    struct iso_ofi_link *link = calloc(1, sizeof *link);
    if (!link)
        return iso_fail("malloc has no memory for the network");
    link->link = (struct iso_link){&ops, .descriptor = -1, .address = link->address,
                                   .resources = link->resources.chars + 1};
    link->config = *config;
    sigset_t signals = iso_signals_block(); /* a provider may start threads */
    iso_status status = start_with_defaults(link);
    iso_signals_restore(&signals);
    if (status == ISO_OK)
        *made = &link->link;
    else
        close_link(&link->link);
    return status;
}

const struct iso_link_driver iso_ofi_driver = {"ofi",   "libfabric", iso_ofi_probe,
                                               version, open_link,   .needs_network = true};
