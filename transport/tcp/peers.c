/* The one connection to each peer.
 *
 * Both PEs may dial at once, and each more than once, so the lower chooses among the sockets that
 * have passed the handshake. No message is sent on one before that. It takes the first, and
 * replaces it only for a PE that wants a later generation, as one does that has given up on it. So
 * the generations that it chooses rise, and the higher PE can tell a choice that has been
 * overtaken. */
#include <string.h>

#include "base/arith.h"
#include "transport/allocate.h"
#include "transport/tcp/state.h"

struct iso_tcp_peer *iso_tcp_peer_of(struct iso_tcp_link *link, int pe)
{
    ISO_ASSERT(pe >= 0 && pe < link->config.n_pes && pe != link->config.pe);
    if (ISO_LIKELY(link->peers[pe]))
        return link->peers[pe];
    struct iso_tcp_peer *peer = iso_net_zeroed(sizeof *peer);
    *peer = (struct iso_tcp_peer){{iso_tcp_serve, -1}, pe, .reader = {&link->link.listener, pe}};
    return link->peers[pe] = peer;
}

/* With a reset, so that what the socket still holds does not compete with its second sending. */
static void drop_connection(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    if (peer->connection.fd < 0)
        return;
    struct linger at_once = {1, 0};
    if (setsockopt(peer->connection.fd, SOL_SOCKET, SO_LINGER, &at_once, sizeof at_once) != 0)
        iso_debug("cannot reset the connection to PE %d: %m", peer->pe);
    iso_tcp_watch_close(&link->descriptors, &peer->connection);
    iso_tcp_reader_close(&peer->reader);
    peer->generation++;
    peer->awaits_room = false;
}

static void report(struct iso_tcp_link *link, struct iso_tcp_peer *peer, const char *cause)
{
    bool is_news = !peer->has_failed;
    peer->has_failed = true;
    iso_tcp_finish_message(peer, false);
    if (is_news)
        link->link.listener.failed(link->link.listener.owner, peer->pe, cause);
}

void iso_tcp_peer_fail(struct iso_tcp_link *link, struct iso_tcp_peer *peer, const char *cause)
{
    drop_connection(link, peer);
    report(link, peer, cause);
}

bool iso_tcp_choose(const struct iso_tcp_peer *peer, unsigned wanted, unsigned *generation)
{
    *generation = (unsigned)iso_max(wanted, peer->generation);
    return peer->connection.fd < 0 || wanted > peer->generation;
}

static void stop_dialling(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    for (struct iso_tcp_attempt *each = LIST_FIRST(&link->attempts), *next; peer->dials > 0;
         each = next) {
        next = LIST_NEXT(each, others);
        if (each->peer == peer && each->route)
            iso_tcp_attempt_close(link, each);
    }
    for (unsigned i = 0; i < peer->route_count; i++)
        peer->routes[i].error = 0;
}

static void describe_connection(const struct iso_tcp_link *link, const struct iso_tcp_peer *peer)
{
    const struct iso_tcp_interface *interface =
        iso_tcp_interface_towards(&link->interfaces, &peer->via);
    iso_debug("traffic to PE %d goes over %s%s, by %s %s", peer->pe,
              peer->via.family == AF_UNIX ? "unix"
              : interface                 ? "tcp/"
                                          : "tcp",
              interface ? interface->name : "", peer->is_dialer ? "its" : "this PE's",
              peer->via.family == AF_UNIX ? "socket" : iso_tcp_address_format(&peer->via).chars);
}

void iso_tcp_adopt(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt, unsigned generation)
{
    struct iso_tcp_peer *peer = attempt->peer;
    bool replaces = peer->connection.fd >= 0;
    drop_connection(link, peer);
    peer->generation = (unsigned)iso_max(peer->generation, generation);
    peer->stale_below = generation + 1;
    peer->via = attempt->handshake.transcript.dialled;
    peer->is_dialer = attempt->route != NULL;
    iso_motion_look(attempt->watch.fd, &peer->motion); /* a handshake is no progress */
    iso_tcp_watch_move(&link->descriptors, &attempt->watch, &peer->connection);
    iso_tcp_attempt_close(link, attempt);
    stop_dialling(link, peer);
    if (iso_log.debug)
        describe_connection(link, peer);
    if (replaces)
        report(link, peer, "the PE has replaced the connection");
    else if (peer->outgoing.request)
        iso_tcp_write(link, peer);
}

void iso_tcp_reconnect(struct iso_link *base, int pe, unsigned generation, bool has_worked)
{
    (void)has_worked; /* is_moving has told slow from dead */
    struct iso_tcp_link *link = iso_tcp_link_of(base);
    struct iso_tcp_peer *peer = iso_tcp_peer_of(link, pe);
    /* The connection that brings word of a later generation is the peer's latest. */
    if (generation > peer->generation && link->receiving != peer)
        drop_connection(link, peer);
    peer->generation = (unsigned)iso_max(peer->generation, generation);
    peer->has_failed = false;
    if (peer->connection.fd < 0) /* so that the next send is taken, and dials again */
        iso_tcp_finish_message(peer, false);
}

void iso_tcp_locate(struct iso_link *base, int pe, struct iso_text *text)
{
    const struct iso_tcp_peer *peer = iso_tcp_peer_of(iso_tcp_link_of(base), pe);
    iso_tcp_describe_routes(peer, text);
    if (peer->connection.fd >= 0 && peer->is_dialer)
        iso_text_add(text, "%s (connected)", iso_tcp_address_format(&peer->via).chars);
}

void iso_tcp_peers_close(struct iso_tcp_link *link)
{
    while (!LIST_EMPTY(&link->attempts))
        iso_tcp_attempt_close(link, LIST_FIRST(&link->attempts));
    for (int pe = 0; link->peers && pe < link->config.n_pes; pe++) {
        struct iso_tcp_peer *peer = link->peers[pe];
        if (!peer)
            continue;
        iso_tcp_watch_close(&link->descriptors, &peer->connection);
        iso_tcp_finish_message(peer, false);
        iso_tcp_reader_close(&peer->reader);
        free(peer->routes);
        free(peer);
    }
    free((void *)link->peers);
    link->peers = NULL;
    link->latest = NULL;
}
