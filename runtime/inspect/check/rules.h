/* The checker's rules, one file for each subject. check.c applies them to events. */
#ifndef ISO_RULES_H
#define ISO_RULES_H

#include "runtime/inspect/findings.h"

/* threads.c: who may call, and who may use a context. */
iso_status iso_check_threads_open(void);
void iso_check_threads_close(void);
void iso_check_thread_enter(void);
void iso_check_thread_leave(void);
void iso_check_finalizing_thread(void);
void iso_check_context_enter(const struct iso_context *context);
void iso_check_context_leave(const struct iso_context *context);

/* A count that changes with each of the context's quiets and fences. */
uint64_t iso_check_orderings_of(const struct iso_context *context);
void iso_check_note_ordering(const struct iso_context *context);

/* Of one team, or of all with SHMEM_TEAM_INVALID. */
void iso_check_no_private_contexts(shmem_team_t team);

/* arguments.c: the extents, strides and overlaps of a call. */
void iso_check_access(const struct iso_access_event *access);
void iso_check_collective(const struct iso_collective_event *collective);
void iso_check_wait(const struct iso_wait_event *wait);

/* blocks.c: the heap's blocks, to the byte. `room` includes the padding after `size`. */
void iso_check_allocated(const void *start, size_t size, size_t room);
void iso_check_freed(const void *start);

/* An extent must be aligned and, if it starts in the heap, lie within one live block. How much its
 * alignment matters depends on what the library does with it. */
void iso_check_extent(const struct iso_extent *extent, enum iso_severity if_misaligned);

/* The same for an array that the library never touches. Returns whether it is in order. */
bool iso_check_unused_extent(const struct iso_extent *extent);

/* An operation on the context may still be using the block around the address. */
void iso_check_note_pending(const struct iso_context *context, const void *address);

/* A pointer into a live block must be its start, and nothing may be pending on the block. */
void iso_check_may_free(const void *pointer);

void iso_check_list_live_blocks(void);
void iso_check_forget_blocks(void);

#endif
