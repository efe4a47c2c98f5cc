#include "runtime/coll/team.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/os.h"
#include "runtime/coll/slot.h"

/* A slot's state is one of these, or how many releases it must have had to be free, which is 0 for
 * a fresh one. */
#define IN_USE (-1)
#define RESERVED (-2) /* by a thread that may wait for other PEs for any length of time */
#define PROPOSED (-3) /* by one whose partners have all come */

/* With so few free, none is reserved: other threads could neither use it nor wait for it. */
#define SCARCE 64

#define STAGED_SLOTS 32 /* of the teams', and of the active sets' */

struct pool {
    unsigned start;
    unsigned end;
    unsigned taken;
    unsigned in_use_below; /* where a search can begin */
};

struct iso_team *iso_teams[ISO_SLOT_LIMIT];

static struct {
    struct iso_teams_config config;
    size_t size; /* of each */
    pthread_mutex_t lock;
    int states[ISO_SLOT_LIMIT];
    struct pool pools[3]; /* for teams, for active sets, and for transient ones */
    uintptr_t generation; /* outlives a finalize */
} slots = {.lock = PTHREAD_MUTEX_INITIALIZER};

static size_t slot_size_for(int nodes)
{
    size_t rounds = nodes > 1 ? iso_log2((size_t)nodes) + 1 : 0;
    return sizeof(struct iso_slot) + rounds * 2 * sizeof(struct iso_cell);
}

/* Its work area holds a size for each member of a collect. */
static struct iso_stage stage_for(int nodes)
{
    size_t sizes = iso_round_up((size_t)iso_facts->n_pes * sizeof(size_t), ISO_KIB);
    return (struct iso_stage){slot_size_for(nodes), (nodes > 1 ? 512 : 8) * ISO_KIB, sizes,
                              nodes > 1 ? 128 * ISO_KIB : 0};
}

static unsigned stages_below(unsigned slot)
{
    size_t of_sets = slot > ISO_TEAM_LIMIT ? slot - ISO_TEAM_LIMIT : 0;
    return (unsigned)(iso_min(slot, STAGED_SLOTS) + iso_min(of_sets, STAGED_SLOTS));
}

size_t iso_teams_arena_size(int nodes, unsigned count)
{
    struct iso_stage stage = stage_for(nodes);
    return count * slot_size_for(nodes) +
           stages_below(count) *
               (stage.broadcast_bytes + stage.work_bytes + 2 * stage.attached_bytes);
}

static size_t offset_of(unsigned slot)
{
    return slots.config.arena_offset + iso_teams_arena_size(slots.config.nodes, slot);
}

/* With its stage. */
static size_t extent_of(unsigned slot)
{
    return offset_of(slot + 1) - offset_of(slot);
}

static struct iso_slot *slot_of(int pe, unsigned slot)
{
    return (struct iso_slot *)iso_mapped(pe, iso_arena(offset_of(slot)));
}

static struct pool *pool_of(unsigned slot)
{
    return &slots.pools[(slot >= ISO_TEAM_LIMIT) + (slot >= ISO_FIRST_TRANSIENT_SLOT)];
}

static void set_state(unsigned slot, int state)
{
    struct pool *pool = pool_of(slot);
    pool->taken += (state < 0) - (slots.states[slot] < 0);
    slots.states[slot] = state;
    if (state != IN_USE && slot < pool->in_use_below)
        pool->in_use_below = slot;
    while (pool->in_use_below < pool->end && slots.states[pool->in_use_below] == IN_USE)
        pool->in_use_below++;
}

static void change_state(unsigned slot, int state)
{
    pthread_mutex_lock(&slots.lock);
    set_state(slot, state);
    pthread_mutex_unlock(&slots.lock);
}

/* `identity` is the same on all members, and unlike that of the slot's earlier teams. */
static void assign_slot(struct iso_team *team, unsigned slot, uint64_t identity)
{
    ISO_ASSERT(slot < ISO_SLOT_LIMIT && !iso_teams[slot]);
    change_state(slot, IN_USE);
    team->slot = slot;
    team->strict = slots.config.strict;
    if (extent_of(slot) > slots.size)
        team->stage = stage_for(slots.config.nodes);
    for (int i = 0; i < team->local_size; i++)
        team->local_slots[i] = slot_of(team->local_pes[i], slot);
    __atomic_store_n(&iso_own_slot(team)->journal.team, identity, __ATOMIC_RELAXED);
    iso_teams[slot] = team;
}

static unsigned find_free(unsigned slot, unsigned end, unsigned *flags)
{
    for (; slot < end; slot++) {
        slot = (unsigned)iso_max(slot, pool_of(slot)->in_use_below);
        if (slot >= end)
            break;
        int state = slots.states[slot];
        const uint32_t *releases = &slot_of(iso_facts->pe, slot)->releases;
        if (state == 0 || (state > 0 && (int)__atomic_load_n(releases, __ATOMIC_ACQUIRE) >= state))
            return slot;
        if (state == PROPOSED || slot >= ISO_FIRST_TRANSIENT_SLOT)
            *flags |= ISO_SLOT_CONTENDED;
    }
    return end;
}

