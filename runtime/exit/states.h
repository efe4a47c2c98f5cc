/* Finds out what this PE is doing, and puts the states of PEs into words. */
#ifndef ISO_STATES_H
#define ISO_STATES_H

#include "runtime/exit/groups.h"

/* The calling thread's last call stands for the PE's, for as long as the thread lives. */
void iso_states_follow_this_thread(void);

/* For the monitor. */
void iso_states_take(struct iso_pe_state *state);

/* One message, which begins with the cause. A draft waits for nothing, and may be cut short. The
 * other looks up lines, and asks other PEs who holds a lock; it prints only if `may_print`,
 * which it calls once it is ready. */
void iso_states_draft(struct iso_text *text, const char *cause, const struct iso_pe_groups *groups);
void iso_states_print(const char *cause, const struct iso_pe_groups *groups,
                      bool (*may_print)(void));

#endif
