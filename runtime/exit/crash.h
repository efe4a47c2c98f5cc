/* A PE that crashes prints its number and a backtrace. The handler finds the frames, and the
 * monitor their lines, which takes locks and a process. If it cannot, the handler prints offsets.
 */
#ifndef ISO_CRASH_H
#define ISO_CRASH_H

#include <signal.h>
#include <stdbool.h>

/* For the handler, and returns within seconds. `info` may be NULL. */
void iso_crash_report(int signal, const siginfo_t *info, ucontext_t *context);

bool iso_crash_is_under_way(void);

/* For the monitor, each time that it wakes. */
void iso_crash_poll(void);

#endif
