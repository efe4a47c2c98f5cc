/* What the progress thread sleeps on: a timer, and the link's descriptor. Other threads move the
 * one and switch the other without waking it. The engine's lock guards all but the sleep. */
#ifndef ISO_WAKEUP_H
#define ISO_WAKEUP_H

#include <stdbool.h>
#include <stdint.h>

#include "base/status.h"

struct iso_wakeup {
    bool is_open;
    bool is_listening; /* to the link */
    int epoll;
    int timer;
    int link; /* or -1 */
    uint64_t deadline;
};

iso_status iso_wakeup_open(struct iso_wakeup *wakeup, int link_descriptor);
void iso_wakeup_close(struct iso_wakeup *wakeup);

/* Until it is open, these only note the change. The deadline may be ISO_FOREVER. */
void iso_wakeup_set_timer(struct iso_wakeup *wakeup, uint64_t now, uint64_t deadline);
void iso_wakeup_listen(struct iso_wakeup *wakeup, bool listen);

/* Returns whether the timer has run out. It stays so until it is set again. */
bool iso_wakeup_sleep(const struct iso_wakeup *wakeup);

#endif
