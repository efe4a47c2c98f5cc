/* The job's heap, and the collective calls on it. Every PE gets the same block, or all get NULL. */
#ifndef ISO_JOB_MEMORY_H
#define ISO_JOB_MEMORY_H

#include <shmemx.h>

#include "heap/heap.h"
#include "runtime/inspect/address.h"

struct iso_request {
    size_t size; /* not 0 */
    size_t alignment;
    bool aligned; /* the caller gave an alignment */
    bool zeroed;
    long hints;
};

/* Collective. With `padded`, a gap follows each block so that an overrun can be seen. */
iso_status iso_memory_open(const struct iso_group *group, const struct iso_heap_config *config,
                           bool padded);
void iso_memory_close(void);

const struct iso_heap *iso_memory_heap(void);
struct iso_heap_window iso_memory_window(void);
void iso_memory_describe(shmemx_heap_info_t *info);

/* Tells the job, the fast table and the network how much of the heap is open. */
void iso_memory_publish(void);

/* From now on, pages may be pinned by a device. */
void iso_memory_pin(void);

void *iso_memory_allocate(struct iso_request *request); /* which may raise its size */
void *iso_memory_reallocate(void *pointer, size_t size);
void iso_memory_free(void *pointer);

#endif
