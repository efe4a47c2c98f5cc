/* A team or an active set, with the symmetric memory that lets its collectives run back to back.
 *
 * A collective's dest and pSync must be ready on all members before any of them enters. So each
 * call takes fresh ones from a supply, and the members synchronize only when that runs out. */
#ifndef TESTS_GROUP_H
#define TESTS_GROUP_H

#include "suite.h"

#define GROUP_LONGEST (MIB + 24)
#define GROUP_MOST 256 /* members */
#define GROUP_SYNCS 32
#define GROUP_GUARD ((size_t)16)

struct group_memory {
    _Alignas(16) unsigned char source[GROUP_LONGEST];
    _Alignas(16) unsigned char supply[2 * GROUP_LONGEST];
    long syncs[GROUP_SYNCS][SHMEM_SYNC_SIZE];
    long barrier_sync[SHMEM_BARRIER_SYNC_SIZE];
    size_t supply_used;
    int syncs_used;
};

struct group {
    shmem_team_t team;       /* SHMEM_TEAM_INVALID for an active set */
    int start, stride, size; /* in world numbers */
    int rank;                /* -1 outside the group */
    int log_stride;
    uint64_t calls;
    long *sync; /* for the current call */
    struct group_memory *memory;
};

/* The last arguments of an active-set collective. */
#define ACTIVE_SET(group) (group)->start, (group)->log_stride, (group)->size

static inline bool is_team(const struct group *group)
{
    return group->team != SHMEM_TEAM_INVALID;
}

static inline int member(const struct group *group, int rank)
{
    return group->start + rank * group->stride;
}

/* Needs a barrier before the first group uses the memory. */
static inline void group_memory_init(struct group_memory *memory)
{
    memset(memory->supply, BLANK, sizeof memory->supply);
    for (int i = 0; i < GROUP_SYNCS; i++)
        for (int j = 0; j < SHMEM_SYNC_SIZE; j++)
            memory->syncs[i][j] = SHMEM_SYNC_VALUE;
    for (int j = 0; j < SHMEM_BARRIER_SYNC_SIZE; j++)
        memory->barrier_sync[j] = SHMEM_SYNC_VALUE;
    memory->supply_used = 0;
    memory->syncs_used = 0;
}

static inline void group_memory_recycle(struct group_memory *memory)
{
    memset(memory->supply, BLANK, memory->supply_used);
    memory->supply_used = 0;
    memory->syncs_used = 0;
}

/* Collective over the world. The team's members must be those of the triplet. */
static inline struct group group_of(shmem_team_t team, int start, int stride, int size,
                                    struct group_memory *memory)
{
    struct group group = {team, start, stride, size, .rank = -1, .memory = memory};
    for (int rank = 0; rank < size; rank++)
        if (member(&group, rank) == me)
            group.rank = rank;
    group_memory_recycle(memory);
    shmem_barrier_all();
    return group;
}

static inline struct group active_set(int start, int log_stride, int size,
                                      struct group_memory *memory)
{
    struct group group = group_of(SHMEM_TEAM_INVALID, start, 1 << log_stride, size, memory);
    group.log_stride = log_stride;
    return group;
}

static inline void group_sync(const struct group *group)
{
    if (is_team(group))
        CHECK_EQUAL(shmem_team_sync(group->team), 0);
    else
        shmem_sync(ACTIVE_SET(group), group->memory->barrier_sync);
}

/* Room for a piece and its guard, keeping the next piece aligned. */
static inline size_t guarded(size_t bytes)
{
    return (bytes + 2 * GROUP_GUARD - 1) / GROUP_GUARD * GROUP_GUARD;
}

/* Starts a call: returns a blank dest of that size, and chooses the pSync. */
static inline void *begin_call(struct group *group, size_t bytes)
{
    struct group_memory *memory = group->memory;
    if (memory->supply_used + guarded(bytes) > sizeof memory->supply ||
        memory->syncs_used == GROUP_SYNCS) {
        group_memory_recycle(memory);
        group_sync(group);
    }
    group->calls++;
    group->sync = memory->syncs[memory->syncs_used++];
    void *dest = memory->supply + memory->supply_used;
    memory->supply_used += guarded(bytes);
    return dest;
}

/* Ends a call that wrote that much to dest, and spoils the source, which no peer may still need. */
static inline void end_call(const struct group *group, const void *dest, size_t bytes,
                            size_t source_bytes)
{
    memset(group->memory->source, 0, source_bytes);
    CHECK(all_bytes_are((const char *)dest + bytes, GROUP_GUARD, BLANK));
    for (int i = 0; i < SHMEM_SYNC_SIZE; i++)
        CHECK_EQUAL(group->sync[i], SHMEM_SYNC_VALUE);
}

/* Identifies what a member contributes to the current call. */
static inline uint64_t contribution(const struct group *group, int rank)
{
    return seed_of(group->calls, member(group, rank));
}

#endif
