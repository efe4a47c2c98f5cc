/* The calls that have led to an access. The compiler reports each entry to a function, and a *path*
 * is the number of one chain of those; a *place* is a return address with its path in the top bits.
 * Inside a recursion, or once the table is full, a place has no path. */
#ifndef ISO_RACE_PATHS_H
#define ISO_RACE_PATHS_H

#include "base/callers.h"
#include "base/routine.h"
#include "base/status.h"

#define ISO_PATH_SHIFT 48
#define ISO_PATHS (1U << (64 - ISO_PATH_SHIFT))

/* iso_call_path is a path, plus ISO_PATHS for each function that has been entered beyond it. */
static inline uint64_t iso_race_place(const void *return_address)
{
    uint64_t path = iso_call_path < ISO_PATHS ? iso_call_path : 0;
    return (uintptr_t)return_address | path << ISO_PATH_SHIFT;
}

static inline uint64_t iso_place_without_path(uint64_t place)
{
    return place % ((uint64_t)1 << ISO_PATH_SHIFT);
}

struct iso_callers iso_callers_at(uint64_t place);

/* Before the heap opens, and once it has. */
void iso_race_paths_open(void);
void iso_race_paths_start(void);

/* A number for the place that is never 0, from which any PE can get its callers. */
uint64_t iso_place_export(uint64_t place);
struct iso_callers iso_callers_of_export(int pe, uint64_t exported);

#endif
