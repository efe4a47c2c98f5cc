/* Memory for the transport. An operation has no way to fail, so running out ends the job. */
#ifndef ISO_NET_ALLOCATE_H
#define ISO_NET_ALLOCATE_H

#include <stdlib.h>

#include "base/assert.h"
#include "base/log.h"

static inline void *iso_net_need(void *memory, size_t bytes)
{
    if (!memory)
        iso_fatal_network("malloc has no memory left for the network's %zu bytes", bytes);
    return memory;
}

static inline void *iso_net_zeroed(size_t bytes)
{
    return iso_net_need(calloc(1, bytes), bytes);
}

static inline void *iso_net_reallocate(void *old, size_t bytes)
{
    ISO_ASSERT(bytes > 0);
    return iso_net_need(realloc(old, bytes), bytes);
}

#endif
