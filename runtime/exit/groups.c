#include "runtime/exit/groups.h"

#include <stdlib.h>

#include "base/arith.h"

/* With more groups than this in one call, their differences hide the rest of the job. */
#define GROUPS_PER_CALL 3

static int compare_ranges(const void *a, const void *b)
{
    return ((const struct iso_pe_range *)a)->first - ((const struct iso_pe_range *)b)->first;
}

static int compare_groups(const void *a, const void *b)
{
    return compare_ranges(((const struct iso_pe_group *)a)->pes.ranges,
                          ((const struct iso_pe_group *)b)->pes.ranges);
}

static void unite(struct iso_pe_set *set, const struct iso_pe_set *more)
{
    struct iso_pe_range all[2 * ISO_RANGE_LIMIT];
    size_t count = (size_t)set->range_count + (size_t)more->range_count;
    memcpy(all, set->ranges, (size_t)set->range_count * sizeof *all);
    memcpy(all + set->range_count, more->ranges, (size_t)more->range_count * sizeof *all);
    qsort(all, count, sizeof *all, compare_ranges);
    set->size += more->size;
    set->range_count = 0;
    for (size_t i = 0; i < count; i++) {
        if (i > 0 && set->ranges[set->range_count - 1].last + 1 == all[i].first)
            set->ranges[set->range_count - 1].last = all[i].last;
        else if (set->range_count < ISO_RANGE_LIMIT)
            set->ranges[set->range_count++] = all[i];
    }
}

static bool is_same_call(const struct iso_pe_group *a, const struct iso_pe_group *b)
{
    return memcmp(&a->state.call, &b->state.call, sizeof a->state.call) == 0;
}

static bool is_same_state(const struct iso_pe_group *a, const struct iso_pe_group *b)
{
    return is_same_call(a, b) && strcmp(a->state.awaited, b->state.awaited) == 0 &&
           strcmp(a->state.outstanding, b->state.outstanding) == 0;
}

/* Moves the groups that match into `group`. */
static void absorb(struct iso_pe_groups *groups, struct iso_pe_group *group,
                   bool (*matches)(const struct iso_pe_group *, const struct iso_pe_group *))
{
    int kept = 0;
    for (int i = 0; i < groups->count; i++) {
        const struct iso_pe_group *each = &groups->groups[i];
        if (!matches(each, group)) {
            groups->groups[kept++] = *each;
            continue;
        }
        struct iso_counters sum = group->state.counters;
        iso_counters_add(&sum, &each->state.counters);
        bool is_hung = group->state.is_hung && each->state.is_hung;
        if (compare_groups(each, group) < 0)
            group->state = each->state;
        group->state.counters = sum;
        group->state.is_hung = is_hung;
        unite(&group->pes, &each->pes);
    }
    groups->count = kept;
}

static void add_group(struct iso_pe_groups *groups, struct iso_pe_group group)
{
    if (group.pes.range_count < 1 || group.pes.range_count > ISO_RANGE_LIMIT ||
        group.state.call.activity >= ISO_PE_ACTIVITIES)
        return;
    group.state.awaited[sizeof group.state.awaited - 1] = '\0';
    group.state.outstanding[sizeof group.state.outstanding - 1] = '\0';

    int others = 0;
    for (const struct iso_pe_group *each = groups->groups; each < groups->groups + groups->count;
         each++) {
        others += is_same_call(each, &group) && !is_same_state(each, &group);
        group.is_mixed |= each->is_mixed && is_same_call(each, &group);
    }
    group.is_mixed |= others >= GROUPS_PER_CALL;
    int before = groups->count;
    absorb(groups, &group, group.is_mixed ? is_same_call : is_same_state);

    /* The last two places are kept for the silent and the unlisted. */
    if (groups->count == before && before >= ISO_GROUP_LIMIT - 2 &&
        group.state.call.activity != ISO_PE_SILENT) {
        group = (struct iso_pe_group){group.pes, .state.call.activity = ISO_PE_UNLISTED,
                                      .state.is_hung = group.state.is_hung,
                                      .state.counters = group.state.counters};
        absorb(groups, &group, is_same_call);
    }
    if (groups->count < ISO_GROUP_LIMIT)
        groups->groups[groups->count++] = group;
    qsort(groups->groups, (size_t)groups->count, sizeof group, compare_groups);
}

void iso_groups_add(struct iso_pe_groups *groups, int pe, const struct iso_pe_state *state)
{
    add_group(groups, (struct iso_pe_group){{1, 1, {{pe, pe}}}, .state = *state});
}

void iso_groups_merge(struct iso_pe_groups *groups, const struct iso_pe_groups *more)
{
    for (int i = 0; i < more->count && i < ISO_GROUP_LIMIT; i++)
        add_group(groups, more->groups[i]);
}

void iso_text_add_pes(struct iso_text *text, const struct iso_pe_set *pes)
{
    int unlisted = pes->size;
    iso_text_add(text, pes->size == 1 ? "PE " : "PEs ");
    for (int i = 0; i < pes->range_count; i++) {
        struct iso_pe_range range = pes->ranges[i];
        iso_text_add(text, "%s%d", i > 0 ? ", " : "", range.first);
        if (range.last > range.first)
            iso_text_add(text, "-%d", range.last);
        unlisted -= range.last - range.first + 1;
    }
    if (unlisted > 0)
        iso_text_add(text, " and %d more", unlisted);
}
