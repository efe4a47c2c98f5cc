#include "transport/routes.h"

#include <stdlib.h>

#include "base/assert.h"
#include "transport/tuning.h"

#define MAX_RANKS (1U << ISO_WIRE_RANK_BITS)
#define MAX_PATHS (1U << (32 - ISO_WIRE_RANK_BITS))

static struct iso_path path_to(int receiver, unsigned node, unsigned readers)
{
    return (struct iso_path){
        receiver, node, (unsigned)iso_max(ISO_ANSWERS_PER_TARGET / readers, ISO_WIRE_MAX_DATA)};
}

static void set_route(struct iso_routes *routes, int pe, struct iso_route route)
{
    ISO_ASSERT(route.path < MAX_PATHS && route.rank < MAX_RANKS);
    __atomic_store_n(&routes->table[pe], route.path << ISO_WIRE_RANK_BITS | route.rank,
                     __ATOMIC_RELEASE);
}

/* Numbers the nodes, and each PE within its own. `sizes` is by node. */
static iso_status number_pes(struct iso_routes *routes, int n_pes, int (*node_of)(int pe),
                             unsigned *sizes)
{
    for (int pe = 0; pe < n_pes; pe++) {
        int first = node_of(pe);
        unsigned node = first == pe ? routes->nodes++ : iso_route_to(routes, first).path;
        if (sizes[node] == MAX_RANKS)
            return iso_fail("the host of PE %d has more than %u PEs, the most that a job on "
                            "several hosts can have on one",
                            pe, MAX_RANKS);
        set_route(routes, pe, (struct iso_route){node, sizes[node]++});
    }
    return ISO_OK;
}

iso_status iso_routes_open(struct iso_routes *routes, int own_pe, int n_pes, int (*node_of)(int pe),
                           unsigned shared_regions)
{
    *routes = (struct iso_routes){.n_pes = (unsigned)n_pes,
                                  .shared_regions = shared_regions,
                                  .lock = PTHREAD_MUTEX_INITIALIZER};
    if ((unsigned)n_pes > MAX_PATHS / 2)
        return iso_fail("the job has %d PEs, and can have at most %u", n_pes, MAX_PATHS / 2);
    /* Of the last two, only a part for each node is touched. */
    routes->table = calloc((size_t)n_pes, sizeof *routes->table);
    routes->paths = calloc(2 * (size_t)n_pes, sizeof *routes->paths);
    unsigned *sizes = calloc((size_t)n_pes, sizeof *sizes);
    iso_status status = routes->table && routes->paths && sizes
                            ? number_pes(routes, n_pes, node_of, sizes)
                            : iso_fail("malloc has no memory for a table of %d PEs", n_pes);
    if (status == ISO_OK) {
        struct iso_route own = iso_route_to(routes, own_pe);
        for (int pe = 0; pe < n_pes; pe++) {
            struct iso_route route = iso_route_to(routes, pe);
            if (route.rank == own.rank % sizes[route.path])
                routes->paths[route.path] =
                    path_to(pe, route.path, routes->n_pes / sizes[route.path]);
        }
        routes->own_node = own.path;
        routes->path_count = routes->nodes;
    }
    free(sizes);
    return status;
}

void iso_routes_close(struct iso_routes *routes)
{
    free(routes->table);
    free(routes->paths);
    *routes = (struct iso_routes){0};
}

static bool is_its_own_receiver(const struct iso_routes *routes, int pe)
{
    return routes->paths[iso_route_to(routes, pe).path].receiver == pe;
}

static void detach(struct iso_routes *routes, int pe)
{
    struct iso_route route = iso_route_to(routes, pe);
    if (is_its_own_receiver(routes, pe)) /* another thread was first */
        return;
    routes->paths[routes->path_count] = path_to(pe, route.path, routes->n_pes);
    set_route(routes, pe, (struct iso_route){routes->path_count++, route.rank});
}

struct iso_route iso_routes_reach(struct iso_routes *routes, int pe, unsigned region)
{
    if (!(routes->shared_regions >> region & 1) && !is_its_own_receiver(routes, pe)) {
        pthread_mutex_lock(&routes->lock);
        detach(routes, pe);
        pthread_mutex_unlock(&routes->lock);
    }
    return iso_route_to(routes, pe);
}
