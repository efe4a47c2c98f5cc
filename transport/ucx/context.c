/* UCX's context: Isoheap's defaults, and the transports and devices to use. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"
#include "transport/host.h"
#include "transport/site.h"
#include "transport/ucx/resources.h"
#include "transport/ucx/state.h"

struct choices {
    bool has_tcp;
    bool has_rdma;
    bool has_events;
    const char *transports;
    char *devices; /* NULL for all */
    char ports[sizeof "65535-65535"];
    bool overrides_devices; /* of the site */
};

struct preference {
    const char *prefix;
    const char *name;
    const char *value;
    bool applies;
};

static bool is_set(const char *prefix, const char *name)
{
    char variable[64];
    char inherited[64];
    snprintf(variable, sizeof variable, "UCX_%s%s", prefix, name);
    snprintf(inherited, sizeof inherited, "UCX_%s", name);
    return iso_site_value(variable) || (prefix[0] && iso_site_value(inherited));
}

static ucs_status_t prefer(ucp_config_t *config, const struct preference *preference)
{
    if (!preference->applies || is_set(preference->prefix, preference->name))
        return UCS_OK;
    char key[64]; /* UCX wants a transport's prefix here from 1.17 on, and none before */
    snprintf(key, sizeof key, "%s%s", iso_ucx_version_number() >= 1017 ? preference->prefix : "",
             preference->name);
    return iso_ucx.ucp_config_modify(config, key, preference->value);
}

static ucs_status_t apply_defaults(ucp_config_t *config, const struct choices *choices)
{
    bool sizes_segments =
        choices->has_tcp && !is_set("TCP_", "TX_SEG_SIZE") && !is_set("TCP_", "RX_SEG_SIZE");
    const struct preference preferences[] = {
        /* With the default of 8 KiB, a large transfer takes five times as long. */
        {"TCP_", "TX_SEG_SIZE", "256K", sizes_segments},
        {"TCP_", "RX_SEG_SIZE", "256K", sizes_segments},
        /* Connecting to a dead host would hold the lock for minutes. */
        {"TCP_", "CONN_NB", "y", choices->has_tcp},
        /* It only breaks ties, and reads /proc/net, which goes when the main thread ends. */
        {"TCP_", "PREFER_DEFAULT", "n", choices->has_tcp},
        /* These would end a connection in an outage that the job is to survive. */
        {"TCP_", "KEEPIDLE", "inf", choices->has_tcp},
        {"", "KEEPALIVE_INTERVAL", "inf", true},
        {"TCP_", "PORT_RANGE", choices->ports, choices->has_tcp && choices->ports[0]},
        /* The others put the ucx kind of heap in /dev/shm, and write every page of it. */
        {"", "ALLOC_PRIO", "mmap,heap", true},
        /* RMA to one peer must stay on one card; see resources.h. */
        {"", "MAX_RNDV_RAILS", "1", choices->has_rdma},
        {"", "TLS", choices->transports, true},
        {"", "NET_DEVICES", choices->devices, choices->devices != NULL},
    };
    ucs_status_t status = UCS_OK;
    for (size_t i = 0; i < ISO_COUNT(preferences) && status == UCS_OK; i++)
        status = prefer(config, &preferences[i]);
    if (status == UCS_OK && choices->overrides_devices)
        status = iso_ucx.ucp_config_modify(config, "NET_DEVICES", choices->devices);
    return status;
}

static ucs_status_t start(const struct iso_link_config *job, const struct choices *choices,
                          ucp_context_h *context)
{
    ucp_config_t *config;
    ucs_status_t status = iso_ucx.ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    /* From these UCX picks transports that scale. RMA goes to each PE, and batches to each node. */
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES | UCP_PARAM_FIELD_ESTIMATED_NUM_EPS |
                      UCP_PARAM_FIELD_ESTIMATED_NUM_PPN,
        .features =
            UCP_FEATURE_AM | UCP_FEATURE_RMA | (choices->has_events ? UCP_FEATURE_WAKEUP : 0),
        .estimated_num_eps = (size_t)(choices->has_rdma ? job->n_pes : job->nodes),
        .estimated_num_ppn = (size_t)job->local_pes,
    };
    status = apply_defaults(config, choices);
    if (status == UCS_OK)
        status = iso_ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config, context);
    iso_ucx.ucp_config_release(config);
    return status;
}

/* The memory domains read these before UCX applies any that were given to it. */
static iso_status start_with_domain_defaults(const struct iso_link_config *job,
                                             const struct choices *choices, ucp_context_h *context)
{
    bool has_rdma = choices->has_rdma;
    struct iso_site_default defaults[] = {
        /* Left on, it takes registered pages away from a forked child. */
        {"UCX_IB_FORK_INIT", "n",
         has_rdma && iso_host_copies_pinned_pages() && !is_set("IB_", "FORK_INIT")},
        /* Nothing then promises that a read stays behind a write, which transfer.c relies on. */
        {"UCX_IB_PCI_RELAXED_ORDERING", "0", has_rdma && !is_set("IB_", "PCI_RELAXED_ORDERING")},
        {"UCX_RCACHE_MAX_REGIONS", "4096", has_rdma},
    };
    iso_status status = iso_site_set_defaults(defaults, ISO_COUNT(defaults));
    ucs_status_t started = status == ISO_OK ? start(job, choices, context) : UCS_OK;
    iso_site_withdraw_defaults(defaults, ISO_COUNT(defaults));
    if (started == UCS_OK)
        return status;
    *context = NULL;
    return iso_fail("UCX cannot start: %s; check the UCX_* variables, and ucx_info -d",
                    iso_ucx.ucs_status_string(started));
}

