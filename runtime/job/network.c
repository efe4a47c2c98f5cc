#include "runtime/job/network.h"

#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/log.h"
#include "base/os.h"
#include "base/own_calls.h"
#include "base/settings.h"
#include "base/size.h"
#include "runtime/comm/am/am.h"
#include "runtime/comm/facts.h"
#include "runtime/comm/network.h"
#include "runtime/exit/unsupervised.h"
#include "runtime/job/addresses.h"
#include "runtime/job/affinity.h"
#include "runtime/job/memory.h"
#include "runtime/job/network_choice.h"
#include "runtime/job/network_keys.h"
#include "transport/net.h"

static struct {
    struct iso_boot *boot;
    uint64_t job;
    struct iso_choice choice;
    char failure[ISO_FAILURE_SIZE]; /* of a choice that is not final */
    bool has_lone_keys;
    struct iso_link *link;
    char *(*bases)[ISO_REGION_COUNT]; /* of this node's PEs */
    int asked_about;                  /* the PE of the look-up in progress */
    uint64_t asked_since;             /* or 0 */
} network;

void iso_network_prepare(struct iso_boot *boot)
{
    network.boot = boot;
}

void iso_network_choose(uint64_t job, unsigned links)
{
    network.job = job;
    network.choice =
        iso_choice_make(links, network.boot->group.local_size == network.boot->group.size);
    if (network.choice.may_admit_strangers) /* the link over sockets finds out by itself */
        iso_addresses_compare(network.boot);
}

/* The transport makes one at a time, and meanwhile cannot notice that anything is lost. */
static void *look_up(int about, int publisher, const char *key, size_t *bytes)
{
    __atomic_store_n(&network.asked_about, about, __ATOMIC_RELAXED);
    __atomic_store_n(&network.asked_since, iso_now(), __ATOMIC_RELEASE);
    void *data = iso_boot_look_up(network.boot, publisher, key, bytes);
    __atomic_store_n(&network.asked_since, 0, __ATOMIC_RELAXED);
    return data;
}

void iso_network_check_launcher(void)
{
    uint64_t timeout = iso_settings[ISO_SET_PEER_TIMEOUT].number;
    uint64_t since = __atomic_load_n(&network.asked_since, __ATOMIC_ACQUIRE);
    if (timeout && since && iso_now() - since > timeout * ISO_SECOND)
        iso_fatal_network("lost PE %d: the launcher has not said where it is within "
                          "ISOHEAP_PEER_TIMEOUT=%u seconds; a host or the network has failed",
                          __atomic_load_n(&network.asked_about, __ATOMIC_RELAXED),
                          (unsigned)timeout);
}

static void *address_of(int pe, size_t *bytes)
{
    return look_up(pe, pe, "link", bytes);
}

static void host_of(int pe, char *name, size_t room)
{
    size_t bytes;
    char *published = look_up(pe, iso_facts->pes[pe].host, "host", &bytes);
    snprintf(name, room, "%.*s", (int)bytes, published);
    free(published);
}

static bool is_on_this_host(int pe)
{
    return iso_facts->pes[pe].host == iso_facts->pes[iso_facts->pe].host;
}

/* Hosts probe each other in a ring, so that one which nobody talks to is still missed. */
static int next_host(void)
{
    const struct iso_boot *boot = network.boot;
    if (boot->group.local_rank != 0 || boot->nodes == 1)
        return -1;
    return boot->leaders[(boot->own_node + 1) % boot->nodes];
}

static bool has_lone_keys(void)
{
    return __atomic_load_n(&network.has_lone_keys, __ATOMIC_RELAXED);
}

const char *iso_network_describe(void)
{
    static char text[256];
    const struct iso_link_driver *driver = network.choice.driver;
    const char *used = network.link && network.link->provider ? network.link->resources : "";
    snprintf(text, sizeof text, "%s, with %s %s%s%.*s", driver->name, driver->library,
             driver->version(), used[0] ? " over " : "", (int)strcspn(used, " "), used);
    return text;
}

const char *iso_network_resources(void)
{
    return network.link->resources;
}

static struct iso_link_config configure(int nodes, bool reaches_own_host)
{
    uint64_t ports = iso_settings[ISO_SET_TCP_PORTS].number;
    return (struct iso_link_config){
        .pe = iso_facts->pe,
        .n_pes = iso_facts->n_pes,
        .nodes = nodes,
        .local_pes = network.boot->group.local_size,
        .job = network.job,
        .reaches_own_host = reaches_own_host,
        .must_poll = iso_settings[ISO_SET_POLL].number,
        .local_rank = network.boot->group.local_rank,
        .peer_timeout = iso_settings[ISO_SET_PEER_TIMEOUT].number * ISO_SECOND,
        .may_admit_strangers = network.choice.may_admit_strangers,
        .first_port = (uint16_t)(ports >> 16),
        .last_port = (uint16_t)ports,
        .secret_key = iso_node_keys_secret(),
        .address_of = address_of,
        .is_on_this_host = is_on_this_host,
        .public_key_of = iso_node_keys_public_of,
        .has_lone_keys = has_lone_keys,
        .is_unreachable = iso_addresses_are_repeated,
        .note_pinned = iso_memory_note_pinned,
        .nearness_of = iso_affinity_nearness_of,
    };
}

