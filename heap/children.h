/* Gives a forked child its own copy of memory that is shared with the PE's neighbours, as it was at
 * the fork. Pages that hold nothing cost nothing, and a child that soon calls exec copies little.
 */
#ifndef ISO_CHILDREN_H
#define ISO_CHILDREN_H

#include "heap/segment.h"

/* A mapping of part of a segment. The caller owns this record, and what it points to. */
struct iso_inheritance {
    char *start;
    const size_t *bytes; /* read at each fork */
    const struct iso_segment *segment;
    size_t offset; /* of `start` in it */
    struct iso_inheritance *next;
};

/* Fails if the fork handlers could not be installed. A child starts with none. */
iso_status iso_children_add(struct iso_inheritance *range);
void iso_children_remove(const struct iso_inheritance *range); /* which need not have been added */

/* For the owner of threads that other libraries start for this one, which `count` leaves out. */
void iso_children_count_threads_with(int (*count)(void));

/* The fork handlers. In a program that imports _Fork they are safe in a signal handler. */
void iso_children_before_fork(void);
void iso_children_in_parent(void);
void iso_children_in_child(void);

#endif
