/* Lets a parent wait until its child gives a sign, calls exec or ends.
 *
 * The child holds a mapping of a locked file, and the lock lasts as long as the mapping. A pipe
 * would not do, as a child may close every descriptor. */
#ifndef ISO_LEASE_H
#define ISO_LEASE_H

#include <stdbool.h>
#include <sys/types.h>

struct iso_lease {
    pid_t *holder; /* the mapping */
    int fd;        /* another description of the file */
};

/* Before the fork. */
bool iso_lease_open(struct iso_lease *lease);

/* In the child. The second suits a bare thread. */
void iso_lease_take(const struct iso_lease *lease);
void iso_lease_end(const struct iso_lease *lease);

/* In the parent, even if the fork failed; closes the lease. Returns 0, or the child if that has
 * taken the lease and is stopped by a signal. */
pid_t iso_lease_await(const struct iso_lease *lease);

#endif
