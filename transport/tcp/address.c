#include "transport/tcp/address.h"

#include <arpa/inet.h>
#include <stdio.h>
#include <string.h>

struct iso_tcp_address iso_tcp_address_from(const struct sockaddr *from)
{
    struct iso_tcp_address address = {from->sa_family};
    if (from->sa_family == AF_INET) {
        const struct sockaddr_in *v4 = (const struct sockaddr_in *)from;
        address.port = ntohs(v4->sin_port);
        memcpy(address.bytes, &v4->sin_addr, sizeof v4->sin_addr);
    } else {
        const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)from;
        address.port = ntohs(v6->sin6_port);
        memcpy(address.bytes, &v6->sin6_addr, sizeof v6->sin6_addr);
    }
    return address;
}

socklen_t iso_tcp_address_to(const struct iso_tcp_address *address, union iso_tcp_sockaddr *to)
{
    if (address->family == AF_INET) {
        to->v4 = (struct sockaddr_in){.sin_family = AF_INET, .sin_port = htons(address->port)};
        memcpy(&to->v4.sin_addr, address->bytes, sizeof to->v4.sin_addr);
        return sizeof to->v4;
    }
    if (address->family == AF_INET6) {
        to->v6 = (struct sockaddr_in6){.sin6_family = AF_INET6, .sin6_port = htons(address->port)};
        memcpy(&to->v6.sin6_addr, address->bytes, sizeof to->v6.sin6_addr);
        return sizeof to->v6;
    }
    to->local = (struct sockaddr_un){AF_UNIX};
    char *end = stpcpy(to->local.sun_path + 1, "isoheap-");
    for (size_t i = 0; i < sizeof address->bytes; i++)
        end += sprintf(end, "%02x", address->bytes[i]);
    return (socklen_t)(end - (char *)to);
}

struct iso_tcp_address_text iso_tcp_address_format(const struct iso_tcp_address *address)
{
    struct iso_tcp_address_text text = {"a Unix socket"};
    char host[INET6_ADDRSTRLEN];
    if (address->family != AF_UNIX && inet_ntop(address->family, address->bytes, host, sizeof host))
        snprintf(text.chars, sizeof text.chars, "%s port %u", host, address->port);
    return text;
}
