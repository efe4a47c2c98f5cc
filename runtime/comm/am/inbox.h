/* The receiving side: reads the queues that lead to this PE, runs handlers, and returns credit to
 * senders on other nodes. One thread at a time may call. */
#ifndef ISO_AM_INBOX_H
#define ISO_AM_INBOX_H

#include "base/status.h"
#include "runtime/comm/am/queue.h"

iso_status iso_am_inbox_open(void);
void iso_am_inbox_close(void);

/* Returns how many handlers ran. Unless `is_thorough`, it leaves alone the blocks that neighbours
 * are still filling, and their cache lines. */
size_t iso_am_inbox_serve(bool is_thorough);

/* Lets the senders go on that were asked to hold off, if this PE is no longer congested. */
void iso_am_inbox_lift_holds(void);

#endif
