/* Teams. Each has a slot, at the same place in every member's arena, through which its collectives
 * synchronise; so teams never disturb each other. It also knows its two levels: the members on
 * this node, and one leader for each node. */
#ifndef ISO_TEAM_H
#define ISO_TEAM_H

#include "runtime/coll/tree.h"
#include "runtime/comm/facts.h"
#include "runtime/comm/members.h"

#define ISO_TEAM_LIMIT 4096
/* The slots beyond the teams' are for active sets. A set that gets one of the last is transient. */
#define ISO_SLOT_LIMIT 8192
#define ISO_FIRST_TRANSIENT_SLOT (ISO_SLOT_LIMIT - 128)
#define ISO_PREDEFINED_TEAMS 2
#define ISO_MAX_ROUNDS 32

struct iso_slot;
struct iso_task;

/* Room behind a slot, where data can wait for a PE that has not come to it yet. Only the lowest
 * slots have one, and the algorithms take more hops without. */
struct iso_stage {
    size_t offset; /* from the slot */
    size_t broadcast_bytes;
    size_t work_bytes;     /* for a collect's sizes */
    size_t attached_bytes; /* twice, for what comes with exchanges, in turn */
};

/* The broadcasts that have run ahead since the team's last exchange. */
struct iso_unconfirmed {
    unsigned count;
    size_t staged;
    uint16_t digest;
};

/* Consecutive members on one node. */
struct iso_run {
    int first;
    int node;
};

struct iso_team {
    struct iso_members members;
    int index; /* of this PE */
    unsigned slot;
    struct iso_stage stage;
    shmem_team_t handle; /* SHMEM_TEAM_INVALID for an active set */
    int num_contexts;
    bool transient; /* an active set that lasts for one call */

    int local_size; /* in team order; the first is the leader */
    int local_index;
    int *local_pes;
    int *local_members;
    struct iso_slot **local_slots;
    struct iso_tree tree;

    int node_count; /* in the order of their leaders */
    int node_index;
    int *leaders;
    struct iso_run *runs; /* and then one that starts at the team's size */
    int run_count;

    bool strict;                  /* as in iso_teams_config */
    bool busy;                    /* a thread is in one of its collectives */
    struct iso_task *newest_task; /* NULL if no non-blocking one is under way */
    size_t requests;              /* with a live handle; under the tasks' lock */

    /* How far the calls made so far take the counters in the slots. */
    uint64_t calls;
    uint64_t turns;
    uint64_t steps; /* exchanges on this node */
    uint64_t leader_steps;
    uint64_t progress;
    uint64_t deliveries;
    uint64_t attachments; /* exchanges that had one */
    uint64_t signals_taken[ISO_MAX_ROUNDS];
    struct iso_unconfirmed unconfirmed;
};

extern struct iso_team *iso_teams[ISO_SLOT_LIMIT] ISO_HIDDEN; /* by slot */

/* The bytes of arena that so many slots use, in a job on this many nodes. */
size_t iso_teams_arena_size(int nodes, unsigned count);

struct iso_teams_config {
    int nodes;
    /* The slots lie from here to the end of the arena. Only the predefined teams' are committed. */
    size_t arena_offset;
    iso_status (*commit_arena)(size_t offset, size_t bytes);
    /* Members compare all their arguments, and two threads in one team's collectives are always
     * caught. That costs time in every collective. */
    bool strict;
};

iso_status iso_teams_open(const struct iso_teams_config *config);
void iso_teams_close(void);

static inline struct iso_team *iso_world(void)
{
    return iso_teams[0];
}

/* NULL unless the handle is live. */
static inline struct iso_team *iso_team_find(shmem_team_t handle)
{
    struct iso_team *team = iso_teams[((uintptr_t)handle - 1) % ISO_TEAM_LIMIT];
    return handle != SHMEM_TEAM_INVALID && team && team->handle == handle ? team : NULL;
}

/* A team without a slot, which takes over the members' list. NULL if memory ran out. */
struct iso_team *iso_team_describe(struct iso_members members);

/* Where a member is. The last needs one of this node. */
int iso_team_run_of(const struct iso_team *team, int member);
int iso_team_node_of(const struct iso_team *team, int member);
int iso_team_local_index_of(const struct iso_team *team, int member);

/* Frees the memory alone; a team that has a slot is destroyed instead. Accepts NULL. */
void iso_team_free(struct iso_team *team);

/* What PEs tell each other to agree on a slot. */
struct iso_slot_proposal {
    uint16_t highest;
    uint16_t lowest;
    uint16_t flags;
};

#define ISO_SLOT_FAILED 1
#define ISO_SLOT_CONTENDED 2  /* somebody passed over a slot that may be free again soon */
#define ISO_SLOT_ONE_THREAD 4 /* somebody did not ask for SHMEM_THREAD_MULTIPLE */

struct iso_slot_proposal iso_slot_proposal_merge(struct iso_slot_proposal a,
                                                 struct iso_slot_proposal b);

/* Collective among the PEs that `merge_all` reaches: gives their teams one slot that is free on
 * all of them, from `first` on, and among the teams' if `first` is. A PE that is in no new team
 * passes NULL. Returns the merged flags; with ISO_SLOT_FAILED, the team has been freed. `salt` is
 * the same on all of them, and differs between calls that threads make at once. */
unsigned iso_team_establish(struct iso_team *team, unsigned first, unsigned flags, uint64_t salt,
                            struct iso_slot_proposal (*merge_all)(void *context,
                                                                  struct iso_slot_proposal mine),
                            void *context);

shmem_team_t iso_team_make_handle(struct iso_team *team);

/* Waits for nobody: the slot is used again once the neighbours have let go of it too. */
void iso_team_destroy(struct iso_team *team);

#endif
