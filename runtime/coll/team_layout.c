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
    free((void *)team->local_slots);
    free(team->leaders);
    free(team->node_of);
    free(team);
}

static bool find_nodes(struct iso_team *team)
{
    size_t size = (size_t)team->members.size;
    int *numbers = calloc((size_t)iso_facts->n_pes, sizeof *numbers); /* by node, from 1 */
    team->node_of = calloc(size, sizeof *team->node_of);
    team->leaders = calloc(size, sizeof *team->leaders); /* only the start is touched */
    bool enough = numbers && team->node_of && team->leaders;
    team->node_count = 0;
    for (int index = 0; enough && index < team->members.size; index++) {
        int pe = iso_member(&team->members, index);
        int *number = &numbers[iso_node_of(pe)];
        if (*number == 0) {
            team->leaders[team->node_count] = pe;
            *number = ++team->node_count;
        }
        team->node_of[index] = *number - 1;
    }
    if (enough)
        team->node_index = team->node_of[team->index];
    free(numbers);
    return enough;
}

static bool find_neighbours(struct iso_team *team)
{
    int node = iso_node_of(iso_facts->pe);
    size_t count = 1;
    for (int index = 0; index < team->members.size; index++)
        count += index != team->index && iso_node_of(iso_member(&team->members, index)) == node;
    team->local_pes = calloc(count, sizeof *team->local_pes);
    team->local_slots = (struct iso_slot **)calloc(count, sizeof(struct iso_slot *));
    if (!team->local_pes || !team->local_slots)
        return false;
    for (int index = 0; index < team->members.size; index++) {
        int pe = iso_member(&team->members, index);
        if (index == team->index)
            team->local_index = team->local_size;
        if (iso_node_of(pe) == node)
            team->local_pes[team->local_size++] = pe;
    }
    return true;
}

struct iso_team *iso_team_describe(struct iso_members members)
{
    struct iso_team *team = malloc(sizeof *team);
    if (!team) {
        free(members.list);
        return NULL;
    }
    *team = (struct iso_team){members, iso_member_index(&members, iso_facts->pe), .node_count = 1};
    ISO_ASSERT(team->index >= 0);
    if (find_neighbours(team) && (team->local_size == members.size || find_nodes(team)))
        return team;
    iso_team_free(team);
    return NULL;
}
