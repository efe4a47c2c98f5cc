/* The symmetric heap: its window, the memory behind it, and its blocks.
 *
 * A slice holds the user's bytes, a gap that faults, and the library's arena. Only the opened part
 * of the user's bytes is accessible, so capacity that is not used costs nothing. Opening is
 * collective; the calls on blocks are local, and their callers keep the PEs in step. */
#ifndef ISO_HEAP_H
#define ISO_HEAP_H

#include <pthread.h>

#include "base/arith.h"
#include "base/group.h"
#include "heap/allocator.h"
#include "heap/children.h"
#include "heap/placement.h"
#include "heap/segment.h"

/* Memory is committed, pinned and given back in frames: this many bytes, or a page of the segment
 * if that is more. A huge page is a whole number of frames. */
#define ISO_LEAST_FRAME (2 * ISO_MIB)

/* A bit for each frame whose pages a device may hold, so that they must stay as they are. Any PE of
 * the node may pin them, so this is in the arena. Beyond 512 GiB, frames share bits. */
#define ISO_PIN_TABLE_SIZE (32 * ISO_KIB)

struct iso_heap_config {
    size_t capacity;
    size_t arena_size;
    size_t unshared_arena_size; /* for the ucx kind, where every PE is a node */
    size_t arena_needed;        /* committed from the start */
    size_t pin_table;           /* its offset in that part of the arena */
    size_t page_size;           /* the largest iso_segment_page_size in the job */
    size_t huge_page_size;      /* the largest iso_heap_usable_huge_page in the job */
    enum iso_segment_kind kind;
    struct iso_placement placement; /* its attempts, draws and seed */

    /* Backs a range of the reservation for the ucx kind. */
    iso_status (*provide)(void *start, size_t bytes);
    /* Hears of each range of this PE's slice as it opens. */
    void (*opened)(void *start, size_t bytes);
    /* Asks for a call of iso_frames_tend. With NULL, free memory is given back at once. */
    void (*wake_tender)(void);
    /* Optional: 0 if a huge page may be made now, which stalls the PE; or when to ask again. */
    uint64_t (*time_until_calm)(void);
};

struct iso_heap {
    struct iso_heap_config config;
    struct iso_window window;
    struct iso_segment segment;
    int slice; /* this PE's */
    int slices;
    size_t stride;
    size_t arena_offset;
    char *base;
    size_t opened;

    struct iso_allocator allocator;
    struct iso_inheritance for_children; /* as far as there are blocks */
    size_t high_water;                   /* raised by the caller, once all PEs have their block */

    size_t frame_size;
    pthread_mutex_t lock;     /* over the frames, which another thread tends */
    struct iso_bitset frames; /* those handed out since they were last zero */
    struct iso_bitset idle;   /* those of them that are due to be given back */
    struct iso_bitset active; /* the others, less those that could not be */
    uint64_t idle_until;      /* 0 if none is idle */
    size_t idle_bytes;
    size_t idle_allowed;          /* the node was found to have room for this many */
    size_t used_end;              /* no block has ever reached beyond this, so the rest is zero */
    struct iso_bitset candidates; /* the first frames of what becomes a huge page once it is used */
    struct iso_survey {
        size_t next;   /* candidate to look at */
        uint64_t due;  /* 0 if there are none */
        uint64_t rest; /* after a pass over all of them */
        uint64_t spent;
    } survey;
    enum iso_huge_pages huge_pages;
    size_t huge_unit;  /* what is made huge at a time; 0 if nothing can be */
    size_t huge_bytes; /* in frames that the kernel made huge */
    struct iso_bitset huge_frames;
    bool annotated; /* a memory tool is told about blocks */
};

/* The size of the system's huge pages, or 0 if ISOHEAP_HUGE_PAGES would give no block one. */
size_t iso_heap_usable_huge_page(size_t system_size);

/* The largest capacity whose slice fits in that much address space. Only the configuration's arena
 * and page sizes are read. */
size_t iso_heap_capacity_within(const struct iso_heap_config *config, size_t slice);

iso_status iso_heap_open(const struct iso_group *group, const struct iso_heap_config *config,
                         struct iso_heap *heap);
void iso_heap_close(struct iso_heap *heap);

iso_status iso_heap_commit_arena(const struct iso_heap *heap, size_t offset, size_t bytes);

/* A failure changes nothing. */
iso_status iso_heap_allocate(struct iso_heap *heap, size_t size, size_t alignment, bool zeroed,
                             struct iso_chunk *block);

/* ISO_TAKEN if the block cannot grow where it is. */
iso_status iso_heap_resize(struct iso_heap *heap, struct iso_chunk *block, size_t size);

/* A new block with as much of the original's contents as fits. Pages that the original has never
 * touched stay uncommitted in both. */
iso_status iso_heap_allocate_copy(struct iso_heap *heap, size_t size, struct iso_chunk original,
                                  struct iso_chunk *block);

void iso_heap_free(struct iso_heap *heap, struct iso_chunk block);

/* These take back what another PE failed to get, with all the memory that it took. */
void iso_heap_undo(struct iso_heap *heap, struct iso_chunk block);
void iso_heap_undo_growth(struct iso_heap *heap, struct iso_chunk *block, size_t old_size);

#endif
