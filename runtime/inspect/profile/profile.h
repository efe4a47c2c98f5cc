/* The profiler, which ISOHEAP_PROFILE turns on. Each PE counts in its own arena, and PE 0 gathers
 * the counts at the end. */
#ifndef ISO_PROFILE_H
#define ISO_PROFILE_H

#include "runtime/events/listener.h"

extern const struct iso_listener iso_profiler ISO_HIDDEN;

#endif
