#include "runtime/job/network.h"

#include <stdlib.h>
#include <unistd.h>

#include "base/os.h"
#include "base/settings.h"
#include "runtime/boot/boot.h"
#include "runtime/comm/facts.h"
#include "transport/net.h"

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
    return iso_net_version_string();
}

iso_status iso_network_describe(FILE *out)
{
    if (iso_net_open() != ISO_OK)
        return ISO_FAILED;
    iso_net_describe(out);
    return ISO_OK;
}

iso_status iso_network_allocate(void *start, size_t bytes)
{
    return iso_net_open() == ISO_OK ? iso_net_allocate(start, bytes) : ISO_FAILED;
}

iso_status iso_network_start(uint64_t token, void (*place_thread)(void))
{
    char host[256] = "";
    if (gethostname(host, sizeof host - 1) != 0)
        return iso_fail("gethostname: %m");
    if (iso_facts->shares_heap && !iso_facts->unmapped_globals)
        iso_net_skip_shared_memory();
    if (iso_net_open() != ISO_OK)
        return ISO_FAILED;
    const void *address;
    size_t bytes;
    iso_net_address(&address, &bytes);
    iso_boot_publish("ucx", address, bytes);
    if (iso_boot.group.local_rank == 0)
        iso_boot_publish("host", host, strlen(host) + 1);

    for (unsigned id = 0; id < ISO_REGION_COUNT; id++)
        iso_net_set_region(id, iso_facts->regions[id].base, iso_facts->regions[id].size);
    return iso_net_start(&(struct iso_net_config){
        .pe = iso_facts->pe,
        .n_pes = iso_facts->n_pes,
        .token = token,
        .batching = iso_settings[ISO_SET_BATCH].number,
        .peer_timeout = iso_settings[ISO_SET_PEER_TIMEOUT].number * ISO_SECOND,
        .watched_pe = next_host(),
        .address_of = address_of,
        .host_of = host_of,
        .is_on_this_host = is_on_this_host,
        .place_thread = place_thread,
    });
}

bool iso_network_pins_pages(void)
{
    return iso_net_pins_pages();
}

void iso_network_expect_answers(void)
{
    iso_net_expect_answers();
}

void iso_network_grow_heap(void)
{
    const struct iso_region *heap = &iso_facts->regions[ISO_REGION_HEAP];
    if (iso_facts->networked)
        iso_net_set_region(ISO_REGION_HEAP, heap->base, heap->size);
}

void iso_network_close(void)
{
    iso_net_close(false);
}

struct version {
    char text[16]; /* empty on a PE that has failed already */
};

struct comparison {
    struct version first;
    struct version other;
    int other_pe; /* 0 if there is none */
};

static size_t series_length(const char *version)
{
    const char *last_point = strrchr(version, '.');
    return last_point ? (size_t)(last_point - version) + 1 : strlen(version);
}

static void compare_version(void *result, int pe, const void *data, size_t bytes)
{
    (void)bytes;
    struct comparison *all = result;
    const struct version *theirs = data;
    if (pe == 0)
        all->first = *theirs;
    if (all->other_pe == 0 && all->first.text[0] && theirs->text[0] &&
        strncmp(all->first.text, theirs->text, series_length(theirs->text)) != 0)
        *all = (struct comparison){all->first, *theirs, pe};
}

iso_status iso_network_compare_versions(iso_status mine)
{
    struct version own = {""};
    struct comparison all = {0};
    if (mine == ISO_OK)
        snprintf(own.text, sizeof own.text, "%s", iso_net_version_string());
    iso_boot_fold(&own, sizeof own, compare_version, &all, sizeof all);
    if (mine != ISO_OK || all.other_pe == 0)
        return mine;
    return iso_fail(
        "PE 0 has loaded UCX %s but PE %d has UCX %s, and they cannot talk; install the "
        "same version on all hosts, and check LD_PRELOAD there",
        all.first.text, all.other_pe, all.other.text);
}
