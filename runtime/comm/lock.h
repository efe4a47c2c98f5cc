/* Locks, granted in order of arrival: queues in the program's own symmetric long. */
#ifndef ISO_LOCK_H
#define ISO_LOCK_H

#include "base/memory.h"

/* With `strict`, two things that are otherwise tolerated end the job: asking for a lock that this
 * PE has asked for already, and a nonzero value in a part of the lock that is never used. */
void iso_locks_open(bool strict);

void iso_lock_set(struct iso_place lock);
bool iso_lock_try(struct iso_place lock);
void iso_lock_clear(struct iso_place lock);

/* Asks every PE; for reports. -1 if none holds it. */
int iso_lock_holder(struct iso_place lock);

#endif