static iso_status open_link(int nodes, bool reaches_own_host)
{
    if (network.link)
        return ISO_OK;
    if (!iso_facts->pes) /* as in isoheap-info */
        return iso_choice_open_idle(iso_choice_alone().driver, &network.link);
    struct iso_link_config config = configure(nodes, reaches_own_host);
    iso_status status = network.choice.driver->open(&config, &network.link);
    if (status == ISO_OK || network.choice.is_final)
        return status;
    /* This one carries nothing. It takes the PE as far as the last vote, where all hear of it. */
    snprintf(network.failure, sizeof network.failure, "%s", iso_failure());
    config.n_pes = config.local_pes = 1;
    config.pe = 0;
    return iso_choice_last_resort()->open(&config, &network.link);
}

/* It goes with the reservation. */
static iso_status map_plain_memory(void *start, size_t bytes)
{
    int flags = MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED | MAP_NORESERVE;
    return iso_mmap(start, bytes, PROT_READ | PROT_WRITE, flags, -1, 0) != MAP_FAILED
               ? ISO_OK
               : iso_fail("cannot map %s of private memory: %m", iso_size_format(bytes).chars);
}

iso_status iso_network_allocate(void *start, size_t bytes)
{
    if (open_link(iso_facts->n_pes, true) != ISO_OK)
        return ISO_FAILED;
    if (!network.link->ops->allocate)
        return map_plain_memory(start, bytes);
    if (iso_network)
        iso_net_lock_link(iso_network);
    iso_status status = network.link->ops->allocate(network.link, start, bytes);
    if (iso_network)
        iso_net_unlock_link(iso_network);
    return status;
}

static iso_status describe_memory(struct iso_node_memory *memory)
{
    const struct iso_group *group = &network.boot->group;
    bool is_shared = iso_facts->shares_heap;
    *memory = (struct iso_node_memory){is_shared ? (unsigned)group->local_size : 1,
                                       is_shared ? (unsigned)group->local_rank : 0};
    memory->bases = network.bases = calloc(memory->ranks, sizeof *network.bases);
    if (!network.bases)
        return iso_fail("malloc has no memory for a table of %u PEs", memory->ranks);
    for (unsigned region = 0; region < ISO_REGION_COUNT; region++) {
        memory->sizes[region] = iso_facts->regions[region].size;
        for (unsigned rank = 0; rank < memory->ranks; rank++)
            network.bases[rank][region] =
                iso_mapped(is_shared ? network.boot->local_pes[rank] : iso_facts->pe,
                           (struct iso_place){0, region});
    }
    return ISO_OK;
}

static unsigned regions_that_neighbours_map(void)
{
    bool maps_globals = !iso_facts->unmapped_globals && iso_facts->one_program;
    return (1U << (maps_globals ? ISO_REGION_COUNT : ISO_REGION_GLOBALS)) - 1;
}

static int node_of(int pe)
{
    return iso_node_of(pe);
}

iso_status iso_network_start(int nodes)
{
    char host[256] = "";
    if (gethostname(host, sizeof host - 1) != 0)
        return iso_fail("gethostname: %m");
    if (open_link(nodes, !iso_facts->shares_heap || iso_facts->unmapped_globals) != ISO_OK)
        return ISO_FAILED;
    iso_boot_publish(network.boot, "link", network.link->address, network.link->address_size);
    if (network.boot->group.local_rank == 0)
        iso_boot_publish(network.boot, "host", host, strlen(host) + 1);

    struct iso_net_config config = {
        .link = network.link,
        .pe = iso_facts->pe,
        .n_pes = iso_facts->n_pes,
        .now = iso_now,
        .first_number = network.job % UINT32_MAX, /* so that jobs wrap early and late alike */
        .batching = iso_settings[ISO_SET_BATCH].number,
        .peer_timeout = iso_settings[ISO_SET_PEER_TIMEOUT].number * ISO_SECOND,
        .ring_pe = next_host(),
        .node_of = node_of,
        .shared_regions = regions_that_neighbours_map(),
        .message_handler = iso_am_deliver,
        .note_pinned = iso_memory_note_pinned,
        .host_of = host_of,
        .postpones_loss = iso_life_note_loss,
        .place_thread = iso_affinity_place_thread,
    };
    return describe_memory(&config.memory) == ISO_OK ? iso_net_open(&config, &iso_network)
                                                     : ISO_FAILED;
}

void iso_network_keep_addresses(void)
{
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        iso_boot_keep(network.boot, pe, "link");
        if (iso_facts->pes[pe].host == pe)
            iso_boot_keep(network.boot, pe, "host");
    }
}

void iso_network_expect_answers(void)
{
    if (iso_network)
        iso_net_expect_answers(iso_network);
}

void iso_network_grow_heap(void)
{
    if (iso_network)
        iso_net_resize_region(iso_network, ISO_REGION_HEAP,
                              iso_facts->regions[ISO_REGION_HEAP].size);
}

