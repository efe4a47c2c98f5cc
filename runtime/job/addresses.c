#include "runtime/job/addresses.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdlib.h>

#include "base/log.h"
#include "runtime/boot/boot.h"
#include "runtime/comm/facts.h"

#define MAX_ADDRESSES 64
#define HOSTS_COMPARED 3

/* The IPv4 addresses of one interface, or with NULL of all, but for the loopback's. */
static size_t list_addresses(const char *interface, in_addr_t *addresses)
{
    struct ifaddrs *all;
    size_t count = 0;
    if (getifaddrs(&all) != 0) {
        iso_debug("cannot list this host's addresses: %m");
        return 0;
    }
    for (const struct ifaddrs *each = all; each && count < MAX_ADDRESSES; each = each->ifa_next)
        if (each->ifa_addr && each->ifa_addr->sa_family == AF_INET &&
            !(each->ifa_flags & IFF_LOOPBACK) &&
            (!interface || strcmp(interface, each->ifa_name) == 0))
            addresses[count++] = ((const struct sockaddr_in *)each->ifa_addr)->sin_addr.s_addr;
    freeifaddrs(all);
    return count;
}

void iso_addresses_publish(void)
{
    in_addr_t addresses[MAX_ADDRESSES + 1] = {INADDR_ANY}; /* so that it is never empty */
    if (iso_boot.group.local_rank == 0 && iso_boot.group.local_size < iso_boot.group.size)
        iso_boot_publish("addresses", addresses,
                         (1 + list_addresses(NULL, addresses + 1)) * sizeof *addresses);
}

static bool host_has(int host, in_addr_t address)
{
    size_t bytes;
    in_addr_t *theirs = iso_boot_look_up(host, "addresses", &bytes);
    bool found = false;
    for (size_t i = 0; i < bytes / sizeof *theirs; i++)
        found |= theirs[i] == address;
    free(theirs);
    return found;
}

bool iso_addresses_are_repeated(const char *interface)
{
    in_addr_t own[MAX_ADDRESSES];
    if (iso_boot.group.local_size == iso_boot.group.size || list_addresses(interface, own) == 0)
        return false;
    int own_host = iso_facts->pes[iso_facts->pe].host;
    for (int step = 1, compared = 0; step < iso_facts->n_pes && compared < HOSTS_COMPARED; step++) {
        int pe = (own_host + step) % iso_facts->n_pes;
        if (iso_facts->pes[pe].host != pe)
            continue;
        if (host_has(pe, own[0])) /* the one that UCX uses */
            return true;
        compared++;
    }
    return false;
}
