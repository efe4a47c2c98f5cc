/* A workaround: UCX tells nothing of a message until all of it has come, so over a slow TCP network
 * a live peer seems silent. This looks at the process's sockets instead, and tells a peer's by the
 * IP address that UCX's address for it contains. It can go when UCP reports an endpoint's progress,
 * or when the link no longer runs over TCP. */
#ifndef ISO_UCX_SOCKETS_H
#define ISO_UCX_SOCKETS_H

#include <stddef.h>

#include "transport/motion.h"

/* It starts as zeros. */
struct iso_ucx_sockets {
    struct iso_ucx_socket *by_fd;
    size_t room;
    uint64_t last_scan;
};

/* Whether bytes have lately moved to or from the host with that address of UCX's. */
bool iso_ucx_sockets_move(struct iso_ucx_sockets *sockets, const void *address, size_t bytes);

void iso_ucx_sockets_close(struct iso_ucx_sockets *sockets);

#endif
