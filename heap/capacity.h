/* How large a heap this node can give each of its PEs when nobody says. */
#ifndef ISO_CAPACITY_H
#define ISO_CAPACITY_H

#include "heap/heap.h"

/* The node's memory, or the tightest cgroup limit above this process if that is less. `root` is
 * put before /proc and /sys, and is empty except in tests. */
size_t iso_capacity_node_memory(const char *root);

/* Whether it is a cgroup's limit. That takes several files to find, so callers keep the answer. */
bool iso_capacity_is_limited(const char *root);

/* How much more of that memory could be used now. */
size_t iso_capacity_available(const char *root, bool is_limited);

/* A share of that memory which also fits under ulimit -v, where each PE maps all the heaps.
 * `layout` is as for iso_heap_capacity_within. */
size_t iso_capacity_default(int local_pes, const struct iso_heap_config *layout);

#endif
