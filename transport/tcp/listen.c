/* Listening sockets, and arrivals. Anybody may connect, so an arrival gets one of a few fixed slots
 * and a deadline. A PE's hello comes with its connection, and so it needs its slot for no time. */
#include <errno.h>
#include <netinet/tcp.h>
#include <sodium.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "base/arith.h"
#include "transport/site.h"
#include "transport/tcp/state.h"

/* Fewer than the slots, so that an arrival is polled again before others can push it out. */
#define ACCEPTS_PER_POLL 8

/* The system lowers this to its own limit. Every node may connect at once. */
#define BACKLOG 65535

static void note_stranger(struct iso_tcp_link *link, int fd)
{
    if (link->has_said_stranger)
        return;
    link->has_said_stranger = true;
    union iso_tcp_sockaddr from = {0};
    struct iso_tcp_address address = {AF_UNIX};
    if (getpeername(fd, &from.any, &(socklen_t){sizeof from}) != 0)
        return;
    if (from.any.sa_family != AF_UNIX)
        address = iso_tcp_address_from(&from.any);
    /* A scan of the cluster reaches every PE, and one line says enough. */
    (link->config.pe == 0 ? iso_say : iso_debug)(
        "warning: refused a connection from %s, which is not of this job; the job is unharmed, and "
        "others will be refused in silence",
        iso_tcp_address_format(&address).chars);
}

static void read_hello(struct iso_tcp_link *link, struct iso_tcp_watch *watch, uint32_t events)
{
    (void)events;
    struct iso_tcp_arrival *arrival = (struct iso_tcp_arrival *)watch;
    const struct iso_link_config *config = &link->config;
    ssize_t got = recv(watch->fd, (char *)&arrival->hello + arrival->filled,
                       sizeof arrival->hello - arrival->filled, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got > 0) {
        arrival->filled += (size_t)got;
        if (!iso_tcp_hello_is_plausible(&arrival->hello, arrival->filled, config->job, config->pe,
                                        config->n_pes))
            note_stranger(link, watch->fd);
        else if (arrival->filled == sizeof arrival->hello)
            iso_tcp_answer(link, arrival);
        else
            return;
    }
    iso_tcp_watch_close(&link->descriptors, watch);
}

/* NULL if there is no arrival. */
static struct iso_tcp_arrival *oldest_arrival(struct iso_tcp_link *link)
{
    for (unsigned i = 0; i < ISO_TCP_MAX_ARRIVALS; i++) {
        struct iso_tcp_arrival *each =
            &link->arrivals[(link->next_arrival + i) % ISO_TCP_MAX_ARRIVALS];
        if (each->watch.fd >= 0)
            return each;
    }
    return NULL;
}

static void set_deaf(struct iso_tcp_link *link, bool is_deaf)
{
    link->is_deaf = is_deaf;
    for (unsigned i = 0; i < link->listener_count; i++)
        iso_tcp_watch_for(&link->descriptors, &link->listeners[i].watch, is_deaf ? 0 : EPOLLIN);
}

/* The caller may be a stranger, and the shortage may pass, so it does not end the job. */
static void handle_shortage(struct iso_tcp_link *link, int error)
{
    struct iso_tcp_arrival *oldest = oldest_arrival(link);
    if (oldest) {
        iso_tcp_watch_close(&link->descriptors, &oldest->watch);
        return;
    }
    iso_tcp_note_shortage(link, "accept", error);
    set_deaf(link, true);
    iso_tcp_start_timer(link);
}

/* Linux gives it as this user namespace sees it. A listener's is that of whoever began to listen.
 */
static uid_t user_of(int fd)
{
    struct ucred peer;
    return getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){sizeof peer}) == 0
               ? peer.uid
               : (uid_t)-1;
}

/* The PEs may have changed their user since they started. Users that the namespace does not map
 * look alike, and are left to the handshake. */
static bool is_from_another_user(const struct iso_tcp_listener *listener, int fd)
{
    if (listener->address->family != AF_UNIX)
        return false;
    uid_t user = user_of(fd);
    return user != geteuid() && user != user_of(listener->watch.fd);
}

static void accept_some(struct iso_tcp_link *link, struct iso_tcp_watch *listener, uint32_t events)
{
    for (unsigned i = 0; i < ACCEPTS_PER_POLL; i++) {
        struct iso_tcp_watch accepted;
        if (!iso_tcp_open_accepted(&link->descriptors, &accepted, listener->fd)) {
            /* These come before the system looks whether anybody is waiting. */
            if (i == 0 && iso_tcp_is_shortage(errno))
                handle_shortage(link, errno);
            return;
        }
        if (is_from_another_user((struct iso_tcp_listener *)listener, accepted.fd)) {
            note_stranger(link, accepted.fd);
            iso_tcp_watch_close(&link->descriptors, &accepted);
            continue;
        }
        struct iso_tcp_arrival *arrival = &link->arrivals[link->next_arrival];
        iso_tcp_watch_close(&link->descriptors, &arrival->watch);
        *arrival = (struct iso_tcp_arrival){{read_hello}, (struct iso_tcp_listener *)listener};
        iso_tcp_watch_move(&link->descriptors, &accepted, &arrival->watch);
        read_hello(link, &arrival->watch, events);
        if (arrival->watch.fd >= 0) {
            link->next_arrival = (link->next_arrival + 1) % ISO_TCP_MAX_ARRIVALS;
            iso_tcp_start_timer(link);
        }
    }
}

