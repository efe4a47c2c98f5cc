/* Large transfers, by UCX's own puts and gets between the caller's buffer and registered memory. */
#include <stdlib.h>

#include "transport/state.h"

/* Bounds on one piece and on all under way, so that a stream's batches never queue for long. */
#define MAX_PIECE (16 * ISO_MIB)
#define MAX_UNDER_WAY (64 * ISO_MIB)
#define LEAST_WEIGHT (16 * ISO_KIB) /* of a piece, which bounds their number too */

struct piece {
    struct iso_net_peer *peer;
    size_t weight;
    bool *done; /* NULL if nobody waits for it */
};

static void end_piece(struct piece *piece, ucs_status_t status)
{
    iso_net_check(piece->peer, status);
    iso_net.direct_bytes -= piece->weight;
    if (piece->done)
        *piece->done = true;
    free(piece);
}

static void on_piece(void *request, ucs_status_t status, void *piece)
{
    end_piece(piece, status);
    iso_ucx.ucp_request_free(request);
}

static void start_piece(struct piece *piece, bool is_put, void *local, size_t bytes,
                        uint64_t address, ucp_rkey_h key)
{
    ucp_request_param_t params = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = on_piece,
        .user_data = piece,
    };
    ucp_ep_h endpoint = iso_net_endpoint(piece->peer);
    iso_net.direct_bytes += piece->weight;
    ucs_status_ptr_t request =
        is_put ? iso_ucx.ucp_put_nbx(endpoint, local, bytes, address, key, &params)
               : iso_ucx.ucp_get_nbx(endpoint, local, bytes, address, key, &params);
    if (!UCS_PTR_IS_PTR(request))
        end_piece(piece, UCS_PTR_STATUS(request));
}

size_t iso_net_direct(struct iso_net_peer *peer, bool is_put, void *local, struct iso_place remote,
                      size_t bytes, unsigned flags)
{
    uint64_t address;
    ucp_rkey_h key = iso_net_remote_key(peer, remote, &address);
    if (!key)
        return 0;
    bytes = iso_min(iso_min(bytes, MAX_PIECE), iso_net_extent_end(remote) - remote.offset);

    /* It would overtake records that a fence has put before it. */
    if (peer->listed_busy && peer->fences_at_first != iso_net.fences)
        iso_net_complete_peer(peer);
    struct iso_backoff backoff = {0};
    while (iso_net.direct_bytes >= MAX_UNDER_WAY)
        iso_net_wait_step(&backoff);

    bool later = flags & ISO_NET_LATER;
    if (is_put || later) {
        iso_net_track(peer);
        peer->issued.direct++;
        iso_net.direct_puts += is_put;
    }
    bool done = later;
    struct piece *piece = iso_net_calloc(sizeof *piece);
    *piece = (struct piece){peer, iso_max(bytes, LEAST_WEIGHT), later ? NULL : &done};
    start_piece(piece, is_put, local, bytes, address, key);
    if (later)
        iso_net_wake_thread();
    while (!done)
        iso_net_wait_step(&backoff);
    iso_backoff_end(&backoff);
    return bytes;
}

static void end_flush(struct iso_net_peer *peer, ucs_status_t status)
{
    iso_net_check(peer, status);
    peer->done.direct = peer->direct_flushing;
    peer->direct_flushing = 0;
}

static void on_flushed(void *request, ucs_status_t status, void *peer)
{
    end_flush(peer, status);
    iso_ucx.ucp_request_free(request);
}

/* Starts completing the transfers so far at both ends, unless an earlier flush is still going. */
void iso_net_flush_direct(struct iso_net_peer *peer)
{
    if (peer->direct_flushing)
        return;
    peer->direct_flushing = peer->issued.direct;
    ucp_request_param_t params = {
        .op_attr_mask = UCP_OP_ATTR_FIELD_CALLBACK | UCP_OP_ATTR_FIELD_USER_DATA,
        .cb.send = on_flushed,
        .user_data = peer,
    };
    ucs_status_ptr_t request = iso_ucx.ucp_ep_flush_nbx(iso_net_endpoint(peer), &params);
    if (!UCS_PTR_IS_PTR(request))
        end_flush(peer, UCS_PTR_STATUS(request));
}
