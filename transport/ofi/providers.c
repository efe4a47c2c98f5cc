#include "transport/ofi/providers.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "transport/ofi/state.h"

/* From 1.18, efa uses its card's RMA unasked. */
#define NEWEST_API FI_VERSION(1, 18)

/* The best first. The last stands for all others. */
static const struct iso_ofi_provider providers[] = {
    {"cxi", .has_own_network = true, .has_rma = true, .misses_events = true},
    {"efa", .has_own_network = true, .has_rma = true},
    {"opx", .has_own_network = true},
    {"verbs", .has_own_network = true, .has_rma = true},
    {"tcp"},
    {"", .misses_events = true}, /* udp's retransmissions have no event */
};

const struct iso_ofi_provider *iso_ofi_provider_of(const struct fi_info *info)
{
    const char *name = info->fabric_attr->prov_name;
    size_t length = strcspn(name, ";");
    const struct iso_ofi_provider *known = providers;
    while (known->name[0] &&
           (strlen(known->name) != length || strncmp(known->name, name, length) != 0))
        known++;
    return known;
}

/* No order is asked for, and every mode that the link can obey is offered. */
static int query(uint64_t caps, const char *provider, struct fi_info **list)
{
    struct fi_info *hints = iso_ofi.dupinfo(NULL);
    if (!hints)
        return -FI_ENOMEM;
    hints->caps = caps;
    hints->mode = FI_CONTEXT | FI_CONTEXT2;
    hints->ep_attr->type = FI_EP_RDM;
    hints->ep_attr->max_msg_size = ISO_OFI_LONGEST_MESSAGE;
    hints->domain_attr->threading = FI_THREAD_DOMAIN;
    hints->domain_attr->resource_mgmt = FI_RM_ENABLED;
    hints->domain_attr->mr_mode =
        FI_MR_LOCAL | FI_MR_VIRT_ADDR | FI_MR_ALLOCATED | FI_MR_PROV_KEY | FI_MR_ENDPOINT;
    hints->tx_attr->op_flags = caps & FI_RMA ? FI_DELIVERY_COMPLETE : 0;
    hints->fabric_attr->prov_name = (char *)provider;
    int result = iso_ofi.getinfo((uint32_t)iso_min(iso_ofi.version(), NEWEST_API), NULL, NULL, 0,
                                 hints, list);
    hints->fabric_attr->prov_name = NULL;
    iso_ofi.freeinfo(hints);
    return result;
}

static uint64_t messages_for(const struct iso_link_config *config)
{
    return FI_MSG | FI_REMOTE_COMM | (config->reaches_own_host ? FI_LOCAL_COMM : 0);
}

iso_status iso_ofi_list(const struct iso_link_config *config, struct fi_info **all)
{
    int result = query(messages_for(config), NULL, all);
    const char *named = getenv("FI_PROVIDER");
    if (result == -FI_ENODATA && named)
        return iso_fail("libfabric has no provider for FI_PROVIDER=%s on this host, or none with a "
                        "card that works; fi_info -t FI_EP_RDM lists those that it has",
                        named);
    return iso_ofi_check("fi_getinfo", result);
}

static bool is_usable(const struct iso_link_config *config, const struct fi_info *info)
{
    bool is_down = info->nic && info->nic->link_attr && info->nic->link_attr->state == FI_LINK_DOWN;
    return !is_down &&
           (config->may_admit_strangers || iso_ofi_provider_of(info)->has_own_network) &&
           strcmp(info->fabric_attr->name, "efa-direct") != 0;
}

static int nearness(const struct iso_link_config *config, const struct fi_info *info)
{
    const struct fi_bus_attr *bus = info->nic ? info->nic->bus_attr : NULL;
    if (!bus || bus->bus_type != FI_BUS_PCI || !config->nearness_of)
        return 0;
    char address[32];
    snprintf(address, sizeof address, "%04x:%02x:%02x.%x", bus->attr.pci.domain_id,
             bus->attr.pci.bus_id, bus->attr.pci.device_id, bus->attr.pci.function_id);
    return config->nearness_of(address);
}

/* Higher is better. Hosts must agree on the provider and the form of addresses, so those come
 * first.
 */
static long score(const struct iso_link_config *config, const struct fi_info *info)
{
    const struct iso_ofi_provider *provider = iso_ofi_provider_of(info);
    const char *device = info->domain_attr->name;
    bool reaches_out =
        provider->has_own_network ||
        (strcmp(device, "lo") != 0 && !(config->is_unreachable && config->is_unreachable(device)));
    long rank = providers + ISO_COUNT(providers) - provider;
    rank = 2 * rank + !strstr(info->fabric_attr->prov_name, ";ofi_rxd");
    rank = 2 * rank + reaches_out;
    rank = 2 * rank + (info->addr_format != FI_SOCKADDR_IN6 && info->addr_format != FI_SOCKADDR_IB);
    return is_usable(config, info) ? rank << 16 | nearness(config, info) : -1;
}

/* A card is listed once for each way to use it. Two interfaces need not be on one network, so only
 * cards that say where they are stand in for each other. */
static bool is_another_card(const struct fi_info *first, const struct fi_info *info)
{
    if (!iso_ofi_provider_of(info)->has_own_network || !info->nic ||
        strcmp(info->fabric_attr->name, first->fabric_attr->name) != 0 ||
        strcmp(info->fabric_attr->prov_name, first->fabric_attr->prov_name) != 0)
        return false;
    for (const struct fi_info *list = first; list != info; list = list->next)
        if (list->addr_format == info->addr_format &&
            strcmp(list->fabric_attr->name, info->fabric_attr->name) == 0 &&
            strcmp(list->domain_attr->name, info->domain_attr->name) == 0)
            return false;
    return true;
}

const struct fi_info *iso_ofi_best(const struct iso_link_config *config, const struct fi_info *list)
{
    const struct fi_info *equals[32];
    size_t count = 0;
    long best = -1;
    for (const struct fi_info *info = list; info; info = info->next) {
        long own = score(config, info);
        if (own > best) {
            best = own;
            equals[0] = info;
            count = 1;
        } else if (own == best && count > 0 && count < ISO_COUNT(equals) &&
                   is_another_card(equals[0], info)) {
            equals[count++] = info;
        }
    }
    return count > 0 ? equals[(size_t)config->local_rank % count] : NULL;
}

static iso_status take_best(const struct iso_link_config *config, struct fi_info *list,
                            struct fi_info **chosen)
{
    const struct fi_info *best = iso_ofi_best(config, list);
    struct fi_info *copy = best ? iso_ofi.dupinfo(best) : NULL;
    iso_ofi.freeinfo(list);
    if (!copy)
        return iso_fail("libfabric has no provider for this host's cards; check FI_PROVIDER, and "
                        "that fi_info -l lists cxi, efa or opx");
    iso_ofi.freeinfo(*chosen);
    *chosen = copy;
    return ISO_OK;
}

/* RMA is asked for only where it will be used, so that no other endpoint accepts remote writes. */
iso_status iso_ofi_choose(const struct iso_link_config *config, struct fi_info **chosen)
{
    struct fi_info *list = NULL;
    *chosen = NULL;
    if (iso_ofi_list(config, &list) != ISO_OK || take_best(config, list, chosen) != ISO_OK)
        return ISO_FAILED;
    bool has_rma =
        iso_ofi_provider_of(*chosen)->has_rma &&
        query(messages_for(config) | FI_RMA, (*chosen)->fabric_attr->prov_name, &list) == 0;
    return has_rma ? take_best(config, list, chosen) : ISO_OK;
}
