/* The accesses that a PE's threads make to its own memory, and through shmem_ptr. plain.c also has
 * the functions of hooks.h. */
#ifndef ISO_PLAIN_H
#define ISO_PLAIN_H

#include "runtime/inspect/race/threads.h"

bool iso_race_is_enabled(void);

/* Between these, the program's loads and stores are checked. */
void iso_race_plain_start(void);
void iso_race_plain_stop(void);

/* A volatile load is announced before it is made, so what it has seen is known only afterwards. The
 * thread acquires that before it does anything else. */
extern ISO_THREAD_LOCAL struct iso_region iso_race_polled ISO_HIDDEN;
void iso_race_settle_slowly(void);

static inline void iso_race_settle(void)
{
    if (ISO_UNLIKELY(iso_race_polled.base))
        iso_race_settle_slowly();
}

/* The variables that the calling thread last waited for, tested or fetched atomically are flags.
 * Its plain loads of them count as volatile ones. */
void iso_race_note_flags(const void *first, size_t width, size_t count);

/* In the calling thread's current epoch. */
void iso_race_touch(const void *address, size_t bytes, union iso_traits traits, const void *site);

#endif
