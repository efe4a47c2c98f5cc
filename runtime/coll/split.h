/* Making teams from teams, and the teams that stand for active sets. */
#ifndef ISO_SPLIT_H
#define ISO_SPLIT_H

#include "runtime/coll/exchange.h"

/* Collective over the parent. Each PE names the parent's members that are to be in its own new
 * team; a PE that is not among them gets NULL. Returns false on every PE or on none. */
bool iso_team_split(struct iso_team *parent, struct iso_tag tag, struct iso_members subset,
                    struct iso_team **made);

/* The team for an active set. The first use of a set is collective among its members. pSync is
 * never read or written, and only tells apart the calls of concurrent threads. */
struct iso_team *iso_active_set_begin(struct iso_members members, uint64_t psync);
void iso_active_set_end(struct iso_team *team);
void iso_active_sets_forget(void);

#endif
