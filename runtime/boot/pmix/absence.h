/* Notices a process that exits with status 0 before it has connected.
 *
 * A workaround: launchers think nothing of such a process, and the others would wait for it in
 * their first fence for ever. So it leaves its rank with the launcher's name service, and they look
 * there while they wait. It can go once launchers fail a fence of which a member has exited. */
#ifndef ISO_PMIX_ABSENCE_H
#define ISO_PMIX_ABSENCE_H

#include <pmix.h>

#include "base/group.h"

/* This process is about to connect, so it leaves no word. */
void iso_absence_rule_out(void);

/* A start's first fence, which ends the job if a PE has left word, and warns if it takes long. */
pmix_status_t iso_absence_fence(const pmix_info_t *info, const struct iso_group *group);

/* Ends the job if a PE has exited before it started. */
void iso_absence_check(void);

#endif