void iso_network_close(void)
{
    if (iso_network)
        iso_net_close(iso_network);
    if (network.link)
        network.link->ops->close(network.link);
    free((void *)network.bases);
    iso_network = NULL;
    network.link = NULL;
    network.bases = NULL;
    network.failure[0] = '\0';
    network.has_lone_keys = false;
    iso_node_keys_forget();
}

struct iso_network_findings iso_network_find(void)
{
    const struct iso_link_driver *driver = network.choice.driver;
    struct iso_network_version own = {.pe = iso_facts->pe};
    if (driver != iso_choice_last_resort()) /* whose wire format is Isoheap's own */
        snprintf(own.number, sizeof own.number, "%s", driver->version());
    if (network.link->provider)
        snprintf(own.provider, sizeof own.provider, "%s", network.link->provider);
    return (struct iso_network_findings){
        .least = own,
        .greatest = own,
        .low_pin_limit = {network.boot->nodes > 1 ? iso_choice_low_pin_limit() : 0, own.pe},
        .failed_to_open = {network.failure[0] != '\0', own.pe},
        .admits_strangers = network.link->admits_strangers,
        .has_lone_keys = iso_node_keys_are_lone(),
    };
}

/* Versions that differ only after their last point can talk, if they have one provider. */
static int compare_series(const struct iso_network_version *a, const struct iso_network_version *b)
{
    const char *last_point = strrchr(a->number, '.');
    if (strcmp(a->provider, b->provider) != 0)
        return strcmp(a->provider, b->provider);
    return strncmp(a->number, b->number,
                   last_point ? (size_t)(last_point - a->number) + 1 : sizeof a->number);
}

static void keep_extreme(struct iso_network_version *into, const struct iso_network_version *from,
                         int direction)
{
    int order = direction * compare_series(from, into);
    if (from->number[0] && (!into->number[0] || order > 0 || (order == 0 && from->pe < into->pe)))
        *into = *from;
}

static void keep_lowest(struct iso_network_finding *into, const struct iso_network_finding *from)
{
    if (from->value && (!into->value || from->pe < into->pe))
        *into = *from;
}

void iso_network_merge(struct iso_network_findings *into, const struct iso_network_findings *from)
{
    keep_extreme(&into->least, &from->least, -1);
    keep_extreme(&into->greatest, &from->greatest, 1);
    keep_lowest(&into->low_pin_limit, &from->low_pin_limit);
    keep_lowest(&into->failed_to_open, &from->failed_to_open);
    into->admits_strangers |= from->admits_strangers;
    into->has_lone_keys |= from->has_lone_keys;
}

static void warn(const struct iso_network_findings *all)
{
    static bool has_warned; /* a program may start the library many times */
    if (has_warned)
        return;
    has_warned = true;
    if (all->low_pin_limit.value)
        iso_say(
            "warning: ulimit -l lets PE %ld pin only %s, too little for RDMA, so the job uses a "
            "slower network; set it to unlimited on every host",
            all->low_pin_limit.pe, iso_size_format(all->low_pin_limit.value).chars);
    if (all->admits_strangers)
        iso_say(
            "warning: ISOHEAP_LINK=%s runs over %s here, where anybody who can reach a PE's port "
            "can read and write its memory; unset it to keep strangers out",
            network.choice.driver->name, strstr(all->least.provider, "udp") ? "UDP" : "TCP");
}

static iso_status choose_again(long first_to_fail)
{
    bool loses_speed = network.boot->nodes > 1 && iso_settings[ISO_SET_LINK].number == 0;
    if (first_to_fail == iso_facts->pe)
        (loses_speed ? iso_say : iso_debug)(
            "warning: the %s link does not open, so the job takes a slower one, as it does at once "
            "with ISOHEAP_LINK=tcp: %s",
            network.choice.driver->name, network.failure);
    iso_choice_withdraw(network.choice.driver);
    return ISO_TAKEN;
}

iso_status iso_network_judge(const struct iso_network_findings *all)
{
    if (all->failed_to_open.value)
        return choose_again(all->failed_to_open.pe);
    __atomic_store_n(&network.has_lone_keys, all->has_lone_keys, __ATOMIC_RELAXED);
    if (compare_series(&all->least, &all->greatest) == 0) {
        if (iso_facts->pe == 0)
            warn(all);
        return ISO_OK;
    }
    bool is_in_order = all->least.pe < all->greatest.pe;
    const struct iso_network_version *first = is_in_order ? &all->least : &all->greatest;
    const struct iso_network_version *second = is_in_order ? &all->greatest : &all->least;
    const char *library = network.choice.driver->library;
    if (strcmp(first->provider, second->provider) != 0)
        return iso_fail(
            "PE %d has %s's provider %s but PE %d has %s, and they cannot talk; give all "
            "PEs the same FI_PROVIDER and the same %s",
            first->pe, library, first->provider, second->pe, second->provider, library);
    return iso_fail("PE %d has loaded %s %s but PE %d has %s %s, and they cannot talk; install "
                    "the same version on all hosts, and check LD_PRELOAD there",
                    first->pe, library, first->number, second->pe, library, second->number);
}
