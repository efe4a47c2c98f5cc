/* Starting and stopping UCX. */
#include <dirent.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/os.h"
#include "transport/state.h"

struct iso_net iso_net;

static struct {
    ucp_address_t *address;
    size_t size;
    bool skips_shared_memory;
} own;

/* Each applies unless the user has set UCX_<prefix><name>. */
static const struct preference {
    const char *prefix;
    const char *name;
    const char *value;
} preferences[] = {
    /* With the default of 8 KiB, a large transfer takes five times as long. */
    {"TCP_", "TX_SEG_SIZE", "256K"},
    {"TCP_", "RX_SEG_SIZE", "256K"},
    /* Connecting to a dead host would hold the lock for minutes. */
    {"TCP_", "CONN_NB", "y"},
    /* The others put the ucx kind of heap in /dev/shm, and write every page of it. */
    {"", "ALLOC_PRIO", "mmap,heap"},
};

/* UCX's segments have a name for a moment, and stay behind if the process is killed just then. */
static const struct preference no_shared_memory = {"", "TLS", "^sm"};

void iso_net_skip_shared_memory(void)
{
    own.skips_shared_memory = true;
}

/* As major * 1000 + minor. */
static unsigned loaded_version(void)
{
    unsigned major;
    unsigned minor;
    unsigned release;
    iso_ucx.ucp_get_version(&major, &minor, &release);
    return major * 1000 + minor;
}

const char *iso_net_version_string(void)
{
    return iso_ucx_load() == ISO_OK ? iso_ucx.ucp_get_version_string() : "missing";
}

static bool user_has_set(const char *prefix, const char *name)
{
    char variable[64];
    snprintf(variable, sizeof variable, "UCX_%s%s", prefix, name);
    return getenv(variable) != NULL;
}

static ucs_status_t prefer(ucp_config_t *config, const struct preference *preference)
{
    /* The two segment sizes only make sense together. */
    bool paired = strstr(preference->name, "X_SEG_SIZE") != NULL;
    if (user_has_set(preference->prefix, preference->name) || user_has_set("", preference->name) ||
        (paired && (user_has_set("TCP_", "TX_SEG_SIZE") || user_has_set("TCP_", "RX_SEG_SIZE"))))
        return UCS_OK;
    char key[64]; /* UCX wants a transport's prefix here from 1.17 on, and none before */
    snprintf(key, sizeof key, "%s%s", loaded_version() >= 1017 ? preference->prefix : "",
             preference->name);
    return iso_ucx.ucp_config_modify(config, key, preference->value);
}

static ucs_status_t create_context(void)
{
    ucp_config_t *config;
    ucs_status_t status = iso_ucx.ucp_config_read(NULL, NULL, &config);
    if (status != UCS_OK)
        return status;
    for (size_t i = 0; i < ISO_COUNT(preferences) && status == UCS_OK; i++)
        status = prefer(config, &preferences[i]);
    if (status == UCS_OK && own.skips_shared_memory)
        status = prefer(config, &no_shared_memory);
    own.skips_shared_memory = false;
    ucp_params_t params = {
        .field_mask = UCP_PARAM_FIELD_FEATURES,
        .features = UCP_FEATURE_AM | UCP_FEATURE_RMA | UCP_FEATURE_WAKEUP,
    };
    if (status == UCS_OK)
        status = iso_ucx.ucp_init_version(UCP_API_MAJOR, UCP_API_MINOR, &params, config,
                                          &iso_net.context);
    iso_ucx.ucp_config_release(config);
    return status;
}

static ucs_status_t create_worker(void)
{
    ucp_worker_params_t params = {
        .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
        .thread_mode = UCS_THREAD_MODE_SERIALIZED,
    };
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB,
        .id = ISO_NET_BATCH_HANDLER,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = iso_net_receive,
    };
    ucs_status_t status = iso_ucx.ucp_worker_create(iso_net.context, &params, &iso_net.worker);
    if (status == UCS_OK)
        status = iso_ucx.ucp_worker_set_am_recv_handler(iso_net.worker, &handler);
    if (status == UCS_OK)
        status = iso_ucx.ucp_worker_get_address(iso_net.worker, &own.address, &own.size);
    return status;
}

