/* After shmem_global_exit, every PE calls exit, and so runs its exit handlers and destructors. One
 * thread does: the caller, or one that was exiting anyway, or the main thread from a wait in the
 * library, or else a new one. It has as long as it needs, unless it waits for a thread in vain. */
#ifndef ISO_GLOBAL_EXIT_H
#define ISO_GLOBAL_EXIT_H

#include <stdbool.h>

#include "base/log.h"

/* As the library is loaded: notices when the main thread begins to exit. */
void iso_global_exit_follow_main(void);

/* The caller goes on to exit. Does not return if another thread is exiting already. */
void iso_global_exit_begin(int status);

/* Whether this PE has called shmem_global_exit or heard of it. */
bool iso_global_exit_is_known(void);
int iso_global_exit_status(void);

/* Whether the calling thread is the one that exits. The first makes it so, if none is yet. */
bool iso_global_exit_claim(void);
bool iso_global_exit_runs_here(void);

/* For a thread that has crashed or made a mistake. Does not return if that may come from another
 * thread's exit, which destroys what this one uses. */
void iso_global_exit_excuse_failure(void);

/* For the monitor: gets the exit started. Returns whether to call it again at once. */
bool iso_global_exit_advance(void);

/* For the monitor, several times a second. If the exit cannot go on, gives the message. */
bool iso_global_exit_is_stuck(struct iso_text *message);

/* For the exiting thread, once all PEs are through: has the process end with the job's status after
 * the last destructor. If that is 0, an exit that came of it may still fail, by exiting again. */
void iso_global_exit_finish(bool came_of_it);

/* Before a call that ends the process at once. From an exit handler, it waits for the other PEs',
 * which the launcher would cut off. */
void iso_global_exit_leave_early(void);

#endif
