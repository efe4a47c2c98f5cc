#include "runtime/coll/team.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/coll/slot.h"

#define CLAIMED (-1)

struct iso_team *iso_teams[ISO_TEAM_LIMIT];

static struct {
    struct iso_teams_config config;
    size_t size; /* of each */
    pthread_mutex_t lock;
    /* CLAIMED; or how many releases a slot must have had to be free, which is 0 for a fresh one. */
    int states[ISO_TEAM_LIMIT];
    uintptr_t generation; /* outlives a finalize */
} slots = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t slot_size_for(int nodes)
{
    size_t rounds = nodes > 1 ? iso_log2((size_t)nodes) + 1 : 0;
    return sizeof(struct iso_slot) + rounds * 2 * sizeof(struct iso_cell);
}

size_t iso_teams_arena_size(int nodes, unsigned teams)
{
    return teams * slot_size_for(nodes);
}

static size_t offset_of(unsigned slot)
{
    return slots.config.arena_offset + slot * slots.size;
}

static struct iso_slot *slot_of(int pe, unsigned slot)
{
    return (struct iso_slot *)iso_mapped(pe, iso_arena(offset_of(slot)));
}

static void assign_slot(struct iso_team *team, unsigned slot)
{
    ISO_ASSERT(slot < ISO_TEAM_LIMIT && !iso_teams[slot]);
    team->slot = slot;
    team->strict = slots.config.strict;
    for (int i = 0; i < team->local_size; i++)
        team->local_slots[i] = slot_of(team->local_pes[i], slot);
    iso_teams[slot] = team;
}

/* The lowest free slot from `floor` on, wiped; or ISO_TEAM_LIMIT. */
static unsigned claim(unsigned floor)
{
    unsigned slot = floor;
    pthread_mutex_lock(&slots.lock);
    for (; slot < ISO_TEAM_LIMIT; slot++) {
        struct iso_slot *own = slot_of(iso_facts->pe, slot);
        int state = slots.states[slot];
        if (state == CLAIMED ||
            (state > 0 && (int)__atomic_load_n(&own->releases, __ATOMIC_ACQUIRE) < state))
            continue;
        if (state > 0)
            memset(own, 0, slots.size);
        else if (slots.config.commit_arena(offset_of(slot), slots.size) != ISO_OK)
            slot = ISO_TEAM_LIMIT;
        if (slot < ISO_TEAM_LIMIT)
            slots.states[slot] = CLAIMED;
        break;
    }
    pthread_mutex_unlock(&slots.lock);
    return slot;
}

static void unclaim(unsigned slot, int releases_needed)
{
    pthread_mutex_lock(&slots.lock);
    ISO_ASSERT(slots.states[slot] == CLAIMED);
    slots.states[slot] = releases_needed;
    pthread_mutex_unlock(&slots.lock);
}

struct iso_slot_proposal iso_slot_proposal_merge(struct iso_slot_proposal a,
                                                 struct iso_slot_proposal b)
{
    return (struct iso_slot_proposal){(uint16_t)iso_max(a.highest, b.highest),
                                      (uint16_t)iso_min(a.lowest, b.lowest), a.flags | b.flags};
}

/* Each PE claims a slot before it proposes it, so threads that make teams at once cannot get the
 * same one. If the proposals differ, all try again from the highest. */
unsigned iso_team_establish(struct iso_team *team, unsigned flags, uint64_t salt,
                            struct iso_slot_proposal (*merge_all)(void *context,
                                                                  struct iso_slot_proposal mine),
                            void *context)
{
    for (unsigned floor = ISO_PREDEFINED_TEAMS, round = 0;; round++) {
        unsigned slot = team ? claim(floor) : ISO_TEAM_LIMIT;
        struct iso_slot_proposal mine = {team ? (uint16_t)slot : 0, (uint16_t)slot,
                                         (uint16_t)flags};
        if (team && slot == ISO_TEAM_LIMIT)
            mine.flags |= ISO_SLOT_FAILED;
        struct iso_slot_proposal all = merge_all(context, mine);

        bool failed = all.flags & ISO_SLOT_FAILED;
        if (!failed && all.highest <= all.lowest) {
            ISO_ASSERT(!team || slot == all.highest);
            if (team)
                assign_slot(team, slot);
            return all.flags;
        }
        if (slot < ISO_TEAM_LIMIT)
            unclaim(slot, 0);
        if (failed) {
            iso_team_free(team);
            return all.flags;
        }
        /* Two threads that each hold the other's slot on some PE would climb in step for ever. */
        floor = all.highest + (round > 0 ? (unsigned)(iso_mix(salt + round) % 8) : 0);
        floor = (unsigned)iso_min(floor, iso_max(all.highest, ISO_TEAM_LIMIT - 8));
    }
}

shmem_team_t iso_team_make_handle(struct iso_team *team)
{
    uintptr_t generation = __atomic_add_fetch(&slots.generation, 1, __ATOMIC_RELAXED);
    team->handle = (shmem_team_t)(generation * 16 * ISO_TEAM_LIMIT + team->slot + 1);
    return team->handle;
}

/* Other nodes need no part in this: whatever they write to a slot, its owner has waited for. */
void iso_team_destroy(struct iso_team *team)
{
    ISO_ASSERT(team->slot >= ISO_PREDEFINED_TEAMS && iso_teams[team->slot] == team);
    iso_teams[team->slot] = NULL;
    for (int i = 0; i < team->local_size; i++)
        __atomic_fetch_add(&team->local_slots[i]->releases, 1, __ATOMIC_RELEASE);
    unclaim(team->slot, team->local_size);
    iso_team_free(team);
}

static iso_status predefine(shmem_team_t handle, struct iso_members members)
{
    struct iso_team *team = iso_team_describe(members);
    if (!team)
        return iso_fail("malloc has no memory for the predefined teams");
    team->handle = handle;
    assign_slot(team, (unsigned)(uintptr_t)handle - 1);
    slots.states[team->slot] = CLAIMED;
    return ISO_OK;
}

iso_status iso_teams_open(const struct iso_teams_config *config)
{
    ISO_ASSERT(!iso_world() && config->arena_offset % _Alignof(struct iso_slot) == 0);
    slots.config = *config;
    slots.size = slot_size_for(config->nodes);
    if (predefine(SHMEM_TEAM_WORLD, (struct iso_members){iso_facts->n_pes, 0, 1, NULL}) != ISO_OK)
        return ISO_FAILED;
    size_t bytes = (size_t)iso_world()->local_size * sizeof(int);
    /* NOLINTNEXTLINE(clang-analyzer-optin.portability.UnixAPI): this PE itself is always one */
    int *neighbours = malloc(bytes);
    if (!neighbours)
        return iso_fail("malloc has no memory for the predefined teams");
    memcpy(neighbours, iso_world()->local_pes, bytes);
    return predefine(SHMEM_TEAM_SHARED,
                     (struct iso_members){iso_world()->local_size, .list = neighbours});
}

void iso_teams_close(void)
{
    for (unsigned slot = 0; slot < ISO_TEAM_LIMIT; slot++) {
        if (!iso_teams[slot] && slots.states[slot] == 0)
            continue; /* so as not to touch the tables' pages */
        iso_team_free(iso_teams[slot]);
        iso_teams[slot] = NULL;
        slots.states[slot] = 0;
    }
}
