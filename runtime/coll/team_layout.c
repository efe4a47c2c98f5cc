/* Works out a team's two levels: its members on this node, and one leader for each node. */
#include <stdlib.h>

#include "base/assert.h"
#include "runtime/coll/team.h"

void iso_team_free(struct iso_team *team)
{
    if (!team)
        return;
    free(team->members.list);
    free(team->local_pes);
    free(team->local_members);
    free((void *)team->local_slots);
    iso_tree_free(&team->tree);
    free(team->leaders);
    free(team->runs);
    free(team);
}

static int node_of_member(const struct iso_team *team, int member)
{
    return iso_node_of(iso_member(&team->members, member));
}

static bool starts_run(const struct iso_team *team, int member)
{
    return member == 0 || node_of_member(team, member) != node_of_member(team, member - 1);
}

static bool find_nodes(struct iso_team *team)
{
    size_t runs = 1;
    for (int member = 1; member < team->members.size; member++)
        runs += starts_run(team, member);
    /* By node, from 1. A team on one node needs no table as large as the job. */
    int only = 0;
    int *numbers = runs > 1 ? calloc((size_t)iso_facts->n_pes, sizeof *numbers) : NULL;
    team->runs = calloc(runs + 1, sizeof *team->runs);
    team->leaders = calloc(runs, sizeof *team->leaders);
    bool enough = (numbers || runs == 1) && team->runs && team->leaders;
    for (int member = 0; enough && member < team->members.size; member++) {
        if (!starts_run(team, member))
            continue;
        int *number = numbers ? &numbers[node_of_member(team, member)] : &only;
        if (*number == 0) {
            team->leaders[team->node_count] = iso_member(&team->members, member);
            *number = ++team->node_count;
        }
        team->runs[team->run_count++] = (struct iso_run){member, *number - 1};
    }
    if (enough) {
        team->runs[runs] = (struct iso_run){team->members.size, -1};
        team->node_index = iso_team_node_of(team, team->index);
    }
    free(numbers);
    return enough;
}

static bool find_neighbours(struct iso_team *team)
{
    int node = iso_node_of(iso_facts->pe);
    size_t count = 1;
    for (int member = 0; member < team->members.size; member++)
        count += member != team->index && node_of_member(team, member) == node;
    team->local_pes = calloc(count, sizeof *team->local_pes);
    team->local_members = calloc(count, sizeof *team->local_members);
    team->local_slots = (struct iso_slot **)calloc(count, sizeof(struct iso_slot *));
    uint64_t *positions = calloc(count, sizeof *positions);
    bool enough = team->local_pes && team->local_members && team->local_slots && positions;
    for (int member = 0; enough && member < team->members.size; member++) {
        int pe = iso_member(&team->members, member);
        if (member == team->index)
            team->local_index = team->local_size;
        if (iso_node_of(pe) != node)
            continue;
        positions[team->local_size] = iso_facts->pes[pe].position;
        team->local_members[team->local_size] = member;
        team->local_pes[team->local_size++] = pe;
    }
    enough = enough && iso_tree_build(&team->tree, positions, team->local_size, team->local_index);
    free(positions);
    return enough;
}

static int compare_with_run(const void *key, const void *element)
{
    int member = *(const int *)key;
    const struct iso_run *run = element;
    return member < run->first ? -1 : member >= run[1].first;
}

int iso_team_run_of(const struct iso_team *team, int member)
{
    const struct iso_run *run =
        bsearch(&member, team->runs, (size_t)team->run_count, sizeof *run, compare_with_run);
    ISO_ASSERT(run);
    return (int)(run - team->runs);
}

int iso_team_node_of(const struct iso_team *team, int member)
{
    return team->node_count == 1 ? 0 : team->runs[iso_team_run_of(team, member)].node;
}

static int compare_members(const void *left, const void *right)
{
    return *(const int *)left - *(const int *)right;
}

int iso_team_local_index_of(const struct iso_team *team, int member)
{
    if (team->node_count == 1)
        return member;
    const int *found = bsearch(&member, team->local_members, (size_t)team->local_size,
                               sizeof member, compare_members);
    ISO_ASSERT(found);
    return (int)(found - team->local_members);
}

struct iso_team *iso_team_describe(struct iso_members members)
{
    struct iso_team *team = malloc(sizeof *team);
    if (!team) {
        free(members.list);
        return NULL;
    }
    *team = (struct iso_team){members, iso_member_index(&members, iso_facts->pe)};
    ISO_ASSERT(team->index >= 0);
    if (find_neighbours(team) && find_nodes(team))
        return team;
    iso_team_free(team);
    return NULL;
}
