/* The job's heap, and the collective calls on it. Every PE gets the same block, or all get NULL. */
#ifndef ISO_JOB_MEMORY_H
#define ISO_JOB_MEMORY_H

#include <shmemx.h>

#include "heap/heap.h"

struct iso_request {
    size_t size; /* not 0 */
    size_t alignment;
    bool aligned; /* the caller gave an alignment */
    bool zeroed;
    long hints;
};

struct iso_memory_options {
    bool padded; /* a gap follows each block, so that an overrun can be seen */
    bool strict; /* sizes or hints that differ between PEs are errors */
};

/* Collective. */
iso_status iso_memory_open(const struct iso_group *group, const struct iso_heap_config *config,
                           struct iso_memory_options options);
void iso_memory_close_gpu(void); /* before the network closes, as that may unmap the heap */
void iso_memory_close(void);

const struct iso_heap *iso_memory_heap(void);
void iso_memory_describe(shmemx_heap_info_t *info);

/* Tells the facts, the fast table and the network how much of the heap is open. */
void iso_memory_publish(void);

/* As iso_frames_tend. */
uint64_t iso_memory_tend(void);

/* A device is about to pin these bytes, which may lie anywhere. Any thread may call. */
void iso_memory_note_pinned(void *start, size_t bytes);

/* The GPU's address for a byte of any heap that is mapped here, or NULL. Any thread may call. */
void *iso_memory_gpu_address(const void *mapped);

/* These raise the size to the largest that any PE asked for. */
void *iso_memory_allocate(struct iso_request *request);
void *iso_memory_reallocate(void *pointer, size_t *wanted);

void iso_memory_free(void *pointer);

enum iso_pointer_kind {
    ISO_BLOCK_START, /* any other ends the job, if it is reallocated or freed */
    ISO_OUTSIDE_HEAP,
    ISO_IN_FREE_SPACE,
    ISO_INSIDE_BLOCK,
};

/* Local, and alike on every PE. */
enum iso_pointer_kind iso_memory_classify(const void *pointer);

/* The bytes that a live block occupies, with its padding. */
size_t iso_memory_room_of(const void *block);

#endif
