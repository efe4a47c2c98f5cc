/* Making, asking about and destroying teams. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/coll/split.h"
#include "runtime/coll/tasks.h"
#include "runtime/comm/am/handles.h"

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
        index = in_world == iso_facts->pe ? to->index : iso_member_index(&to->members, in_world);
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

static void return_team(const struct iso_new_team *wanted, struct iso_team *team)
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

static void begin_split(struct iso_event *event)
{
    iso_team_enter(event->team.team);
    if (iso_events_on())
        iso_event_before(event);
}

static void end_split(struct iso_event *event, struct iso_tag tag, const struct iso_team *first,
                      const struct iso_team *second)
{
    /* An invalid split fails. Meeting all the same shows whether the PEs agree on it. */
    if (event->team.invalid)
        iso_exchange(event->team.team, tag, NULL);
    event->team.made[0] = first;
    event->team.made[1] = second;
    if (iso_events_on())
        iso_event_after(event);
    iso_team_leave(event->team.team);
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
        bool valid = is_subset(subset, parent->members.size);
        struct iso_event event;
        event.kind = ISO_EVENT_TEAM;
        event.team = (struct iso_team_event){ISO_TEAM_SPLIT, parent, subset, .invalid = !valid};
        struct iso_team *team = NULL;
        begin_split(&event);
        made = valid && iso_team_split(parent, tag, subset, &team);
        return_team(wanted, team);
        end_split(&event, tag, team, NULL);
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
        struct iso_event event;
        event.kind = ISO_EVENT_TEAM;
        event.team = (struct iso_team_event){ISO_TEAM_SPLIT_2D, parent, .xrange = xrange,
                                             .invalid = width <= 0};
        begin_split(&event);
        made = width > 0 && split_grid(parent, tag, width, &teams[0], &teams[1]);
        return_team(row, teams[0]);
        return_team(column, teams[1]);
        end_split(&event, tag, teams[0], teams[1]);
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
    if (!team) {
        iso_call_end();
        return;
    }
    iso_tasks_require_none(team);
    iso_team_enter(team);
    struct iso_event event;
    if (iso_events_on()) {
        event = (struct iso_event){ISO_EVENT_TEAM, .team = {ISO_TEAM_DESTROY, .team = team}};
        iso_event_before(&event);
    }
    iso_contexts_destroy_of(handle);
    iso_am_release_all_of(handle);
    iso_team_destroy(team);
    event.team.team = NULL;
    iso_call_end_with(&event);
}
