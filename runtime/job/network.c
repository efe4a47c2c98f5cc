#include "runtime/job/network.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/log.h"
#include "base/os.h"
#include "base/settings.h"
#include "base/size.h"
#include "runtime/boot/boot.h"
#include "runtime/comm/facts.h"
#include "runtime/comm/network.h"
#include "runtime/job/addresses.h"
#include "runtime/job/affinity.h"
#include "runtime/job/memory.h"
#include "transport/net.h"
#include "transport/ucx/link.h"

static struct {
    struct iso_link *link;
    char *(*bases)[ISO_REGION_COUNT]; /* of this node's PEs */
} network;

static void *address_of(int pe)
{
    size_t bytes;
    return iso_boot_look_up(pe, "ucx", &bytes);
}

static void host_of(int pe, char *name, size_t room)
{
    size_t bytes;
    char *published = iso_boot_look_up(iso_facts->pes[pe].host, "host", &bytes);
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
    if (iso_boot.group.local_rank != 0)
        return -1;
    for (int pe = iso_facts->pe + 1; pe < iso_facts->n_pes; pe++)
        if (iso_facts->pes[pe].host == pe)
            return pe;
    return iso_facts->pe == 0 ? -1 : 0;
}

const char *iso_network_version(void)
{
    return iso_ucx_version();
}

/* Outside a job, as in isoheap-info, the link is one that will carry nothing. */
static iso_status open_link(int nodes, bool needs_shared_memory)
{
    if (network.link)
        return ISO_OK;
    struct iso_ucx_config config = {1, 1, 1, true};
    if (iso_facts->pes)
        config = (struct iso_ucx_config){
            .n_pes = iso_facts->n_pes,
            .nodes = nodes,
            .local_pes = iso_boot.group.local_size,
            .needs_shared_memory = needs_shared_memory,
            .must_poll = iso_settings[ISO_SET_POLL].number,
            .address_of = address_of,
            .is_on_this_host = is_on_this_host,
            .is_unreachable = iso_addresses_are_repeated,
            .note_pinned = iso_memory_note_pinned,
        };
    return iso_ucx_open(&config, &network.link);
}

const char *iso_network_resources(void)
{
    return open_link(1, true) == ISO_OK ? iso_ucx_resources(network.link) : NULL;
}

iso_status iso_network_allocate(void *start, size_t bytes)
{
    if (open_link(iso_facts->n_pes, true) != ISO_OK)
        return ISO_FAILED;
    if (iso_network)
        iso_net_lock_link(iso_network);
    iso_status status = iso_ucx_allocate(network.link, start, bytes);
    if (iso_network)
        iso_net_unlock_link(iso_network);
    return status;
}

static iso_status describe_memory(struct iso_node_memory *memory)
{
    const struct iso_group *group = &iso_boot.group;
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
                iso_mapped(is_shared ? iso_boot.local_pes[rank] : iso_facts->pe,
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

iso_status iso_network_start(uint64_t token, int nodes)
{
    char host[256] = "";
    if (gethostname(host, sizeof host - 1) != 0)
        return iso_fail("gethostname: %m");
    if (open_link(nodes, !iso_facts->shares_heap || iso_facts->unmapped_globals) != ISO_OK)
        return ISO_FAILED;
    const void *address;
    size_t bytes;
    iso_ucx_address(network.link, &address, &bytes);
    iso_boot_publish("ucx", address, bytes);
    if (iso_boot.group.local_rank == 0)
        iso_boot_publish("host", host, strlen(host) + 1);

    struct iso_net_config config = {
        .link = network.link,
        .pe = iso_facts->pe,
        .n_pes = iso_facts->n_pes,
        .token = token,
        .first_number = token % UINT32_MAX, /* so that jobs wrap early and late alike */
        .batching = iso_settings[ISO_SET_BATCH].number,
        .peer_timeout = iso_settings[ISO_SET_PEER_TIMEOUT].number * ISO_SECOND,
        .ring_pe = next_host(),
        .node_of = node_of,
        .shared_regions = regions_that_neighbours_map(),
        .host_of = host_of,
        .place_thread = iso_affinity_place_thread,
    };
    return describe_memory(&config.memory) == ISO_OK ? iso_net_open(&config, &iso_network)
                                                     : ISO_FAILED;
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
        iso_ucx_close(network.link);
    free((void *)network.bases);
    iso_network = NULL;
    network.link = NULL;
    network.bases = NULL;
}

/* What a PE has found as it started UCX. */
struct findings {
    char version[16]; /* empty on a PE that has failed already */
    size_t crippling_pin_limit;
};

struct comparison {
    struct findings first;
    struct findings other;
    int other_pe; /* 0 if there is none */
    int crippled_pe;
    size_t crippling_pin_limit;
};

static size_t series_length(const char *version)
{
    const char *last_point = strrchr(version, '.');
    return last_point ? (size_t)(last_point - version) + 1 : strlen(version);
}

static void compare(void *result, int pe, const void *data, size_t bytes)
{
    (void)bytes;
    struct comparison *all = result;
    const struct findings *theirs = data;
    if (pe == 0)
        all->first = *theirs;
    if (all->other_pe == 0 && all->first.version[0] && theirs->version[0] &&
        strncmp(all->first.version, theirs->version, series_length(theirs->version)) != 0) {
        all->other = *theirs;
        all->other_pe = pe;
    }
    if (!all->crippling_pin_limit) {
        all->crippling_pin_limit = theirs->crippling_pin_limit;
        all->crippled_pe = pe;
    }
}

iso_status iso_network_compare(iso_status mine)
{
    struct findings own = {""};
    struct comparison all = {0};
    if (mine == ISO_OK) {
        snprintf(own.version, sizeof own.version, "%s", iso_ucx_version());
        own.crippling_pin_limit = iso_ucx_crippling_pin_limit(network.link);
    }
    iso_boot_fold(&own, sizeof own, compare, &all, sizeof all);
    if (all.crippling_pin_limit && iso_facts->pe == 0)
        iso_say("warning: ulimit -l lets PE %d pin only %s, too little for RDMA, so it uses a "
                "slower network; set it to unlimited on every host",
                all.crippled_pe, iso_size_format(all.crippling_pin_limit).chars);
    if (mine != ISO_OK || all.other_pe == 0)
        return mine;
    return iso_fail("PE 0 has loaded UCX %s but PE %d has UCX %s, and they cannot talk; install "
                    "the same version on all hosts, and check LD_PRELOAD there",
                    all.first.version, all.other_pe, all.other.version);
}
