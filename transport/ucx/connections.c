/* Endpoints: made on first use, replaced on request, and closed when they have failed. */
#include "transport/allocate.h"
#include "transport/ucx/resources.h"
#include "transport/ucx/state.h"

static struct iso_ucx_connection *add(struct iso_ucx_link *link, int pe)
{
    struct iso_ucx_connection *connection = iso_net_zeroed(sizeof *connection);
    *connection = (struct iso_ucx_connection){link, pe, .next = link->connections};
    return link->connections = link->current[pe] = connection;
}

static void close_soon(struct iso_ucx_connection *connection)
{
    connection->must_close = connection->link->has_closing_to_do = true;
}

void iso_ucx_fail(struct iso_ucx_connection *connection, ucs_status_t status)
{
    struct iso_ucx_link *link = connection->link;
    if (connection->has_failed)
        return;
    char cause[sizeof link->log.first + 100];
    iso_ucx_log_explain(&link->log, status, cause, sizeof cause);
    connection->has_failed = true;
    close_soon(connection);
    if (link->current[connection->pe] == connection)
        link->link.listener.failed(link->link.listener.owner, connection->pe, cause);
}

static void on_failure(void *connection, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    iso_ucx_fail(connection, status);
}

static ucs_status_t create_endpoint(struct iso_ucx_connection *connection)
{
    struct iso_ucx_link *link = connection->link;
    connection->address = link->config.address_of(connection->pe, &connection->address_size);
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER |
                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
        .address = connection->address,
        .err_handler = {on_failure, connection},
        /* Asking to hear of failures rules out UCX's shared-memory transports. The launcher
         * notices a neighbour's death anyway. */
        .err_mode = link->config.is_on_this_host(connection->pe) ? UCP_ERR_HANDLING_MODE_NONE
                                                                 : UCP_ERR_HANDLING_MODE_PEER,
    };
    ucp_ep_h endpoint;
    ucs_status_t status = iso_ucx.ucp_ep_create(link->worker, &params, &endpoint);
    if (status != UCS_OK)
        return status;
    connection->endpoint = endpoint;
    if (iso_log.debug)
        iso_ucx_describe_endpoint(endpoint, connection->pe);
    return UCS_OK;
}

struct iso_ucx_connection *iso_ucx_connect(struct iso_ucx_link *link, int pe)
{
    struct iso_ucx_connection *connection = link->current[pe];
    if (!connection)
        connection = add(link, pe);
    if (ISO_UNLIKELY(!connection->endpoint && !connection->has_failed)) {
        ucs_status_t status = create_endpoint(connection);
        if (status != UCS_OK)
            iso_ucx_fail(connection, status);
    }
    return connection->has_failed ? NULL : connection;
}

void iso_ucx_reconnect(struct iso_link *base, int pe, unsigned generation, bool has_worked)
{
    (void)generation;
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    struct iso_ucx_connection *old = link->current[pe];
    /* Within a host nothing is lost, and an endpoint that reports no failure cannot be forced. */
    if (old && !old->has_failed && link->config.is_on_this_host(pe))
        return;
    if (old && !has_worked && old->users == 0) {
        old->has_failed = true; /* so that closing it is no news */
        close_soon(old);
    }
    add(link, pe);
}

void iso_ucx_close_replaced(struct iso_link *base, int pe)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    for (struct iso_ucx_connection *each = link->connections; each; each = each->next)
        if (each->pe == pe && each != link->current[pe] && each->users == 0)
            close_soon(each);
}

bool iso_ucx_is_moving(struct iso_link *base, int pe)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    const struct iso_ucx_connection *connection = link->current[pe];
    bool has_tcp = base->admits_strangers;
    return has_tcp && connection && connection->address && !connection->has_failed &&
           iso_ucx_sockets_move(&link->sockets, connection->address, connection->address_size);
}

static void close_endpoint(struct iso_ucx_connection *connection)
{
    struct iso_ucx_link *link = connection->link;
    ucp_ep_h endpoint = connection->endpoint;
    connection->has_failed = true;
    connection->endpoint = NULL;
    if (!endpoint || link->config.is_on_this_host(connection->pe))
        return; /* the worker frees these */
    ucp_request_param_t params = {.op_attr_mask = UCP_OP_ATTR_FIELD_FLAGS,
                                  .flags = UCP_EP_CLOSE_FLAG_FORCE};
    ucs_status_ptr_t request = iso_ucx.ucp_ep_close_nbx(endpoint, &params);
    if (!UCS_PTR_IS_PTR(request))
        return; /* it is gone, whatever the status */
    while (iso_ucx.ucp_request_check_status(request) == UCS_INPROGRESS)
        iso_ucx.ucp_worker_progress(link->worker);
    iso_ucx.ucp_request_free(request);
}

/* With `all`, the PEs are done with each other, so nothing is lost by not saying goodbye. */
void iso_ucx_close_connections(struct iso_ucx_link *link, bool all)
{
    link->has_closing_to_do = false;
    for (struct iso_ucx_connection *each = link->connections; each; each = each->next)
        if (all || each->must_close)
            close_endpoint(each);
    /* Apart from that loop, as closing polls, which may add to the list. */
    for (struct iso_ucx_connection **at = &link->connections; *at;) {
        struct iso_ucx_connection *each = *at;
        if (each->endpoint || each->users > 0 || link->current[each->pe] == each) {
            at = &each->next;
        } else {
            *at = each->next;
            free(each->address);
            free(each);
        }
    }
}

void iso_ucx_free_connections(struct iso_ucx_link *link)
{
    for (struct iso_ucx_connection *next; link->connections; link->connections = next) {
        next = link->connections->next;
        free(link->connections->address);
        free(link->connections);
    }
    free((void *)link->current);
    iso_ucx_sockets_close(&link->sockets);
}