/* The lowest free slot from `floor` on, wiped and given the state; or `end`. */
static unsigned claim(unsigned floor, unsigned end, int state, unsigned *flags)
{
    pthread_mutex_lock(&slots.lock);
    unsigned slot = find_free(floor, end, flags);
    const struct pool *pool = pool_of(slot);
    if (state == RESERVED && (slot == end || pool->end - pool->start - pool->taken <= SCARCE)) {
        *flags |= ISO_SLOT_CONTENDED;
        slot = end;
    }
    if (slot < end && slots.states[slot] > 0) {
        memset(slot_of(iso_facts->pe, slot), 0, slots.size);
    } else if (slot < end &&
               slots.config.commit_arena(offset_of(slot), extent_of(slot)) != ISO_OK) {
        *flags |= ISO_SLOT_FAILED;
        slot = end;
    }
    if (slot < end)
        set_state(slot, state);
    pthread_mutex_unlock(&slots.lock);
    return slot;
}

struct iso_slot_proposal iso_slot_proposal_merge(struct iso_slot_proposal a,
                                                 struct iso_slot_proposal b)
{
    return (struct iso_slot_proposal){(uint16_t)iso_max(a.highest, b.highest),
                                      (uint16_t)iso_min(a.lowest, b.lowest), a.flags | b.flags};
}

/* Each PE claims a slot before it proposes it, so threads that make teams at once cannot get the
 * same one. If the proposals differ, all try again from the highest. A search that reaches the end
 * proves that there is no room only if no other thread got in its way; otherwise it starts over. */
unsigned iso_team_establish(struct iso_team *team, unsigned first, unsigned flags, uint64_t salt,
                            struct iso_slot_proposal (*merge_all)(void *context,
                                                                  struct iso_slot_proposal mine),
                            void *context)
{
    unsigned end = first < ISO_TEAM_LIMIT ? ISO_TEAM_LIMIT : ISO_SLOT_LIMIT;
    for (unsigned floor = first, round = 0, searches = 0;; round++) {
        unsigned slot = team ? claim(floor, end, round == 0 ? RESERVED : PROPOSED, &flags) : end;
        struct iso_slot_proposal all =
            merge_all(context, (struct iso_slot_proposal){team ? (uint16_t)slot : 0, (uint16_t)slot,
                                                          (uint16_t)flags});
        flags = all.flags;
        if (all.highest == end && !(flags & ISO_SLOT_CONTENDED))
            flags |= ISO_SLOT_FAILED;
        if (!(flags & ISO_SLOT_FAILED) && all.highest < end && all.highest <= all.lowest) {
            ISO_ASSERT(!team || slot == all.highest);
            if (team)
                assign_slot(team, slot, salt);
            return flags;
        }
        if (slot < end)
            change_state(slot, 0);
        if (flags & ISO_SLOT_FAILED) {
            iso_team_free(team);
            return flags;
        }
        /* Threads that each hold the other's slot on some PE would stay in step for ever. */
        uint64_t random = iso_mix(iso_mix(salt) + round);
        if (all.highest < end) {
            floor = all.highest + (flags & ISO_SLOT_CONTENDED ? (unsigned)(random % 8) : 0);
            continue;
        }
        if (round > 0)
            iso_nap(random % (100 * ISO_US << iso_min(searches++, 10)));
        floor = first;
        flags &= ~(unsigned)ISO_SLOT_CONTENDED;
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
    change_state(team->slot, team->local_size);
    iso_team_free(team);
}

static iso_status predefine(shmem_team_t handle, struct iso_members members)
{
    struct iso_team *team = iso_team_describe(members);
    if (!team)
        return iso_fail("malloc has no memory for the predefined teams");
    team->handle = handle;
    assign_slot(team, (unsigned)(uintptr_t)handle - 1, 1);
    return ISO_OK;
}

iso_status iso_teams_open(const struct iso_teams_config *config)
{
    ISO_ASSERT(!iso_world() && config->arena_offset % _Alignof(struct iso_slot) == 0);
    slots.config = *config;
    slots.size = slot_size_for(config->nodes);
    const unsigned bounds[] = {0, ISO_TEAM_LIMIT, ISO_FIRST_TRANSIENT_SLOT, ISO_SLOT_LIMIT};
    for (size_t i = 0; i < ISO_COUNT(slots.pools); i++)
        slots.pools[i] = (struct pool){bounds[i], bounds[i + 1], .in_use_below = bounds[i]};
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
    for (unsigned slot = 0; slot < ISO_SLOT_LIMIT; slot++) {
        if (!iso_teams[slot] && slots.states[slot] == 0)
            continue; /* so as not to touch the tables' pages */
        iso_team_free(iso_teams[slot]);
        iso_teams[slot] = NULL;
        slots.states[slot] = 0;
    }
}
