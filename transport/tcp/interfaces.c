#include "transport/tcp/interfaces.h"

#include <ifaddrs.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>
#include <unistd.h>

#include "base/log.h"
#include "base/os.h"
#include "transport/host.h"

#define SEPARATORS ", \t\r\n"

static bool is_ip(const struct ifaddrs *entry)
{
    return entry->ifa_addr && entry->ifa_netmask &&
           (entry->ifa_addr->sa_family == AF_INET || entry->ifa_addr->sa_family == AF_INET6);
}

static struct iso_tcp_interface describe(const struct ifaddrs *entry)
{
    const struct sockaddr_in6 *v6 = (const struct sockaddr_in6 *)entry->ifa_addr;
    bool is_scoped = v6->sin6_family == AF_INET6 && IN6_IS_ADDR_LINKLOCAL(&v6->sin6_addr);
    struct iso_tcp_interface interface = {
        .address = iso_tcp_address_from(entry->ifa_addr),
        .mask = iso_tcp_address_from(entry->ifa_netmask),
        .is_usable = (entry->ifa_flags & IFF_RUNNING) && !is_scoped,
        .is_loopback = entry->ifa_flags & IFF_LOOPBACK,
    };
    snprintf(interface.name, sizeof interface.name, "%s", entry->ifa_name);
    return interface;
}

static iso_status list_all(struct iso_tcp_interfaces *interfaces)
{
    struct ifaddrs *first;
    if (getifaddrs(&first) != 0)
        return iso_fail("cannot list this host's network interfaces: %m");
    size_t room = 1;
    for (const struct ifaddrs *entry = first; entry; entry = entry->ifa_next)
        room += is_ip(entry);
    interfaces->all = calloc(room, sizeof *interfaces->all);
    for (const struct ifaddrs *entry = first; entry && interfaces->all; entry = entry->ifa_next)
        if (is_ip(entry))
            interfaces->all[interfaces->count++] = describe(entry);
    freeifaddrs(first);
    return interfaces->all ? ISO_OK : iso_fail("malloc has no memory for a list of interfaces");
}

static bool lists(const char *list, const char *name)
{
    for (size_t length; *(list += strspn(list, SEPARATORS)); list += length) {
        length = strcspn(list, SEPARATORS);
        if (length == strlen(name) && strncasecmp(list, name, length) == 0)
            return true;
    }
    return false;
}

/* One address of each family is enough for an interface. */
static bool has_chosen_twin(const struct iso_tcp_interfaces *interfaces,
                            const struct iso_tcp_interface *interface)
{
    for (const struct iso_tcp_interface *other = interfaces->all; other < interface; other++)
        if (other->is_chosen && other->address.family == interface->address.family &&
            strcmp(other->name, interface->name) == 0)
            return true;
    return false;
}

/* Those that are in the list, or those that are not. The loopback must be named. */
static bool choose(struct iso_tcp_interfaces *interfaces, const char *list, bool listed)
{
    for (size_t i = 0; i < interfaces->count; i++) {
        struct iso_tcp_interface *each = &interfaces->all[i];
        each->is_chosen = each->is_usable && lists(list, each->name) == listed &&
                          (listed || !each->is_loopback) && !has_chosen_twin(interfaces, each);
        interfaces->chosen += each->is_chosen;
    }
    return interfaces->chosen > 0;
}

static bool choose_wanted(struct iso_tcp_interfaces *interfaces, const char *wanted)
{
    wanted += strspn(wanted, SEPARATORS);
    if (*wanted == '^')
        return choose(interfaces, wanted + 1, false);
    if (choose(interfaces, wanted, true))
        return true;
    /* A site that names only RDMA cards has said nothing of TCP. With no network at all, the other
     * hosts can only be containers on this one. */
    bool is_open = !*wanted || lists(wanted, "all") || iso_host_names_rdma_device(wanted);
    return is_open && (choose(interfaces, "", false) || choose(interfaces, "lo", true));
}

/* Faster is better, but a bridge is most often a container's. IPv4 wins a tie. */
static long merit_of(const struct iso_tcp_interface *interface)
{
    char path[64];
    uint64_t speed;
    snprintf(path, sizeof path, "/sys/class/net/%s/speed", interface->name);
    if (!iso_read_number(path, "", &speed) || speed > INT32_MAX)
        speed = 0;
    snprintf(path, sizeof path, "/sys/class/net/%s/bridge", interface->name);
    bool is_last_resort = interface->is_loopback || access(path, F_OK) == 0;
    return (is_last_resort ? 0 : 2 * (long)speed + 2) + (interface->address.family == AF_INET);
}

static int compare(const void *first, const void *second)
{
    const struct iso_tcp_interface *a = first;
    const struct iso_tcp_interface *b = second;
    if (a->is_chosen != b->is_chosen)
        return a->is_chosen ? -1 : 1;
    return a->merit != b->merit ? (a->merit > b->merit ? -1 : 1) : strcmp(a->name, b->name);
}

static iso_status explain_no_choice(const struct iso_tcp_interfaces *interfaces, const char *wanted)
{
    if (!wanted)
        return iso_fail("this host has no network interface that is up and has an address");
    struct iso_text names = {0};
    for (size_t i = 0; i < interfaces->count; i++)
        if (interfaces->all[i].is_usable && !lists(names.chars, interfaces->all[i].name))
            iso_text_add(&names, "%s%s", names.length ? ", " : "", interfaces->all[i].name);
    return iso_fail("UCX_NET_DEVICES=%.*s leaves no interface that is up and has an address; this "
                    "host has %s",
                    (int)strcspn(wanted, "\r\n"), wanted, names.length ? names.chars : "none");
}

iso_status iso_tcp_interfaces_open(struct iso_tcp_interfaces *interfaces, const char *wanted)
{
    *interfaces = (struct iso_tcp_interfaces){0};
    if (list_all(interfaces) != ISO_OK)
        return ISO_FAILED;
    if (!choose_wanted(interfaces, wanted ? wanted : ""))
        return explain_no_choice(interfaces, wanted);
    for (size_t i = 0; i < interfaces->count; i++)
        if (interfaces->all[i].is_chosen)
            interfaces->all[i].merit = merit_of(&interfaces->all[i]);
    qsort(interfaces->all, interfaces->count, sizeof *interfaces->all, compare);
    return ISO_OK;
}

void iso_tcp_interfaces_close(struct iso_tcp_interfaces *interfaces)
{
    free(interfaces->all);
    *interfaces = (struct iso_tcp_interfaces){0};
}

bool iso_tcp_interfaces_have(const struct iso_tcp_interfaces *interfaces,
                             const struct iso_tcp_address *address)
{
    for (size_t i = 0; i < interfaces->count; i++) {
        const struct iso_tcp_address *own = &interfaces->all[i].address;
        if (own->family == address->family &&
            memcmp(own->bytes, address->bytes, sizeof own->bytes) == 0)
            return true;
    }
    return false;
}

const struct iso_tcp_interface *
iso_tcp_interface_towards(const struct iso_tcp_interfaces *interfaces,
                          const struct iso_tcp_address *address)
{
    for (size_t i = 0; i < interfaces->chosen; i++) {
        const struct iso_tcp_interface *each = &interfaces->all[i];
        unsigned difference = each->address.family ^ address->family;
        for (size_t n = 0; n < sizeof address->bytes; n++)
            difference |= (each->address.bytes[n] ^ address->bytes[n]) & each->mask.bytes[n];
        if (difference == 0)
            return each;
    }
    return NULL;
}
