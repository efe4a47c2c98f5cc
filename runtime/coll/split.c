#include "runtime/coll/split.h"

#include <stdlib.h>

#include "runtime/coll/slot.h"

struct split {
    struct iso_team *parent;
    struct iso_tag tag;
};

static void combine_proposals(void *out, const void *a, const void *b, size_t count)
{
    (void)count;
    *(struct iso_slot_proposal *)out = iso_slot_proposal_merge(
        *(const struct iso_slot_proposal *)a, *(const struct iso_slot_proposal *)b);
}

static struct iso_slot_proposal merge_over_parent(void *context, struct iso_slot_proposal proposal)
{
    const struct split *split = context;
    iso_exchange(
        split->parent, split->tag,
        &(struct iso_payload){&proposal, &proposal, sizeof proposal, 1, combine_proposals});
    return proposal;
}

static struct iso_team *describe_subset(const struct iso_members *parent, struct iso_members subset)
{
    struct iso_members members = {subset.size, iso_member(parent, subset.start),
                                  parent->stride * subset.stride, NULL};
    if (parent->list) {
        members.list = calloc((size_t)subset.size, sizeof *members.list);
        if (!members.list)
            return NULL;
        for (int index = 0; index < subset.size; index++)
            members.list[index] = parent->list[iso_member(&subset, index)];
    }
    return iso_team_describe(members);
}

bool iso_team_split(struct iso_team *parent, struct iso_tag tag, struct iso_members subset,
                    struct iso_team **made)
{
    if (subset.size == 1)
        subset.stride = 1; /* any was allowed, 0 included */
    bool member = iso_member_index(&subset, parent->index) >= 0;
    struct iso_team *team = member ? describe_subset(&parent->members, subset) : NULL;
    /* With the parent's own identity, as an earlier parent in its slot took the same turns. */
    uint64_t identity = iso_mix(iso_own_slot(parent)->journal.team +
                                iso_mix(parent->turns * ISO_SLOT_LIMIT + parent->slot));
    unsigned flags =
        iso_team_establish(team, ISO_PREDEFINED_TEAMS, member && !team ? ISO_SLOT_FAILED : 0,
                           identity, merge_over_parent, &(struct split){parent, tag});
    *made = flags & ISO_SLOT_FAILED ? NULL : team;
    return !(flags & ISO_SLOT_FAILED);
}
