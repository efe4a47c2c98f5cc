#include "transport/ucx/sockets.h"

#include <dirent.h>
#include <netinet/in.h>
#include <string.h>

#include "base/os.h"
#include "transport/allocate.h"

/* The transport asks about all its peers in a row, and one scan serves for them. */
#define SCAN_LASTS (20 * ISO_MS)

struct iso_ucx_socket {
    union peer {
        struct sockaddr any;
        struct sockaddr_in v4;
        struct sockaddr_in6 v6;
    } peer;
    struct iso_motion seen;
    bool has_moved;
};

static void look_at(struct iso_ucx_sockets *sockets, int fd)
{
    union peer peer;
    memset(&peer, 0, sizeof peer);
    if (getpeername(fd, &peer.any, &(socklen_t){sizeof peer}) != 0 ||
        (peer.any.sa_family != AF_INET && peer.any.sa_family != AF_INET6))
        return;
    /* The launcher's connection is to the loopback, whose address every host has. */
    if (peer.any.sa_family == AF_INET ? ntohl(peer.v4.sin_addr.s_addr) >> 24 == IN_LOOPBACKNET
                                      : IN6_IS_ADDR_LOOPBACK(&peer.v6.sin6_addr))
        return;
    if ((size_t)fd >= sockets->room) {
        size_t room = 2 * (size_t)fd + 1;
        sockets->by_fd = iso_net_reallocate(sockets->by_fd, room * sizeof *sockets->by_fd);
        memset(sockets->by_fd + sockets->room, 0, (room - sockets->room) * sizeof *sockets->by_fd);
        sockets->room = room;
    }
    struct iso_ucx_socket *socket = &sockets->by_fd[fd];
    struct iso_motion before = socket->seen;
    bool has_moved = iso_motion_look(fd, &socket->seen);
    /* Counts that have fallen are another connection's. */
    socket->has_moved = has_moved && socket->seen.incoming >= before.incoming &&
                        socket->seen.outgoing >= before.outgoing;
    socket->peer = peer;
}

static void scan(struct iso_ucx_sockets *sockets)
{
    for (size_t fd = 0; fd < sockets->room; fd++)
        sockets->by_fd[fd].has_moved = false;
    DIR *folder = opendir("/proc/thread-self/fd");
    if (!folder)
        return;
    for (const struct dirent *entry; (entry = readdir(folder));)
        if (entry->d_name[0] != '.')
            look_at(sockets, (int)strtol(entry->d_name, NULL, 10));
    closedir(folder);
}

bool iso_ucx_sockets_move(struct iso_ucx_sockets *sockets, const void *address, size_t bytes)
{
    if (iso_now() - sockets->last_scan > SCAN_LASTS) {
        scan(sockets);
        sockets->last_scan = iso_now();
    }
    for (size_t fd = 0; fd < sockets->room; fd++) {
        const union peer *peer = &sockets->by_fd[fd].peer;
        if (sockets->by_fd[fd].has_moved &&
            (peer->any.sa_family == AF_INET
                 ? memmem(address, bytes, &peer->v4.sin_addr, sizeof peer->v4.sin_addr)
                 : memmem(address, bytes, &peer->v6.sin6_addr, sizeof peer->v6.sin6_addr)))
            return true;
    }
    return false;
}

void iso_ucx_sockets_close(struct iso_ucx_sockets *sockets)
{
    free(sockets->by_fd);
    *sockets = (struct iso_ucx_sockets){0};
}
