#include "tests/unit/cluster.h"

#include "tests/unit/require.h"

static struct {
    struct iso_net *net;
    char *regions[ISO_REGION_COUNT];
    char *bases[CLUSTER_PES][ISO_REGION_COUNT];
} pes[CLUSTER_PES];

int cluster_node_of(int pe)
{
    static const int firsts[CLUSTER_PES] = {0, 0, 0, 3, 4, 4};
    return firsts[pe];
}

static void name_host(int pe, char *name, size_t room)
{
    snprintf(name, room, "host%d", cluster_node_of(pe));
}

static void (*program)(int pe);

static void serve(int pe)
{
    iso_net_poll(pes[pe].net, true);
    if (program)
        program(pe);
}

static void stay(void)
{
}

static struct iso_node_memory map_node(int pe, bool has_private_globals)
{
    int first = cluster_node_of(pe);
    struct iso_node_memory memory = {
        0,
        (unsigned)(pe - first),
        pes[pe].bases,
        {[ISO_REGION_HEAP] = CLUSTER_REGION_SIZE, [ISO_REGION_GLOBALS] = CLUSTER_REGION_SIZE}};
    for (int other = first; other < CLUSTER_PES && cluster_node_of(other) == first; other++) {
        memcpy(pes[pe].bases[memory.ranks], pes[other].regions, sizeof pes[other].regions);
        if (has_private_globals && other != pe)
            pes[pe].bases[memory.ranks][ISO_REGION_GLOBALS] = NULL;
        memory.ranks++;
    }
    return memory;
}

void cluster_open(const struct cluster_config *config)
{
    struct fabric_config fabric = config->fabric;
    program = config->program;
    fabric.pes = CLUSTER_PES;
    fabric.serve = config->has_threads ? NULL : serve;
    fabric.has_descriptor |= config->has_threads && fabric.seed % 2;
    fabric_open(&fabric);
    for (int pe = 0; pe < CLUSTER_PES; pe++) {
        fabric_link(pe);
        REQUIRE(pes[pe].regions[ISO_REGION_HEAP] = calloc(1, CLUSTER_REGION_SIZE));
        REQUIRE(pes[pe].regions[ISO_REGION_GLOBALS] = calloc(1, CLUSTER_REGION_SIZE));
    }
    for (int pe = 0; pe < CLUSTER_PES; pe++) {
        struct iso_net_config net = {
            .link = fabric_link(pe),
            .pe = pe,
            .n_pes = CLUSTER_PES,
            .now = fabric_now,
            .first_number = config->first_number,
            .batching = !config->is_unbatched,
            .peer_timeout = config->peer_timeout,
            .ring_pe = pe == 0 ? 3 : -1,
            .node_of = cluster_node_of,
            .shared_regions = config->has_private_globals ? 1U << ISO_REGION_HEAP : ~0U,
            .memory = map_node(pe, config->has_private_globals),
            .host_of = name_host,
            .place_thread = config->has_threads ? stay : NULL,
        };
        REQUIRE(iso_net_open(&net, &pes[pe].net) == ISO_OK);
        iso_net_expect_answers(pes[pe].net);
    }
}

void cluster_close(void)
{
    for (int pe = 0; pe < CLUSTER_PES; pe++)
        iso_net_expect_silence(pes[pe].net);
    for (int pe = 0; pe < CLUSTER_PES; pe++)
        iso_net_close(pes[pe].net);
    fabric_close();
    for (int pe = 0; pe < CLUSTER_PES; pe++) {
        free(pes[pe].regions[ISO_REGION_HEAP]);
        free(pes[pe].regions[ISO_REGION_GLOBALS]);
    }
}

struct iso_net *cluster_net(int pe)
{
    return pes[pe].net;
}

char *cluster_memory(int pe, struct iso_place place)
{
    return pes[pe].regions[place.region] + place.offset;
}

void cluster_run_for(int pe, uint64_t time)
{
    for (uint64_t end = fabric_now() + time; fabric_now() < end;)
        serve(pe);
}
