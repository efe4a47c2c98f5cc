/* The tree over a team's members on one node, along which its collectives signal. It follows the
 * machine: PEs that share a cache hang from one of them, those from one in their NUMA domain, and
 * so on up to the node's leader, which is member 0. So one edge leaves each cache, domain and
 * package. No PE has more than ISO_RADIX children in one of those levels. */
#ifndef ISO_TREE_H
#define ISO_TREE_H

#include <stdbool.h>
#include <stdint.h>

#define ISO_RADIX 8

struct iso_branch {
    int parent; /* a lower member; -1 for the leader */
    int child_count;
};

struct iso_tree {
    /* Few enough members to read each other directly, in one hop, wherever they are. The leader is
     * then the parent of all. */
    bool is_flat;
    int own;
    struct iso_branch *branches; /* for each member */
    int *children;               /* of `own`, ascending */
};

/* A position has a byte for each level of the machine, the outermost highest. Members share a part
 * of the machine if their positions agree down to its level. `positions` is not read if the tree is
 * flat. Returns false if memory ran out; the tree must be freed either way. */
bool iso_tree_build(struct iso_tree *tree, const uint64_t *positions, int size, int own);
void iso_tree_free(struct iso_tree *tree);

/* For data that spreads from any member: the neighbour that this one gets it from, unless it is the
 * origin; and whether any gets it from this one. */
int iso_tree_upstream(const struct iso_tree *tree, int origin);
bool iso_tree_passes_on(const struct iso_tree *tree, int origin);

#endif
