/* The link's life cycle, and its messages, which are UCX's active messages. */
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"
#include "base/os.h"
#include "transport/host.h"
#include "transport/site.h"
#include "transport/ucx/state.h"

#define HANDLER 0

/* With a short message, it fits in one of the TCP segments that context.c asks for. */
#define LONGEST_PAYLOAD (188 * ISO_KIB)

/* Beside those of connections, of which two PEs may make one each. */
#define SPARE_DESCRIPTORS 128

/* Over TCP, UCX accepts any connection and keeps it, however idle. */
#define STRANGERS_DESCRIPTORS 16384

_Static_assert(sizeof(ucp_dt_iov_t) == sizeof(struct iovec) &&
                   offsetof(ucp_dt_iov_t, length) == offsetof(struct iovec, iov_len),
               "one can be passed as the other");

static const char *version(void)
{
    return iso_ucx_load() == ISO_OK ? iso_ucx.ucp_get_version_string() : "missing";
}

static ucs_status_t on_message(void *argument, const void *header, size_t header_bytes, void *data,
                               size_t bytes, const ucp_am_recv_param_t *details)
{
    struct iso_ucx_link *link = argument;
    struct iso_ucx_header from = {0};
    if (header_bytes == sizeof from)
        memcpy(&from, header, sizeof from);
    /* A rendezvous has no data yet, and no PE sends one. */
    if (header_bytes == sizeof from && from.job == link->config.job &&
        from.source < (uint32_t)link->config.n_pes &&
        !(details->recv_attr & UCP_AM_RECV_ATTR_FLAG_RNDV)) {
        link->link.listener.receive(link->link.listener.owner, (int)from.source, data, bytes, 0);
    } else if (!link->has_met_stranger) {
        link->has_met_stranger = true;
        iso_say("warning: ignoring a message that is not from this job");
    }
    return UCS_OK;
}

/* A failure also reaches the endpoint's handler. */
static void on_sent(void *handle, ucs_status_t status, void *argument)
{
    struct iso_link_request *request = argument;
    request->done(request, status == UCS_OK);
    iso_ucx.ucp_request_free(handle);
}

static ucs_status_ptr_t start_send(const struct iso_ucx_header *header, ucp_ep_h endpoint,
                                   struct iovec *parts, struct iso_link_request *request)
{
    ucp_request_param_t params = {
        .op_attr_mask =
            UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS,
        .flags = UCP_AM_SEND_FLAG_EAGER,
        .cb.send = on_sent,
        .user_data = request,
    };
    if (parts[1].iov_len == 0)
        return iso_ucx.ucp_am_send_nbx(endpoint, HANDLER, header, sizeof *header, parts[0].iov_base,
                                       parts[0].iov_len, &params);
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
    params.datatype = ucp_dt_make_iov();
    return iso_ucx.ucp_am_send_nbx(endpoint, HANDLER, header, sizeof *header, parts,
                                   parts[2].iov_len > 0 ? 3 : 2, &params);
}

/* UCX queues what it has no room for, which the streams' credit bounds. */
static bool send_message(struct iso_link *base, int pe, struct iovec *parts,
                         struct iso_link_request *request)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    struct iso_ucx_call call;
    iso_ucx_enter(&link->log, &call);
    struct iso_ucx_connection *connection = iso_ucx_connect(link, pe);
    ucs_status_ptr_t handle =
        connection ? start_send(&link->header, connection->endpoint, parts, request) : NULL;
    if (UCS_PTR_IS_ERR(handle))
        iso_ucx_fail(connection, UCS_PTR_STATUS(handle));
    iso_ucx_leave(&call);
    if (!UCS_PTR_IS_PTR(handle))
        request->done(request, connection && !handle);
    return true;
}

static bool poll_worker(struct iso_link *base)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    struct iso_ucx_call call;
    iso_ucx_enter(&link->log, &call);
    bool happened = iso_ucx.ucp_worker_progress(link->worker) != 0;
    if (ISO_UNLIKELY(link->has_closing_to_do))
        iso_ucx_close_connections(link, false);
    iso_ucx_leave(&call);
    return happened;
}

static bool arm(struct iso_link *base)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    ucs_status_t status = iso_ucx.ucp_worker_arm(link->worker);
    if (status != UCS_OK && status != UCS_ERR_BUSY)
        iso_fatal_network("ucp_worker_arm: %s", iso_ucx.ucs_status_string(status));
    return status == UCS_OK && !link->has_closing_to_do;
}

static void disconnect(struct iso_link *base)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    if (!link->worker)
        return;
    struct iso_ucx_call call;
    iso_ucx_enter(&link->log, &call);
    iso_ucx_close_connections(link, true);
    if (base->address)
        iso_ucx.ucp_worker_release_address(link->worker, (ucp_address_t *)base->address);
    iso_ucx.ucp_worker_destroy(link->worker);
    link->worker = NULL;
    iso_ucx_leave(&call);
}

static void close_link(struct iso_link *base)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    disconnect(base);
    iso_ucx_free_connections(link);
    iso_ucx_free_allocations(link);
    iso_ucx_context_close(&link->context);
    free(link);
}

