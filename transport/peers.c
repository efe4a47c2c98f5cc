/* Peers and their endpoints, made on first use. */
#include <stdlib.h>

#include "base/log.h"
#include "transport/state.h"

void *iso_net_calloc(size_t bytes)
{
    void *memory = calloc(1, bytes);
    if (!memory)
        iso_fatal_network("malloc has no memory left for the network's %zu bytes", bytes);
    return memory;
}

struct iso_net_peer *iso_net_meet(int pe)
{
    struct iso_net_peer *peer = iso_net_calloc(sizeof *peer);
    peer->pe = pe;
    peer->takes_loans = !iso_net.pins_pages && !iso_net.config.is_on_this_host(pe);
    peer->next_known = iso_net.known;
    iso_net.known = iso_net.peers[pe] = peer;
    return peer;
}

void iso_net_lost(const struct iso_net_peer *peer, const char *cause)
{
    char host[256];
    iso_net.config.host_of(peer->pe, host, sizeof host);
    iso_fatal_network("lost PE %d on %s: %s", peer->pe, host, cause);
}

void iso_net_check(const struct iso_net_peer *peer, ucs_status_t status)
{
    if (ISO_LIKELY(status == UCS_OK) || ISO_PEEK(iso_net.closing))
        return;
    char cause[200];
    snprintf(cause, sizeof cause, "UCX says \"%s\"; it has died, or the network has failed",
             iso_ucx.ucs_status_string(status));
    iso_net_lost(peer, cause);
}

static void on_failure(void *peer, ucp_ep_h endpoint, ucs_status_t status)
{
    (void)endpoint;
    iso_net_check(peer, status);
}

ucp_ep_h iso_net_endpoint(struct iso_net_peer *peer)
{
    if (ISO_LIKELY(peer->endpoint))
        return peer->endpoint;
    void *address = iso_net.config.address_of(peer->pe);
    ucp_ep_params_t params = {
        .field_mask = UCP_EP_PARAM_FIELD_REMOTE_ADDRESS | UCP_EP_PARAM_FIELD_ERR_HANDLER |
                      UCP_EP_PARAM_FIELD_ERR_HANDLING_MODE,
        .address = address,
        .err_handler = {on_failure, peer},
        /* Asking to hear of failures rules out UCX's shared-memory transports. The launcher
         * notices a neighbour's death anyway. */
        .err_mode = iso_net.config.is_on_this_host(peer->pe) ? UCP_ERR_HANDLING_MODE_NONE
                                                             : UCP_ERR_HANDLING_MODE_PEER,
    };
    ucs_status_t status = iso_ucx.ucp_ep_create(iso_net.worker, &params, &peer->endpoint);
    free(address);
    if (status != UCS_OK) {
        char cause[200];
        snprintf(cause, sizeof cause, "UCX cannot connect (%s); check UCX_TLS and UCX_NET_DEVICES",
                 iso_ucx.ucs_status_string(status));
        iso_net_lost(peer, cause);
    }
    return peer->endpoint;
}

/* The worker, and its endpoints with it, are gone by now. */
void iso_net_forget_peers(void)
{
    while (iso_net.known) {
        struct iso_net_peer *peer = iso_net.known;
        iso_net.known = peer->next_known;
        free(peer->open);
        for (struct iso_early *next; peer->early; peer->early = next) {
            next = peer->early->next;
            free(peer->early);
        }
        for (struct iso_awaited *next; peer->oldest; peer->oldest = next) {
            next = peer->oldest->next;
            free(peer->oldest);
        }
        free(peer);
    }
    free(iso_net.peers);
}
