/* Locks, granted in order of arrival: queues in the program's own symmetric variable, whose
 * `width` is that of C's long or of Fortran's 4-byte integer. No byte beyond it is touched. */
#ifndef ISO_LOCK_H
#define ISO_LOCK_H

#include "base/memory.h"

/* With `strict`, two things that are otherwise tolerated end the job: asking for a lock that this
 * PE has asked for already, and a nonzero value in a part of the lock that is never used. */
void iso_locks_open(bool strict);

void iso_lock_set(struct iso_place lock, size_t width);
bool iso_lock_try(struct iso_place lock, size_t width);
void iso_lock_clear(struct iso_place lock, size_t width);

/* Asks every PE; for reports. -1 if none holds it. */
int iso_lock_holder(struct iso_place lock, size_t width);

#endif
