/* Reports a job in which every PE has long been blocked, and lets it go on. That includes PE 0, so
 * only its monitor looks, and only at its own node. While all there are blocked, it has the job
 * make a dump every few seconds, which is printed only if it shows the same of every PE. */
#ifndef ISO_HANG_H
#define ISO_HANG_H

#include "runtime/exit/groups.h"

void iso_hang_open(void);

/* For the monitor. Returns how soon to call it again. */
uint64_t iso_hang_poll(void);

/* For the root of such a dump. */
void iso_hang_judge(const struct iso_pe_groups *groups);

#endif
