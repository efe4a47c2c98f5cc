/* The life of an outgoing batch: open, closed and numbered, handed to UCX, spare. The buffers are
 * one pool for all peers, so their memory does not grow with the job. */
#include <stdlib.h>

#include "base/log.h"
#include "transport/state.h"

#define MAX_OPEN 256
#define MAX_UNSENT 256
#define MAX_SPARE 512
#define WINDOW 64 /* batches that one peer may leave unacknowledged */

static struct {
    struct iso_batch *spare;
    unsigned spare_count;
    struct iso_batch *first_closed;
    struct iso_batch *last_closed;
} pool;

static void recycle(struct iso_batch *batch)
{
    iso_net.unsent_batches--;
    if (batch->loans)
        --*batch->loans;
    if (pool.spare_count == MAX_SPARE) {
        free(batch);
        return;
    }
    batch->next = pool.spare;
    pool.spare = batch;
    pool.spare_count++;
}

void iso_net_open_batch(struct iso_net_peer *peer)
{
    if (peer->open)
        iso_net_close_batch(peer);
    if (iso_net.open_batches == MAX_OPEN)
        iso_net_close_all();
    struct iso_batch *batch = pool.spare;
    if (batch) {
        pool.spare = batch->next;
        pool.spare_count--;
    } else if (!(batch = malloc(sizeof *batch))) {
        iso_fatal_network("malloc has no memory left for a batch");
    }
    batch->peer = peer;
    batch->size = sizeof(struct iso_wire_header);
    batch->parts[1].length = 0;
    batch->loans = NULL;
    peer->open = batch;
    ISO_POKE(iso_net.open_batches, iso_net.open_batches + 1);
    if (!peer->listed_open) {
        peer->listed_open = true;
        peer->next_open = iso_net.open;
        iso_net.open = peer;
    }
}

void iso_net_close_batch(struct iso_net_peer *peer)
{
    struct iso_batch *batch = peer->open;
    peer->sent++;
    /* Ask before the window fills, unless traffic the other way has brought the news. */
    bool ask = peer->ask || peer->sent - peer->asked >= WINDOW / 4;
    if (ask)
        peer->asked = peer->sent;
    struct iso_wire_header header = {
        .token = iso_net.config.token,
        .source = (uint32_t)iso_net.config.pe,
        .sequence = peer->sent,
        .acknowledged = peer->received,
        .wants_answer = ask,
    };
    memcpy(batch->bytes, &header, sizeof header);
    peer->ask = false;
    peer->open = NULL;
    ISO_POKE(iso_net.open_batches, iso_net.open_batches - 1);
    iso_net.unsent_batches++;

    batch->next = NULL;
    if (pool.first_closed)
        pool.last_closed->next = batch;
    else
        pool.first_closed = batch;
    pool.last_closed = batch;
}

/* The payload belongs to the batch's last record. */
void iso_net_close_with_loan(struct iso_net_peer *peer, const void *payload, size_t bytes,
                             unsigned *loans)
{
    struct iso_batch *batch = peer->open;
    batch->parts[0] = (ucp_dt_iov_t){batch->bytes, batch->size};
    batch->parts[1] = (ucp_dt_iov_t){(void *)payload, bytes};
    batch->loans = loans;
    if (loans)
        ++*loans;
    iso_net_close_batch(peer);
}

void iso_net_close_all(void)
{
    for (; iso_net.open; iso_net.open = iso_net.open->next_open) {
        iso_net.open->listed_open = false;
        if (iso_net.open->open)
            iso_net_close_batch(iso_net.open);
    }
    ISO_POKE(iso_net.overdue, false);
}

/* A batch will leave for the peer, even an empty one, the next time that any are sent. */
void iso_net_send_soon(struct iso_net_peer *peer)
{
    if (!peer->open)
        iso_net_open_batch(peer);
    if (!peer->due) {
        peer->due = true;
        peer->next_due = iso_net.due;
        iso_net.due = peer;
    }
}

static void on_sent(void *request, ucs_status_t status, void *argument)
{
    struct iso_batch *batch = argument;
    iso_net_check(batch->peer, status);
    recycle(batch);
    iso_ucx.ucp_request_free(request);
}

static void send_batch(struct iso_batch *batch)
{
    ucp_request_param_t params = {
        .op_attr_mask =
            UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA | UCP_OP_ATTR_FIELD_FLAGS,
        .flags = UCP_AM_SEND_FLAG_EAGER,
        .cb.send = on_sent,
        .user_data = batch,
    };
    const void *data = batch->bytes;
    size_t count = batch->size;
    if (batch->parts[1].length > 0) {
        params.op_attr_mask |= UCP_OP_ATTR_FIELD_DATATYPE;
        params.datatype = ucp_dt_make_iov();
        data = batch->parts;
        count = ISO_COUNT(batch->parts);
    }
    ucs_status_ptr_t request = iso_ucx.ucp_am_send_nbx(
        iso_net_endpoint(batch->peer), ISO_NET_BATCH_HANDLER, NULL, 0, data, count, &params);
    if (UCS_PTR_IS_PTR(request)) {
        iso_net_wake_thread();
        return;
    }
    iso_net_check(batch->peer, UCS_PTR_STATUS(request));
    recycle(batch);
}

void iso_net_send_closed(void)
{
    for (; iso_net.due; iso_net.due = iso_net.due->next_due) {
        iso_net.due->due = false;
        if (iso_net.due->open)
            iso_net_close_batch(iso_net.due);
    }
    while (pool.first_closed) {
        struct iso_batch *batch = pool.first_closed;
        pool.first_closed = batch->next;
        send_batch(batch);
    }
}

bool iso_net_is_congested(const struct iso_net_peer *peer)
{
    return iso_net.unsent_batches >= MAX_UNSENT || peer->sent - peer->done.batch >= WINDOW;
}

void iso_net_flush(void)
{
    iso_net_lock();
    if (!iso_net.just_waited)
        iso_net.quiet_is_habit = false;
    iso_net.just_waited = true;
    iso_net_close_all();
    iso_net_send_closed();
    iso_net_unlock();
}

void iso_net_free_batches(void)
{
    struct iso_batch *lists[] = {pool.spare, pool.first_closed};
    for (size_t i = 0; i < ISO_COUNT(lists); i++) {
        for (struct iso_batch *next; lists[i]; lists[i] = next) {
            next = lists[i]->next;
            free(lists[i]);
        }
    }
    memset(&pool, 0, sizeof pool);
}
