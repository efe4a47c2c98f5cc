/* Where a PE listens, in the form that it publishes: a port at an IPv4 or IPv6 address, or a Unix
 * socket with a random name in the abstract namespace, which leaves no file behind. */
#ifndef ISO_TCP_ADDRESS_H
#define ISO_TCP_ADDRESS_H

#include <netinet/in.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/un.h>

struct iso_tcp_address {
    uint16_t family;
    uint16_t port;
    uint8_t bytes[16]; /* those that the family does not use are zero */
};

union iso_tcp_sockaddr {
    struct sockaddr any;
    struct sockaddr_in v4;
    struct sockaddr_in6 v6;
    struct sockaddr_un local;
};

/* From one of AF_INET or AF_INET6. */
struct iso_tcp_address iso_tcp_address_from(const struct sockaddr *from);
socklen_t iso_tcp_address_to(const struct iso_tcp_address *address, union iso_tcp_sockaddr *to);

struct iso_tcp_address_text {
    char chars[INET6_ADDRSTRLEN + sizeof " port 65535"];
};

struct iso_tcp_address_text iso_tcp_address_format(const struct iso_tcp_address *address);

#endif
