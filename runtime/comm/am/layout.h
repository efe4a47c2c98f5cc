/* How much memory messages may take, and where it lies in each PE's arena. It is all a function of
 * the job's shape, so every PE works out the same. Nothing is committed before it is used. */
#ifndef ISO_AM_LAYOUT_H
#define ISO_AM_LAYOUT_H

#include "base/assert.h"
#include "runtime/comm/am/queue.h"

struct iso_am_shape {
    unsigned nodes;
    unsigned fewest; /* PEs on a node */
    unsigned most;
};

/* Credit comes back in this many parts of a window. */
#define ISO_AM_RETURNS_PER_WINDOW 4

/* Of all nodes, how many PEs have one counterpart on a node of that many: at most, per node. */
static inline unsigned iso_am_senders_per_node(struct iso_am_shape shape, unsigned ranks)
{
    ISO_ASSERT(ranks > 0);
    return (shape.most + ranks - 1) / ranks;
}

/* The cost of the messages that a PE may have under way to another node, of that many PEs. */
size_t iso_am_window(struct iso_am_shape shape, unsigned ranks);

/* How many unread blocks a PE may have for one PE of its own node. */
unsigned iso_am_blocks_per_neighbour(struct iso_am_shape shape);

/* Offsets, in order. */
struct iso_am_layout {
    /* For a PE that has a handle. */
    size_t congested; /* a byte: its handlers' messages are piling up */
    size_t bells;   /* a byte for each queue to it: the neighbours' own, and then their sorters' */
    size_t credits; /* a word for each node */
    size_t queues;  /* to each neighbour */

    /* For a PE that gets batches, which need not have a handle. */
    size_t sorted_queues;
    size_t consumed; /* a word for each PE that sends them */

    size_t blocks;
    size_t sorted_blocks;
    size_t end;
};

struct iso_am_layout iso_am_lay_out(struct iso_am_shape shape);

#endif
