/* What the end of a job needs of communication. Each is safe in a job that has no network. */
#ifndef ISO_SHUTDOWN_H
#define ISO_SHUTDOWN_H

#include <stdbool.h>

/* From now on, other PEs may go away. Takes no lock. */
void iso_comm_expect_silence(void);

/* Whether the calling thread was interrupted while it held something that communication needs. */
bool iso_comm_is_held_here(void);

/* Keeps every thread out of the network and the launcher, as the process is about to end. */
void iso_comm_freeze(void);

/* Closes the network. A thread that uses it afterwards waits for ever instead of crashing. */
void iso_comm_close(void);

#endif
