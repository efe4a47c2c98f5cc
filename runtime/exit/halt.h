/* Holds the main thread still while another thread runs the program's exit, so that it neither uses
 * what is being destroyed nor goes on with the program. It is caught by a signal, and only where it
 * can hold no library's lock: in the executable's own code, or in a sleep. */
#ifndef ISO_HALT_H
#define ISO_HALT_H

#include <stdbool.h>

#include "base/os.h"

/* An exit may need the thread in a way that cannot be seen, as when it spins on a lock. This is
 * longer than it takes to find that the job has stalled, which a running thread would hide. */
#define ISO_LONGEST_HALT (10 * ISO_SECOND)

/* Returns whether it is worth calling again soon: the thread is still running, but can be caught.
 */
bool iso_halt_try(void);

/* Lets the thread go on for good. Returns whether it was being held. */
bool iso_halt_release(void);

/* For when nobody is left to release the thread: it goes on by itself after ISO_LONGEST_HALT. */
void iso_halt_limit(void);

#endif
