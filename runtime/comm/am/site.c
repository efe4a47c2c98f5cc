#include "runtime/comm/am/site.h"

#include <limits.h>
#include <stdlib.h>

#include "base/log.h"

struct iso_am_site iso_am_site;

static iso_status no_table(void)
{
    return iso_fail("malloc has no memory for a table of %d PEs", iso_facts->n_pes);
}

struct iso_am_shape iso_am_survey(bool shares_heap)
{
    if (!shares_heap)
        return (struct iso_am_shape){(unsigned)iso_facts->n_pes, 1, 1};
    unsigned *sizes = calloc((size_t)iso_facts->n_pes, sizeof *sizes); /* by lowest PE */
    if (!sizes)
        iso_fatal("malloc has no memory for a table of %d PEs", iso_facts->n_pes);
    struct iso_am_shape shape = {0, UINT_MAX, 0};
    for (int pe = iso_facts->n_pes - 1; pe >= 0; pe--) {
        int host = iso_facts->pes[pe].host;
        sizes[host]++;
        if (host == pe)
            shape =
                (struct iso_am_shape){shape.nodes + 1, (unsigned)iso_min(shape.fewest, sizes[pe]),
                                      (unsigned)iso_max(shape.most, sizes[pe])};
    }
    free(sizes);
    return shape;
}

iso_status iso_am_site_open(size_t arena_offset, iso_status (*commit_arena)(size_t, size_t))
{
    struct iso_am_site *site = &iso_am_site;
    *site = (struct iso_am_site){.arena_offset = arena_offset, .commit_arena = commit_arena};
    site->shape = iso_am_survey(iso_facts->shares_heap);
    site->layout = iso_am_lay_out(site->shape);
    if (!(site->neighbours = calloc(site->shape.most, sizeof *site->neighbours)))
        return no_table();
    int own_node = iso_node_of(iso_facts->pe);
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        site->node += pe < own_node && iso_node_of(pe) == pe;
        if (pe == iso_facts->pe)
            site->rank = site->ranks;
        if (iso_node_of(pe) == own_node)
            site->neighbours[site->ranks++] = pe;
    }
    return ISO_OK;
}

void iso_am_site_close(void)
{
    free(iso_am_site.neighbours);
    free(iso_am_site.routes);
    iso_am_site = (struct iso_am_site){0};
}

iso_status iso_am_site_add_routes(void)
{
    struct iso_am_site *site = &iso_am_site;
    if (site->routes)
        return ISO_OK;
    uint32_t *routes = calloc((size_t)iso_facts->n_pes, sizeof *routes);
    unsigned *sizes = calloc(site->shape.nodes, sizeof *sizes);
    for (unsigned pe = 0, nodes = 0; routes && sizes && pe < (unsigned)iso_facts->n_pes; pe++) {
        unsigned first = (unsigned)iso_node_of((int)pe);
        unsigned node = first == pe ? nodes++ : routes[first] >> ISO_AM_RANK_BITS;
        routes[pe] = node << ISO_AM_RANK_BITS | sizes[node]++ % ISO_AM_RANKS;
    }
    if (routes && sizes) {
        for (unsigned rank = 0; rank < site->ranks; rank++)
            routes[site->neighbours[rank]] = (site->shape.nodes + rank) << ISO_AM_RANK_BITS;
        site->routes = routes;
    } else {
        free(routes);
    }
    free(sizes);
    return site->routes ? ISO_OK : no_table();
}

void iso_am_commit(void *start, size_t bytes)
{
    size_t offset = (size_t)((char *)start - iso_own(iso_arena(0)));
    /* It may be called with the network's lock, which an orderly end would need. */
    if (iso_am_site.commit_arena(offset, bytes) != ISO_OK)
        iso_fatal_network("there is no room for active messages: %s", iso_failure());
}

struct iso_am_pool iso_am_pool_at(size_t start, size_t end)
{
    return (struct iso_am_pool){
        .fresh = iso_am_own_part(start), .end = iso_am_own_part(end), .commit = iso_am_commit};
}
