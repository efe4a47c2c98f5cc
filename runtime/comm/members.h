/* An ordered set of PEs, as teams and contexts number them. */
#ifndef ISO_MEMBERS_H
#define ISO_MEMBERS_H

#include "base/assert.h"

struct iso_members {
    int size;
    int start;
    int stride;
    int *list; /* in place of start and stride, if not NULL */
};

static inline int iso_member(const struct iso_members *members, int index)
{
    ISO_ASSERT(index >= 0 && index < members->size);
    return members->list ? members->list[index] : members->start + index * members->stride;
}

/* -1 if the PE is not among them. */
int iso_member_index(const struct iso_members *members, int pe);

#endif
