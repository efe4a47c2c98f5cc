/* UCX's own puts and gets.
 *
 * A put is done when its source is free, and a flush when the remote adapter has the data, which
 * may not yet be in memory. A get that follows cannot pass the data on its way there. So a put is
 * three steps, and only then may a signal or a quiet vouch for it. That takes one card at each
 * end, and no relaxed ordering on its bus. */
#include <string.h>

#include "transport/allocate.h"
#include "transport/ucx/resources.h"
#include "transport/ucx/state.h"

struct iso_link_key {
    struct iso_ucx_connection *connection;
    ucp_rkey_h handle;
};

enum step {
    MOVING,
    FLUSHING,
    READING_BACK,
};

struct transfer {
    struct iso_link_transfer what;
    struct iso_link_request *released; /* NULL once it has been */
    struct iso_link_request *completed;
    enum step step;
    char last_byte;
};

static bool carries_rma(struct iso_ucx_connection *connection)
{
    if (connection->is_examined)
        return connection->carries_rma;
    char *lanes = iso_ucx_describe_lanes(connection->endpoint);
    connection->is_examined = true;
    connection->carries_rma = lanes && iso_ucx_lanes_order_rma(lanes);
    free(lanes);
    if (!connection->carries_rma)
        iso_debug("no RMA to PE %d, which UCX would emulate, or spread over several cards",
                  connection->pe);
    return connection->carries_rma;
}

static struct iso_link_key *open_key(struct iso_link *base, int pe, const char *packed)
{
    struct iso_ucx_link *link = iso_ucx_link_of(base);
    struct iso_ucx_call call;
    iso_ucx_enter(&link->log, &call);
    struct iso_link_key key = {iso_ucx_connect(link, pe), NULL};
    bool opened =
        key.connection && carries_rma(key.connection) &&
        iso_ucx.ucp_ep_rkey_unpack(key.connection->endpoint, packed, &key.handle) == UCS_OK;
    iso_ucx_leave(&call);
    if (!opened)
        return NULL;
    key.connection->users++;
    return memcpy(iso_net_zeroed(sizeof key), &key, sizeof key);
}

static void close_key(struct iso_link *link, struct iso_link_key *key)
{
    (void)link;
    iso_ucx.ucp_rkey_destroy(key->handle);
    key->connection->users--;
    free(key);
}

static void release(struct transfer *transfer, bool succeeded)
{
    if (transfer->released)
        transfer->released->done(transfer->released, succeeded);
    transfer->released = NULL;
}

static void finish(struct transfer *transfer, ucs_status_t status)
{
    if (status != UCS_OK)
        iso_ucx_fail(transfer->what.key->connection, status);
    release(transfer, status == UCS_OK);
    transfer->completed->done(transfer->completed, status == UCS_OK);
    free(transfer);
}

static void on_step(void *request, ucs_status_t status, void *transfer);

static ucs_status_ptr_t start_step(struct transfer *transfer)
{
    const struct iso_link_transfer *what = &transfer->what;
    ucp_ep_h endpoint = what->key->connection->endpoint;
    ucp_request_param_t params = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = on_step,
        .user_data = transfer,
    };
    if (!endpoint)
        return UCS_STATUS_PTR(UCS_ERR_CANCELED);
    if (transfer->step == FLUSHING)
        return iso_ucx.ucp_ep_flush_nbx(endpoint, &params);
    if (transfer->step == READING_BACK)
        return iso_ucx.ucp_get_nbx(endpoint, &transfer->last_byte, 1,
                                   what->address + what->bytes - 1, what->key->handle, &params);
    params.memh = (ucp_mem_h)what->memory;
    params.op_attr_mask |= UCP_OP_ATTR_FIELD_MEMH;
    return what->is_put ? iso_ucx.ucp_put_nbx(endpoint, what->local, what->bytes, what->address,
                                              what->key->handle, &params)
                        : iso_ucx.ucp_get_nbx(endpoint, what->local, what->bytes, what->address,
                                              what->key->handle, &params);
}

/* Takes the outcome of a step, and goes on until one has to be waited for. */
static void advance(struct transfer *transfer, ucs_status_ptr_t outcome)
{
    enum step last = transfer->what.is_put ? READING_BACK : MOVING;
    while (!outcome && transfer->step != last) {
        release(transfer, true);
        transfer->step++;
        outcome = start_step(transfer);
    }
    if (!UCS_PTR_IS_PTR(outcome))
        finish(transfer, UCS_PTR_STATUS(outcome));
}

static void on_step(void *request, ucs_status_t status, void *transfer)
{
    iso_ucx.ucp_request_free(request);
    advance(transfer, UCS_STATUS_PTR(status));
}

static enum iso_link_outcome start(struct iso_link *base, const struct iso_link_transfer *what,
                                   struct iso_link_request *released,
                                   struct iso_link_request *completed)
{
    if (what->key->connection->has_failed)
        return ISO_LINK_STALE_KEY;
    struct transfer *transfer = iso_net_reallocate(NULL, sizeof *transfer);
    *transfer = (struct transfer){*what, released, completed};
    struct iso_ucx_call call;
    iso_ucx_enter(&iso_ucx_link_of(base)->log, &call);
    advance(transfer, start_step(transfer));
    iso_ucx_leave(&call);
    return ISO_LINK_STARTED;
}

const struct iso_link_rma iso_ucx_rma = {iso_ucx_register, iso_ucx_deregister, iso_ucx_pack_key,
                                         open_key,         close_key,          start};