static const struct iso_link_ops ops = {
    .send = send_message,
    .reconnect = iso_ucx_reconnect,
    .close_replaced = iso_ucx_close_replaced,
    .poll = poll_worker,
    .arm = arm,
    .is_moving = iso_ucx_is_moving,
    .allocate = iso_ucx_allocate,
    .disconnect = disconnect,
    .close = close_link,
};

static iso_status create_worker(struct iso_ucx_link *link)
{
    ucp_worker_params_t params = {
        .field_mask = UCP_WORKER_PARAM_FIELD_THREAD_MODE,
        .thread_mode = UCS_THREAD_MODE_SERIALIZED,
    };
    ucp_am_handler_param_t handler = {
        .field_mask = UCP_AM_HANDLER_PARAM_FIELD_ID | UCP_AM_HANDLER_PARAM_FIELD_FLAGS |
                      UCP_AM_HANDLER_PARAM_FIELD_CB | UCP_AM_HANDLER_PARAM_FIELD_ARG,
        .id = HANDLER,
        .flags = UCP_AM_FLAG_WHOLE_MSG,
        .cb = on_message,
        .arg = link,
    };
    ucp_worker_h worker;
    ucp_address_t *address = NULL;
    ucs_status_t status = iso_ucx.ucp_worker_create(link->context.handle, &params, &worker);
    if (status == UCS_OK)
        status = iso_ucx.ucp_worker_set_am_recv_handler(link->worker = worker, &handler);
    if (status == UCS_OK)
        status = iso_ucx.ucp_worker_get_address(worker, &address, &link->link.address_size);
    link->link.address = address;
    if (status == UCS_OK && link->context.has_events)
        status = iso_ucx.ucp_worker_get_efd(worker, &link->link.descriptor);
    if (status != UCS_OK)
        return iso_fail("UCX cannot start: %s; check the UCX_* variables, and ucx_info -d",
                        iso_ucx.ucs_status_string(status));
    return ISO_OK;
}

/* A card tries 8 times, each for 4.096 us times a power of two, and an RMA that it gives up on ends
 * the job. For ever is no choice, as it would then never send a lost packet again. */
static uint64_t time_for_each_try(const struct iso_link_config *config)
{
    uint64_t outage = config->peer_timeout ? config->peer_timeout : 120 * ISO_SECOND;
    uint64_t each = (uint64_t)4096 << 18; /* about a second, which is UCX's own */
    while (8 * each < outage && each < (uint64_t)4096 << 31)
        each *= 2;
    return each;
}

static iso_status start(struct iso_ucx_link *link)
{
    const struct iso_link_config *config = &link->config;
    link->current = calloc((size_t)config->n_pes, sizeof(struct iso_ucx_connection *));
    if (!link->current)
        return iso_fail("malloc has no memory for a table of %d PEs", config->n_pes);
    iso_host_allow_descriptors(SPARE_DESCRIPTORS + 2 * (size_t)config->n_pes +
                               (config->may_admit_strangers ? STRANGERS_DESCRIPTORS : 0));
    if (iso_ucx_load() != ISO_OK || iso_ucx_context_open(config, &link->context) != ISO_OK)
        return ISO_FAILED;
    const struct iso_ucx_context *context = &link->context;
    size_t limit = context->has_rdma ? iso_host_pin_limit() : SIZE_MAX;
    link->link.rma = context->has_rdma ? &iso_ucx_rma : NULL;
    link->link.limits = (struct iso_link_limits){
        LONGEST_PAYLOAD, context->pins_memory,
        limit == SIZE_MAX ? limit : limit - iso_min(limit, ISO_UCX_OWN_PINNING)};
    link->link.resources = context->resources + 1;
    link->link.admits_strangers = strstr(context->resources, " tcp/") != NULL;
    if (context->is_pin_limit_low) /* it would warn that the site's RDMA settings are unused */
        iso_ucx_log_divert(&link->log);
    char timeout[32];
    snprintf(timeout, sizeof timeout, "%" PRIu64 "us", time_for_each_try(config) / ISO_US);
    bool has_rc = strstr(context->resources, " rc_") || strstr(context->resources, " dc_");
    struct iso_site_default patience = {"UCX_RC_TIMEOUT", timeout, has_rc};
    iso_status status = iso_site_set_defaults(&patience, 1);
    if (status == ISO_OK)
        status = create_worker(link);
    iso_site_withdraw_defaults(&patience, 1);
    return status;
}

static iso_status open_link(const struct iso_link_config *config, struct iso_link **made)
{
    struct iso_ucx_link *link = calloc(1, sizeof *link);
    if (!link)
        return iso_fail("malloc has no memory for the network");
    *link = (struct iso_ucx_link){.link = {&ops, .descriptor = -1},
                                  .config = *config,
                                  .header = {config->job, (uint32_t)config->pe}};
    struct iso_ucx_call call;
    iso_ucx_enter(NULL, &call); /* what UCX says of the user's settings is for the user */
    sigset_t signals = iso_signals_block(); /* it starts a thread */
    iso_status status = start(link);
    iso_signals_restore(&signals);
    iso_ucx_leave(&call);
    link->log.first[0] = '\0';
    if (status == ISO_OK)
        *made = &link->link;
    else
        close_link(&link->link);
    return status;
}

const struct iso_link_driver iso_ucx_driver = {"ucx",   "UCX",     iso_ucx_probe,
                                               version, open_link, iso_ucx_low_pin_limit};
