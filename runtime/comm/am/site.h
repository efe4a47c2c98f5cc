/* Where this PE stands among the nodes, and where every PE keeps its messages. The rest of this
 * folder only reads it. */
#ifndef ISO_AM_SITE_H
#define ISO_AM_SITE_H

#include "runtime/comm/am/layout.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/facts.h"

struct iso_am_site {
    struct iso_am_shape shape;
    struct iso_am_layout layout;
    size_t arena_offset;
    iso_status (*commit_arena)(size_t offset, size_t bytes);

    unsigned node;
    unsigned rank;
    unsigned ranks;
    int *neighbours; /* by rank */

    /* By PE, once there is a handle. For another node's: the node's number, above the PE's rank
     * there. For a neighbour: the number of nodes plus its rank, above zeros. */
    uint32_t *routes;
};

extern struct iso_am_site iso_am_site ISO_HIDDEN;

/* A bell tells a PE which queues to look at. */
enum iso_am_bell {
    ISO_AM_BELL_SILENT,
    ISO_AM_BELL_OPEN, /* its writer adds messages without ringing */
    ISO_AM_BELL_RUNG, /* a block is full, or a batch has come */
};

/* The upper half of a node's credit word counts credit returns. The lower counts *holds*: requests,
 * from a PE whose handlers' messages are piling up, that only handlers send to its node. */
#define ISO_AM_CREDIT_RETURN ((uint64_t)1 << 32)
#define ISO_AM_HOLD ((uint64_t)1)

/* The job's shape if the PEs of a host form a node, or else if each is one. Needs the facts about
 * hosts. */
struct iso_am_shape iso_am_survey(bool shares_heap);

iso_status iso_am_site_open(size_t arena_offset, iso_status (*commit_arena)(size_t, size_t));
void iso_am_site_close(void);

/* Fills in the routes. */
iso_status iso_am_site_add_routes(void);

static inline struct iso_place iso_am_place(size_t offset)
{
    return iso_arena(iso_am_site.arena_offset + offset);
}

/* `offset` is from the layout. */
static inline void *iso_am_part(unsigned rank, size_t offset)
{
    return iso_mapped(iso_am_site.neighbours[rank], iso_am_place(offset));
}

static inline void *iso_am_own_part(size_t offset)
{
    return iso_own(iso_am_place(offset));
}

/* `queue` counts as the layout's bells do. */
static inline void iso_am_ring(unsigned rank, unsigned queue)
{
    unsigned char *bell = iso_am_part(rank, iso_am_site.layout.bells + queue);
    __atomic_store_n(bell, ISO_AM_BELL_RUNG, __ATOMIC_RELEASE);
}

/* Ends the job if the memory cannot be had. */
void iso_am_commit(void *start, size_t bytes);

/* The pool between two offsets of the layout, with no chains yet. */
struct iso_am_pool iso_am_pool_at(size_t start, size_t end);

#endif
