/* The profiling interface. A tool defines any shmem_ routine itself, and calls its pshmem_ twin to
 * do the work. The library then sends even inlined calls to the tool, and never calls it itself. */
#ifndef ISOHEAP_PSHMEM_H
#define ISOHEAP_PSHMEM_H

#include "shmem.h"

#include "isoheap/twins.h"

#endif
