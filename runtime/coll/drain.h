/* The collectives of active messages. Members run handlers while they wait for each other. Each
 * call ends in an exchange in which they do not, so no handler in it sees a message that was sent
 * after it. The caller holds the team, and afterwards calls iso_am_settle, which does run handlers
 * if other messages have left a backlog. */
#ifndef ISO_DRAIN_H
#define ISO_DRAIN_H

#include "runtime/coll/exchange.h"
#include "runtime/comm/am/am.h"

/* Makes `am` live on every member, or on none if one passes NULL; the entry is then released. The
 * handle is in `made` before any member can send, as another thread's handler may need it. */
void iso_agree_on_handle(struct iso_team *team, struct iso_am *am, shmemx_am_t *made);

/* Returns when all of the team's messages have been handled, and the default context of every
 * member is complete. `doomed` is NULL, or a handle that the members must agree on. */
void iso_drain(struct iso_team *team, const struct iso_am *doomed);

/* The exchange with which a job finishes. Ends the job if a message has not been handled. */
void iso_last_exchange(struct iso_tag tag);

#endif
