/* The checks that ISOHEAP_CHECK=1 adds. Callers test iso_job.checking first. A check that fails
 * ends the job. */
#ifndef ISO_CHECK_H
#define ISO_CHECK_H

#include "runtime/comm/context.h"

/* rules.c: threads, contexts and arguments. */
void iso_check_open(void);
void iso_check_close(void);
void iso_check_thread_enter(void);
void iso_check_thread_leave(void);
void iso_check_finalizing_thread(void);
void iso_check_context_enter(struct iso_context *context);
void iso_check_context_leave(struct iso_context *context);

/* Of one team, or of all with SHMEM_TEAM_INVALID. */
void iso_check_no_private_contexts(shmem_team_t team);

void iso_check_disjoint(const char *a_name, const void *a, size_t a_bytes, const char *b_name,
                        const void *b, size_t b_bytes);

/* blocks.c: the heap's blocks, to the byte. `room` includes the padding after `size`. */
void iso_check_allocated(const void *start, size_t size, size_t room);
void iso_check_freed(const void *start);
size_t iso_check_size_of(const void *start);

/* An extent must be aligned and, if it starts in the heap, lie within one live block. */
void iso_check_extent(const char *name, const void *address, size_t bytes, size_t alignment);

/* An operation on the context may still be using the block around the address. */
void iso_check_note_pending(const struct iso_context *context, const void *address);
void iso_check_nothing_pending(const void *start);

void iso_check_list_live_blocks(void);
void iso_check_forget_blocks(void);

#endif