static bool has_rdma_device(void)
{
    DIR *devices = opendir("/sys/class/infiniband");
    if (!devices)
        return false;
    const struct dirent *entry;
    while ((entry = readdir(devices)) && entry->d_name[0] == '.') {
    }
    bool found = entry != NULL;
    closedir(devices);
    return found;
}

iso_status iso_net_open(void)
{
    if (iso_net.worker)
        return ISO_OK;
    if (iso_ucx_load() != ISO_OK)
        return ISO_FAILED;
    sigset_t signals = iso_signals_block(); /* UCX starts a thread */
    ucs_status_t status = create_context();
    if (status == UCS_OK)
        status = create_worker();
    iso_signals_restore(&signals);
    if (status != UCS_OK) {
        iso_net_close(false);
        return iso_fail("UCX cannot start: %s; check the UCX_* variables, and ucx_info -d",
                        iso_ucx.ucs_status_string(status));
    }
    iso_net.pins_pages = has_rdma_device();
    return ISO_OK;
}

void iso_net_address(const void **address, size_t *bytes)
{
    *address = own.address;
    *bytes = own.size;
}

iso_status iso_net_start(const struct iso_net_config *config)
{
    iso_net.config = *config;
    iso_net.just_waited = true;
    iso_net.peers = calloc((size_t)config->n_pes, sizeof(struct iso_net_peer *));
    if (!iso_net.peers)
        return iso_fail("malloc has no memory for a table of %d PEs", config->n_pes);
    return iso_net_start_thread();
}

void iso_net_set_region(unsigned region, char *base, size_t size)
{
    iso_net_lock();
    iso_net.regions[region] = (struct iso_region){base, size};
    iso_net_unlock();
}

bool iso_net_pins_pages(void)
{
    return iso_net.pins_pages;
}

void iso_net_describe(FILE *out)
{
    iso_ucx.ucp_context_print_info(iso_net.context, out);
}

void iso_net_expect_answers(void)
{
    ISO_POKE(iso_net.watching, true);
}

void iso_net_expect_silence(void)
{
    ISO_POKE(iso_net.closing, true);
}

/* All PEs are done with each other, so nothing is lost by not saying goodbye. */
static void close_endpoint(struct iso_net_peer *peer)
{
    iso_net_drop_remote_keys(peer);
    if (!peer->endpoint || iso_net.config.is_on_this_host(peer->pe))
        return; /* only an endpoint that reports failures can be forced; the worker frees these */
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t request = iso_ucx.ucp_ep_close_nbx(peer->endpoint, &params);
    if (!UCS_PTR_IS_PTR(request))
        return;
    while (iso_ucx.ucp_request_check_status(request) == UCS_INPROGRESS)
        iso_ucx.ucp_worker_progress(iso_net.worker);
    iso_ucx.ucp_request_free(request);
}

void iso_net_close(bool for_good)
{
    iso_net_expect_silence();
    iso_net_stop_thread();
    iso_net_lock();
    for (struct iso_net_peer *peer = iso_net.known; peer; peer = peer->next_known)
        close_endpoint(peer);
    if (own.address)
        iso_ucx.ucp_worker_release_address(iso_net.worker, own.address);
    own.address = NULL;
    if (iso_net.worker)
        iso_ucx.ucp_worker_destroy(iso_net.worker);
    if (iso_net.context && !for_good) { /* it may have allocated the heap, which is still in use */
        iso_net_unregister_all();
        iso_ucx.ucp_cleanup(iso_net.context);
    }
    iso_net_forget_peers();
    iso_net_free_batches();
    iso_net_free_awaited();
    if (!for_good)
        iso_net = (struct iso_net){0};
}
