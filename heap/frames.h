/* The memory behind the heap's blocks: committed when it is handed out, made huge where that pays,
 * and given back to the system when enough of it is free. Private to the heap. */
#ifndef ISO_FRAMES_H
#define ISO_FRAMES_H

#include "heap/heap.h"

/* Huge pages are committed at once, so a vast block, which may well be sparse, gets each
 * only when it has used nearly all of it. */
#define ISO_AUTO_HUGE_BLOCK_LIMIT (256 * ISO_MIB)

/* Readies a range that becomes part of a block. */
iso_status iso_frames_acquire(struct iso_heap *heap, struct iso_chunk range, bool zeroed);

/* Gives back the frames within a free chunk: `at_once`, or else in a while if there are many. */
void iso_frames_release(struct iso_heap *heap, struct iso_chunk free_chunk, bool at_once);

/* For a block that is about to be committed whole: it gets its huge pages now, and its pages do not
 * move later. */
void iso_frames_settle(struct iso_heap *heap, struct iso_chunk block);

/* For a thread of the library: gives back what has been free for a while, and makes huge pages of
 * what has come to be used. Returns how long it can wait to be called again. */
uint64_t iso_frames_tend(struct iso_heap *heap);

size_t iso_frames_huge_bytes(struct iso_heap *heap);

/* Keeps the frames that hold any of these bytes, from now on, be they this PE's or a neighbour's.
 * Any thread may call. */
void iso_frames_note_pinned(const struct iso_heap *heap, const void *start, size_t bytes);

#endif
