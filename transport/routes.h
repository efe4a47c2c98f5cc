/* Which PE an operation is sent to. Every PE maps its neighbours' memory, so one *counterpart* on
 * each node applies this PE's operations for all of that node, and buffers and connections grow
 * with nodes rather than PEs. A *path* is the number of such a receiver.
 *
 * A target is *detached*, and has a path of its own for good, once an operation needs memory that
 * only the target maps. Any thread may call at any time. */
#ifndef ISO_ROUTES_H
#define ISO_ROUTES_H

#include <pthread.h>

#include "base/status.h"
#include "transport/wire.h"

struct iso_route {
    unsigned path;
    unsigned rank; /* of the target, in its node */
};

struct iso_path {
    int receiver;
    unsigned node;          /* whose path the target had before, if it is detached */
    unsigned answer_window; /* this PE's share of what the receiver may owe, in bytes */
};

struct iso_routes {
    uint32_t *table;        /* by PE */
    struct iso_path *paths; /* the nodes', then those of detached targets */
    unsigned nodes;
    unsigned own_node;
    unsigned n_pes;
    unsigned shared_regions; /* a bit for each that a PE's neighbours map */

    pthread_mutex_t lock; /* for what follows */
    unsigned path_count;
};

/* `node_of` gives the lowest of the PEs that map each other's heaps. */
iso_status iso_routes_open(struct iso_routes *routes, int own_pe, int n_pes, int (*node_of)(int pe),
                           unsigned shared_regions);
void iso_routes_close(struct iso_routes *routes);

static inline struct iso_route iso_route_in(const uint32_t *table, int pe)
{
    uint32_t entry = __atomic_load_n(&table[pe], __ATOMIC_ACQUIRE);
    return (struct iso_route){entry >> ISO_WIRE_RANK_BITS, entry % (1U << ISO_WIRE_RANK_BITS)};
}

static inline struct iso_route iso_route_to(const struct iso_routes *routes, int pe)
{
    return iso_route_in(routes->table, pe);
}

static inline unsigned iso_routes_node_of(const struct iso_routes *routes, int pe)
{
    return routes->paths[iso_route_to(routes, pe).path].node;
}

/* The PE that receives this one's batches for the given PE's node. */
static inline int iso_routes_counterpart(const struct iso_routes *routes, int pe)
{
    return routes->paths[iso_routes_node_of(routes, pe)].receiver;
}

/* A route whose receiver maps the region. */
struct iso_route iso_routes_reach(struct iso_routes *routes, int pe, unsigned region);

#endif
