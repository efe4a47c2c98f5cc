/* An iso_group of forked processes. PEs that do not take the same steps abort, or time out. */
#ifndef TESTS_FORKED_GROUP_H
#define TESTS_FORKED_GROUP_H

#include <stdbool.h>

#include "base/group.h"

#define GROUP_LIMIT 4

/* Runs the body on `size` PEs of one node. Returns whether it returned on all of them. */
bool group_run(int size, void (*body)(const struct iso_group *group));

/* Zeroed memory through which the PEs report to the test; munmap frees it. */
void *group_memory(size_t bytes);

#endif
