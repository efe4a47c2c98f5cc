/* The collective steps that start-up needs, apart from how they are carried out: the launcher in a
 * job, and forked processes in the unit tests. Every PE takes every step, in the same order. */
#ifndef ISO_GROUP_H
#define ISO_GROUP_H

#include <stddef.h>

#include "base/status.h"

struct iso_group {
    int pe;
    int size;
    int local_rank; /* among the PEs of this node */
    int local_size;

    /* Returns the worst status. If that is ISO_FAILED, iso_failure() becomes the text of the lowest
     * PE that failed, and names that PE. */
    iso_status (*vote)(const struct iso_group *group, iso_status mine);

    void (*broadcast)(const struct iso_group *group, int root, void *data, size_t bytes);

    /* From local rank 0 of each node to its neighbours. */
    void (*node_broadcast)(const struct iso_group *group, void *data, size_t bytes);

    void *owner; /* for the steps' own use */
};

#endif
