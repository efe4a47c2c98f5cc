/* This host's network interfaces: which to listen on, and how promising a peer's address is. */
#ifndef ISO_TCP_INTERFACES_H
#define ISO_TCP_INTERFACES_H

#include <net/if.h>

#include "base/status.h"
#include "transport/tcp/address.h"

/* One address of an interface. */
struct iso_tcp_interface {
    char name[IF_NAMESIZE];
    struct iso_tcp_address address;
    struct iso_tcp_address mask;
    bool is_usable; /* it is running, and the address means the same on every link */
    bool is_loopback;
    bool is_chosen;
    long merit; /* of one that is chosen */
};

struct iso_tcp_interfaces {
    struct iso_tcp_interface *all; /* those that are chosen first, from best to worst */
    size_t count;
    size_t chosen;
};

/* `wanted` is NULL, or a value of UCX_NET_DEVICES. Fails if that leaves nothing to choose. */
iso_status iso_tcp_interfaces_open(struct iso_tcp_interfaces *interfaces, const char *wanted);
void iso_tcp_interfaces_close(struct iso_tcp_interfaces *interfaces);

/* Whether this host has that address too, as it has a container bridge's. */
bool iso_tcp_interfaces_have(const struct iso_tcp_interfaces *interfaces,
                             const struct iso_tcp_address *address);

/* The chosen interface whose subnet has the address, or NULL. */
const struct iso_tcp_interface *
iso_tcp_interface_towards(const struct iso_tcp_interfaces *interfaces,
                          const struct iso_tcp_address *address);

#endif
