/* Making, asking about and destroying teams. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/coll/split.h"

int iso_api_team_size(shmem_team_t handle)
{
    iso_query_begin();
    const struct iso_team *team = iso_arg_team_or_none(handle);
    iso_query_end();
    return team ? team->members.size : -1;
}

int iso_api_translate_pe(shmem_team_t from_handle, int pe, shmem_team_t to_handle)
{
    iso_query_begin();
    const struct iso_team *from = iso_arg_team_or_none(from_handle);
    const struct iso_team *to = iso_arg_team_or_none(to_handle);
    int index = -1;
    if (from && to && pe >= 0 && pe < from->members.size) {
        int in_world = iso_member(&from->members, pe);
        index = in_world == iso_job.pe ? to->index : iso_member_index(&to->members, in_world);
    }
    iso_query_end();
    return index;
}

int iso_api_team_config(shmem_team_t handle, long mask, shmem_team_config_t *config)
{
    iso_query_begin();
    const struct iso_team *team = iso_arg_team_or_none(handle);
    if (team && mask != 0)
        iso_arg_pointer("config", config);
    if (team && (mask & SHMEM_TEAM_NUM_CONTEXTS))
        config->num_contexts = team->num_contexts;
    iso_query_end();
    return !team;
}

static void prepare(const struct iso_new_team *wanted)
{
    iso_arg_pointer("the new team's handle", wanted->handle);
    if (wanted->mask & SHMEM_TEAM_NUM_CONTEXTS)
        iso_arg_pointer("config", wanted->config);
    *wanted->handle = SHMEM_TEAM_INVALID;
}

static void deliver(const struct iso_new_team *wanted, struct iso_team *team)
{
    if (!team)
        return;
    if (wanted->mask & SHMEM_TEAM_NUM_CONTEXTS)
        team->num_contexts = wanted->config->num_contexts;
    *wanted->handle = iso_team_make_handle(team);
}

static bool is_subset(struct iso_members subset, int parent_size)
{
    long last = subset.start + (long)subset.stride * ((long)subset.size - 1);
    return subset.size > 0 && (subset.stride != 0 || subset.size == 1) && subset.start >= 0 &&
           subset.start < parent_size && last >= 0 && last < parent_size;
}

/* The standard both defines a result for a bad split and calls it undefined, so the call fails
 * and the checker only warns. Meeting all the same shows whether the PEs agree on it. */
static bool refuse(struct iso_team *parent, struct iso_tag tag)
{
    iso_exchange(parent, tag, NULL);
    return iso_job.checking && parent->index == 0;
}

int iso_api_split_strided(shmem_team_t handle, struct iso_members subset,
                          const struct iso_new_team *wanted)
{
    iso_call_begin();
    struct iso_team *parent = iso_arg_team_or_none(handle);
    prepare(wanted);
    bool made = false;
    if (parent) {
        struct iso_tag tag = {.kind = ISO_SPLIT,
                              .amount = (uint64_t)subset.start << 32 | (uint32_t)subset.stride,
                              .detail = (uint32_t)subset.size};
        struct iso_team *team = NULL;
        iso_team_enter(parent);
        if (is_subset(subset, parent->members.size))
            made = iso_team_split(parent, tag, subset, &team);
        else if (refuse(parent, tag))
            iso_say("warning: start %d, stride %d and size %d do not name distinct PEs among the "
                    "parent's %d, so the split fails",
                    subset.start, subset.stride, subset.size, parent->members.size);
        iso_team_leave(parent);
        deliver(wanted, team);
    }
    iso_call_end();
    return !made;
}

static bool split_grid(struct iso_team *parent, struct iso_tag tag, int width,
                       struct iso_team **row, struct iso_team **column)
{
    int size = parent->members.size;
    int x = parent->index % width;
    int row_start = parent->index - x;
    int row_size = size - row_start < width ? size - row_start : width;
    if (!iso_team_split(parent, tag, (struct iso_members){row_size, row_start, 1, NULL}, row))
        return false;
    int column_size = (size - 1 - x) / width + 1;
    if (iso_team_split(parent, tag, (struct iso_members){column_size, x, width, NULL}, column))
        return true;
    iso_team_destroy(*row);
    *row = NULL;
    return false;
}

int iso_api_split_2d(shmem_team_t handle, int xrange, const struct iso_new_team *row,
                     const struct iso_new_team *column)
{
    iso_call_begin();
    struct iso_team *parent = iso_arg_team_or_none(handle);
    prepare(row);
    prepare(column);
    bool made = false;
    if (parent) {
        int width = xrange < parent->members.size ? xrange : parent->members.size;
        struct iso_tag tag = {.kind = ISO_SPLIT_2D, .amount = (uint32_t)width};
        struct iso_team *teams[2] = {NULL, NULL};
        iso_team_enter(parent);
        if (width > 0)
            made = split_grid(parent, tag, width, &teams[0], &teams[1]);
        else if (refuse(parent, tag))
            iso_say("warning: xrange is %d and must be positive, so the split fails", xrange);
        iso_team_leave(parent);
        deliver(row, teams[0]);
        deliver(column, teams[1]);
    }
    iso_call_end();
    return !made;
}

void iso_api_team_destroy(shmem_team_t handle)
{
    iso_call_begin();
    struct iso_team *team = iso_arg_team_or_none(handle);
    if (handle == SHMEM_TEAM_WORLD || handle == SHMEM_TEAM_SHARED)
        iso_fatal("%s is predefined and cannot be destroyed; destroy only teams from a split",
                  handle == SHMEM_TEAM_WORLD ? "SHMEM_TEAM_WORLD" : "SHMEM_TEAM_SHARED");
    if (team) {
        iso_team_enter(team);
        if (iso_job.checking)
            iso_check_no_private_contexts(handle);
        iso_contexts_destroy_of(handle);
        iso_team_destroy(team);
    }
    iso_call_end();
}
