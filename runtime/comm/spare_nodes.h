/* Queue nodes for 4-byte locks. Such a lock's word is each PE's node, except on the lock's home PE,
 * where it is the queue. That PE borrows a node in its arena while it holds the lock or waits for
 * it. A node is zero when it is lent and when it is given back. Threads may call these at once. */
#ifndef ISO_SPARE_NODES_H
#define ISO_SPARE_NODES_H

#include "base/memory.h"

#define ISO_SPARE_NODES 4096U

/* Reserves the nodes in the arena, and forgets the loans of an earlier job. */
void iso_spare_nodes_reserve(void);

/* Returns the node's number, which is the same for all who borrow for one lock at one time. */
uint32_t iso_spare_node_borrow(struct iso_place lock);
void iso_spare_node_give_back(uint32_t number);

/* ISO_SPARE_NODES if none is lent for the lock. */
uint32_t iso_spare_node_find(struct iso_place lock);

struct iso_place iso_spare_node_place(uint32_t number);

#endif
