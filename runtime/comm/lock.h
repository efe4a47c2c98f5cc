/* Locks, granted in order of arrival: queues in the program's own symmetric long. */
#ifndef ISO_LOCK_H
#define ISO_LOCK_H

#include "base/memory.h"

void iso_lock_set(struct iso_place lock);
bool iso_lock_try(struct iso_place lock);
void iso_lock_clear(struct iso_place lock);

/* Asks every PE; for reports. -1 if none holds it. */
int iso_lock_holder(struct iso_place lock);

#endif
