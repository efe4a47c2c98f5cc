/* Connecting to a peer. Its addresses are tried from best to worst, and one that gives no answer
 * does not hold up the next. Attempts also overlap when the transport asks again: a new one gets
 * through as soon as an outage ends, and an old one may merely be slow. */
#include <errno.h>
#include <netinet/tcp.h>
#include <string.h>

#include "base/arith.h"
#include "transport/allocate.h"
#include "transport/tcp/state.h"

#define MAX_DIALS 4

enum reach {
    SAME_HOST,
    SAME_SUBNET,
    ROUTED,
    OWN_ADDRESS, /* leads back here, which is right only if the peer has no other */
    NONE,
};

static enum reach reach_of(const struct iso_tcp_link *link, int pe,
                           const struct iso_tcp_address *address)
{
    if (address->family == AF_UNIX)
        return link->config.is_on_this_host(pe) ? SAME_HOST : NONE;
    if (iso_tcp_interfaces_have(&link->interfaces, address))
        return OWN_ADDRESS;
    return iso_tcp_interface_towards(&link->interfaces, address) ? SAME_SUBNET : ROUTED;
}

void iso_tcp_look_up(const struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    if (peer->routes)
        return;
    size_t bytes;
    struct iso_tcp_contact contact = {0};
    void *published = link->config.address_of(peer->pe, &bytes);
    memcpy(&contact, published, iso_min(bytes, sizeof contact));
    free(published);
    memcpy(peer->public_key, contact.public_key, sizeof peer->public_key);
    size_t count = 0;
    while (count < ISO_TCP_MAX_ADDRESSES && contact.addresses[count].family != AF_UNSPEC)
        count++;
    peer->routes = iso_net_zeroed((count + 1) * sizeof *peer->routes);
    for (enum reach reach = SAME_HOST; reach < (peer->route_count ? OWN_ADDRESS : NONE); reach++)
        for (size_t i = 0; i < count; i++)
            if (reach_of(link, peer->pe, &contact.addresses[i]) == reach)
                peer->routes[peer->route_count++].address = contact.addresses[i];
}

void iso_tcp_describe_routes(const struct iso_tcp_peer *peer, struct iso_text *text)
{
    const char *separator = "";
    for (unsigned i = 0; i < peer->route_count; i++) {
        const struct iso_tcp_route *route = &peer->routes[i];
        if (!route->error)
            continue;
        iso_text_add(text, "%s%s (%s)", separator, iso_tcp_address_format(&route->address).chars,
                     route->error == EINPROGRESS ? "no answer"
                     : route->error == EPROTO    ? "what answers there is not that PE"
                                                 : iso_tcp_error_format(route->error).chars);
        separator = ", ";
    }
}

/* One that the peer's host has answered is kept. */
static bool make_room(struct iso_tcp_link *link, const struct iso_tcp_peer *peer)
{
    if (peer->dials < MAX_DIALS)
        return true;
    struct iso_tcp_attempt *oldest = NULL;
    for (struct iso_tcp_attempt *each = LIST_FIRST(&link->attempts); each;
         each = LIST_NEXT(each, others))
        if (each->peer == peer && each->step == ISO_TCP_HELLO)
            oldest = each;
    if (oldest)
        iso_tcp_attempt_close(link, oldest);
    return oldest != NULL;
}

static bool start_connecting(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt)
{
    const struct iso_tcp_address *address = &attempt->route->address;
    union iso_tcp_sockaddr name;
    socklen_t length = iso_tcp_address_to(address, &name);
    if (!iso_tcp_open_socket(&link->descriptors, &attempt->watch, address->family)) {
        if (iso_tcp_is_shortage(errno))
            iso_tcp_note_shortage(link, "make", errno);
        return false;
    }
    int fd = attempt->watch.fd;
    if (address->family != AF_UNIX &&
        setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) != 0)
        return false;
    return connect(fd, &name.any, length) == 0 || errno == EINPROGRESS;
}

static void try_next_route(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    if (!make_room(link, peer))
        return;
    struct iso_tcp_route *route = &peer->routes[peer->next_route++];
    struct iso_tcp_attempt *attempt = iso_tcp_attempt_open(link, peer, route);
    route->error = EINPROGRESS;
    if (start_connecting(link, attempt))
        iso_tcp_attempt_greet(link, attempt);
    else
        iso_tcp_attempt_fail(link, attempt, errno);
}

static void report_failure(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    struct iso_text cause = {0};
    iso_text_add(&cause, "cannot connect to %s", peer->route_count ? "" : "a PE with no address");
    iso_tcp_describe_routes(peer, &cause);
    iso_tcp_peer_fail(link, peer, cause.chars);
}

void iso_tcp_dial_on(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    if (peer->next_route < peer->route_count)
        try_next_route(link, peer);
    else if (peer->dials == 0)
        report_failure(link, peer);
}

void iso_tcp_dial(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    ISO_ASSERT(peer->connection.fd < 0);
    iso_tcp_look_up(link, peer);
    if (peer->dials == 0 || peer->next_route == peer->route_count)
        peer->next_route = 0;
    iso_tcp_dial_on(link, peer);
}