bool iso_tcp_listen_tick(struct iso_tcp_link *link)
{
    if (link->is_deaf)
        set_deaf(link, false);
    for (unsigned i = 0; i < ISO_TCP_MAX_ARRIVALS; i++)
        if (link->arrivals[i].watch.fd >= 0 && ++link->arrivals[i].age > ISO_TCP_HANDSHAKE_TICKS)
            iso_tcp_watch_close(&link->descriptors, &link->arrivals[i].watch);
    return oldest_arrival(link) != NULL;
}

static bool set_tcp_options(int fd)
{
    /* Only a saving: the system then keeps connections that have sent nothing to itself. */
    int seconds = ISO_TCP_HANDSHAKE_TICKS * ISO_TCP_TICK / ISO_SECOND;
    if (setsockopt(fd, IPPROTO_TCP, TCP_DEFER_ACCEPT, &seconds, sizeof seconds) != 0)
        iso_debug("cannot set TCP_DEFER_ACCEPT: %m");
    /* Accepted sockets inherit the first. The second frees the ports of a job that has just ended.
     */
    return setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)) == 0 &&
           setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) == 0;
}

/* Returns 0 or the error. */
static int listen_at(struct iso_tcp_link *link, struct iso_tcp_address address)
{
    struct iso_tcp_listener *listener = &link->listeners[link->listener_count];
    *listener =
        (struct iso_tcp_listener){{accept_some}, &link->contact.addresses[link->listener_count]};
    if (!iso_tcp_open_socket(&link->descriptors, &listener->watch, address.family))
        return errno;
    int fd = listener->watch.fd;
    union iso_tcp_sockaddr name;
    socklen_t length = iso_tcp_address_to(&address, &name);
    if ((address.family != AF_UNIX && !set_tcp_options(fd)) || bind(fd, &name.any, length) != 0 ||
        listen(fd, BACKLOG) != 0 || getsockname(fd, &name.any, &length) != 0) {
        int error = errno;
        iso_tcp_watch_close(&link->descriptors, &listener->watch);
        return error;
    }
    link->contact.addresses[link->listener_count++] =
        address.family == AF_UNIX ? address : iso_tcp_address_from(&name.any);
    return 0;
}

/* Neighbours start at different ports. Port 0 has the system choose. */
static int listen_in_range(struct iso_tcp_link *link, struct iso_tcp_address address)
{
    const struct iso_link_config *config = &link->config;
    unsigned count = config->last_port - config->first_port + 1U;
    int error = EADDRINUSE;
    for (unsigned i = 0; i < count && (error == EADDRINUSE || error == EACCES); i++) {
        address.port = (uint16_t)(config->first_port + ((unsigned)config->pe + i) % count);
        error = listen_at(link, address);
    }
    return error;
}

/* A site's firewall may have been opened for UCX. */
static void heed_site(struct iso_link_config *config)
{
    const char *range = iso_site_value("UCX_TCP_PORT_RANGE");
    if (config->first_port || !range)
        return;
    char *end;
    unsigned long first = strtoul(range, &end, 10);
    unsigned long last = *end == '-' ? strtoul(end + 1, NULL, 10) : first;
    if (first > 0 && first <= last && last <= UINT16_MAX) {
        config->first_port = (uint16_t)first;
        config->last_port = (uint16_t)last;
    }
}

static iso_status listen_on_network(struct iso_tcp_link *link)
{
    const struct iso_link_config *config = &link->config;
    unsigned before = link->listener_count;
    iso_status status = ISO_OK;
    heed_site(&link->config);
    for (size_t i = 0; i < link->interfaces.chosen; i++) {
        const struct iso_tcp_interface *interface = &link->interfaces.all[i];
        if (link->listener_count == ISO_TCP_MAX_ADDRESSES)
            break;
        int error = listen_in_range(link, interface->address);
        if (config->first_port && (error == EADDRINUSE || error == EACCES))
            return iso_fail(
                "no port from %u to %u is free on %s; give ISOHEAP_TCP_PORTS a range from "
                "1024 up, with a port for each PE of a host, of which this one has %d",
                config->first_port, config->last_port, interface->name, config->local_pes);
        if (error) /* as for an IPv6 address that is still being checked */
            status = iso_fail("cannot listen on %s: %s", interface->name,
                              iso_tcp_error_format(error).chars);
    }
    return link->listener_count > before ? ISO_OK : status;
}

iso_status iso_tcp_listen(struct iso_tcp_link *link)
{
    const struct iso_link_config *config = &link->config;
    if (config->local_pes > 1) {
        struct iso_tcp_address address = {AF_UNIX};
        randombytes_buf(address.bytes, sizeof address.bytes);
        int error = listen_at(link, address);
        if (error)
            return iso_fail("cannot listen on a Unix socket: %s",
                            iso_tcp_error_format(error).chars);
    }
    return config->n_pes > config->local_pes ? listen_on_network(link) : ISO_OK;
}
