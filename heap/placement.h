/* Agrees on the heap's address: one PE proposes, all reserve, all vote. Every PE returns the same
 * status, and holds a window exactly when that is ISO_OK. */
#ifndef ISO_PLACEMENT_H
#define ISO_PLACEMENT_H

#include <stdbool.h>
#include <stdint.h>

#include "base/group.h"

struct iso_placement {
    size_t stride;     /* of a slice: the same on every PE */
    size_t unit;       /* the least alignment that the backing needs */
    int slice;         /* this PE's, within its window */
    int slices;        /* in its window */
    int most_slices;   /* in any node's window, so that all draw the same addresses from a seed */
    unsigned attempts; /* the same on every PE */
    unsigned draws;
    bool seeded;
    uint64_t seed;
};

/* The slices of one node, side by side. */
struct iso_window {
    uintptr_t start;
    size_t size;
    uintptr_t own; /* this PE's slice */
    bool common;   /* whether that is the same address on every PE */
};

iso_status iso_place_window(const struct iso_group *group, const struct iso_placement *placement,
                            struct iso_window *window);

#endif
