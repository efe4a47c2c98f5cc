/* Lets the members of an active set agree on a slot, though they have no team to do it through.
 * They send each other messages, which a key matches up, so any number of threads can be meeting
 * different sets at once. No state of pSync can matter. */
#ifndef ISO_RENDEZVOUS_H
#define ISO_RENDEZVOUS_H

#include "runtime/coll/team.h"
#include "runtime/comm/wait.h"

struct iso_rendezvous {
    struct iso_members members; /* with a stride that is a power of two */
    uint64_t key;               /* the same on all of them */
};

/* Opened before the heap is. */
void iso_rendezvous_open(void);
void iso_rendezvous_close(void);

/* Collective over the members; for iso_team_establish. */
struct iso_slot_proposal iso_rendezvous_merge(void *argument, struct iso_slot_proposal mine);

/* What a thread waits for when a member of an active set has yet to come. */
struct iso_absent_member {
    const struct iso_members *members;
    int pe;
};

struct iso_wait iso_wait_for_member(const struct iso_absent_member *absent);

#endif
