/* Finds PEs that wait for each other's locks, whatever the rest of the job does. Each waiter's
 * report names a PE that is ahead of it. One that has held a lock and waited long for another
 * follows those, and gives up at a lower PE that will do the same, so a cycle is reported once. */
#ifndef ISO_LOCK_CYCLE_H
#define ISO_LOCK_CYCLE_H

#include <stdint.h>

/* A cycle is reported after `hang_time`, or never with 0. With `fatal_after` seconds, it ends the
 * job a little later than that instead. */
void iso_lock_cycles_open(uint64_t hang_time, uint64_t fatal_after);

/* For a thread in a reported wait for a lock. `next_look` starts as 0, and is its own. */
void iso_lock_cycle_look(uint64_t waited, uint64_t *next_look);

#endif
