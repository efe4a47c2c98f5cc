/* The program's threads: the level of support that it asked for, and how many it has. The level
 * outlasts a finalize, since shmem_query_thread may be called at any time. */
#ifndef ISO_THREADS_H
#define ISO_THREADS_H

#include <stdbool.h>

#include "base/compiler.h"

/* Only threads.c writes it. */
extern bool iso_threads_multiple_requested ISO_HIDDEN;

/* Whether some PE asked for SHMEM_THREAD_MULTIPLE, rather than getting it from shmem_init. */
static inline bool iso_threads_requested(void)
{
    return iso_threads_multiple_requested;
}

/* Whether that was so from the start, and so all PEs know it. */
bool iso_threads_agreed(void);

int iso_threads_level(void);

/* Start-up sets the level; a nested init can only raise it. */
void iso_threads_set_level(int level, bool requested);
void iso_threads_raise_level(int level, bool requested);

/* This many of the process's threads are PMIx's and UCX's. */
void iso_threads_exclude(int count);

/* How many the program has, or INT_MAX if the system does not say. */
int iso_threads_count(void);

#endif