static iso_status start_and_list(const struct iso_link_config *job, const struct choices *choices,
                                 struct iso_ucx_context *context)
{
    if (start_with_domain_defaults(job, choices, &context->handle) != ISO_OK)
        return ISO_FAILED;
    context->resources = iso_ucx_list_resources(context->handle);
    return context->resources ? ISO_OK : iso_fail("malloc has no memory for UCX's description");
}

/* The network devices less those that other hosts cannot reach, or NULL if that is all or none. If
 * TCP is not allowed, the list has the cards alone, however few. */
static char *reachable_devices(const struct iso_link_config *job, const char *resources)
{
    char *list = calloc(strlen(resources) + 1, 1);
    char *end = list;
    bool drops_some = false;
    bool keeps_some = false;
    for (const char *at = resources; list && (at = strchr(at, '/'));) {
        char device[64];
        at++;
        snprintf(device, sizeof device, "%.*s", (int)strcspn(at, " "), at);
        bool is_tcp = strncmp(at - strlen("tcp/"), "tcp/", strlen("tcp/")) == 0;
        if (is_tcp && !job->may_admit_strangers)
            continue;
        if (is_tcp && job->is_unreachable && job->is_unreachable(device)) {
            iso_debug("not using %s, whose address another host has too", device);
            drops_some = true;
        } else if (is_tcp || strchr(device, ':')) {
            keeps_some |= strcmp(device, "lo") != 0;
            end = stpcpy(stpcpy(end, end == list ? "" : ","), device);
        }
    }
    if (job->may_admit_strangers ? drops_some && keeps_some : strstr(resources, " tcp/") != NULL)
        return list;
    free(list);
    return NULL;
}

/* UCX's TCP transport writes wherever any packet says, so it is never a fall-back. */
static iso_status check_reach(const struct iso_link_config *job,
                              const struct iso_ucx_context *context)
{
    bool has_memory = strstr(context->resources, " sysv/") || strstr(context->resources, " posix/");
    bool needs_card = job->n_pes > job->local_pes || (job->local_pes > 1 && !has_memory);
    if (job->may_admit_strangers ||
        (!strstr(context->resources, " tcp/") && (context->pins_memory || !needs_card)))
        return ISO_OK;
    return iso_fail("UCX has no RDMA transport here; check the UCX_* variables, and ucx_info -d");
}

iso_status iso_ucx_context_open(const struct iso_link_config *job, struct iso_ucx_context *context)
{
    bool has_device = iso_host_has_rdma_device();
    size_t pin_limit = has_device ? iso_host_pin_limit() : SIZE_MAX;
    bool is_limit_low = pin_limit < ISO_UCX_OWN_PINNING;
    /* UCX's segments have a name for a moment, and stay behind if the process is killed just then.
     * Of the kinds, only System V's can be attached from another user namespace. */
    char transports[16];
    snprintf(transports, sizeof transports, "^%s%s%s", job->reaches_own_host ? "posix" : "sm",
             is_limit_low ? ",ib" : "", job->may_admit_strangers ? "" : ",tcp");
    struct choices first = {job->may_admit_strangers, has_device && !is_limit_low, !job->must_poll,
                            transports};
    if (job->first_port)
        snprintf(first.ports, sizeof first.ports, "%u-%u", job->first_port, job->last_port);
    *context = (struct iso_ucx_context){.is_pin_limit_low = is_limit_low};
    if (start_and_list(job, &first, context) != ISO_OK)
        return ISO_FAILED;

    struct choices second = first;
    second.has_tcp &= strstr(context->resources, " tcp/") != NULL;
    second.has_events &= !strstr(context->resources, " srd/"); /* UCX would leave it unused */
    second.devices = reachable_devices(job, context->resources);
    second.overrides_devices = second.devices && !job->may_admit_strangers;
    /* The GPU transports would register the heap with the driver, which lets only one party do so.
     * UCX warns of a name that it does not have, even in a list of those to leave out. */
    char without_gpus[32];
    snprintf(without_gpus, sizeof without_gpus, "%s%s%s", first.transports,
             strstr(context->resources, " cuda_") ? ",cuda" : "",
             strstr(context->resources, " rocm_") ? ",rocm" : "");
    bool drops_gpus = strcmp(without_gpus, first.transports) != 0 && !is_set("", "TLS");
    second.transports = without_gpus;
    context->has_rdma = iso_ucx_lists_rdma(context->resources);
    context->pins_memory = context->has_rdma || strstr(context->resources, " ud_");
    context->has_events = second.has_events;
    iso_status status = ISO_OK;
    if (second.has_tcp != first.has_tcp || second.has_events != first.has_events ||
        second.devices || drops_gpus) {
        iso_ucx_context_close(context);
        status = start_and_list(job, &second, context);
    }
    free(second.devices);
    return status == ISO_OK ? check_reach(job, context) : status;
}

void iso_ucx_context_close(struct iso_ucx_context *context)
{
    if (context->handle)
        iso_ucx.ucp_cleanup(context->handle);
    free(context->resources);
    context->handle = NULL;
    context->resources = NULL;
}
