/* Holds the main thread still while another thread runs the program's exit, so that it neither uses
 * what is being destroyed nor goes on with the program. It is caught by a signal, and only where it
 * can hold no library's lock: in the executable's own code, or in a sleep. */
#ifndef ISO_HALT_H
#define ISO_HALT_H

#include <stdbool.h>

/* Returns whether it is worth calling again soon: the thread is still running, but can be caught.
 */
bool iso_halt_try(void);

/* Lets the thread go on for good. Returns whether it was being held. */
bool iso_halt_release(void);

#endif
