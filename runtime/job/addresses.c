#include "runtime/job/addresses.h"

#include <ifaddrs.h>
#include <net/if.h>
#include <netinet/in.h>
#include <stdlib.h>
#include <string.h>

#include "base/log.h"

#define MAX_ADDRESSES 64
#define HOSTS_COMPARED 3

/* Those of a few other hosts. */
static struct {
    size_t count;
    in_addr_t addresses[HOSTS_COMPARED * (MAX_ADDRESSES + 1)];
} others;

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

void iso_addresses_publish(struct iso_boot *boot)
{
    in_addr_t addresses[MAX_ADDRESSES + 1] = {INADDR_ANY}; /* so that it is never empty */
    if (boot->group.local_rank == 0 && boot->group.local_size < boot->group.size)
        iso_boot_publish(boot, "addresses", addresses,
                         (1 + list_addresses(NULL, addresses + 1)) * sizeof *addresses);
}

void iso_addresses_compare(struct iso_boot *boot)
{
    others.count = 0;
    if (boot->nodes == 1)
        return;
    for (int step = 1; boot->group.local_rank == 0 && step < boot->nodes && step <= HOSTS_COMPARED;
         step++) {
        size_t bytes;
        int leader = boot->leaders[(boot->own_node + step) % boot->nodes];
        in_addr_t *theirs = iso_boot_look_up(boot, leader, "addresses", &bytes);
        for (size_t i = 0; i < bytes / sizeof *theirs && i <= MAX_ADDRESSES; i++)
            others.addresses[others.count++] = theirs[i];
        free(theirs);
    }
    iso_boot_node_broadcast(boot, 0, &others, sizeof others);
}

bool iso_addresses_are_repeated(const char *interface)
{
    in_addr_t own[MAX_ADDRESSES];
    if (others.count == 0 || list_addresses(interface, own) == 0)
        return false;
    for (size_t i = 0; i < others.count; i++)
        if (others.addresses[i] == own[0]) /* the one that UCX uses */
            return true;
    return false;
}
