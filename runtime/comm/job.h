/* The running job as every layer sees it: PEs, symmetric regions, and which of them are mapped
 * here. The core fills it in; it is constant between init and finalize, but for the heap's size. */
#ifndef ISO_JOB_H
#define ISO_JOB_H

#include <shmem.h>

#include "base/arith.h"
#include "base/memory.h"
#include "base/status.h"

enum iso_gate {
    ISO_GATE_NOT_YET,
    ISO_GATE_OPEN,
    ISO_GATE_WATCHED, /* the profiler, or the checker of thread levels, sees each call */
    ISO_GATE_FAILED,
    ISO_GATE_FINISHED,
};

struct iso_pe_facts {
    int host;         /* the lowest PE on the same one */
    uint32_t program; /* equal for PEs whose statics are symmetric */
};

struct iso_job {
    enum iso_gate gate;
    int pe;
    int n_pes;
    bool networked;   /* some memory of some PE is not mapped here */
    bool two_ways;    /* a neighbour's heap is mapped, and its globals are not */
    bool shares_heap; /* with the PEs of the same host */
    bool one_program;
    bool checking;
    bool leaving; /* some thread is in shmem_global_exit */
    int thread_level;
    bool threads_requested; /* the program asked for SHMEM_THREAD_MULTIPLE */
    int library_threads;

    struct iso_region regions[ISO_REGION_COUNT];
    struct isoheap_peer *peers;
    size_t shifts[ISO_REGION_COUNT]; /* from a peer's `heap` or `globals` to each region */
    struct iso_pe_facts *facts;
    iso_status (*commit_arena)(size_t offset, size_t bytes);
};

extern struct iso_job iso_job ISO_HIDDEN;

/* Where each module's part of the arena starts. */
enum iso_arena_part {
    ISO_ARENA_ENDING = 0,
    ISO_ARENA_WAIT_REPORT = 1024,
    ISO_ARENA_BOARD = 4096,
    ISO_ARENA_PROFILE = 32768,
    ISO_ARENA_TEAMS = 98304,
};

static inline struct iso_place iso_arena(size_t offset)
{
    return (struct iso_place){offset, ISO_REGION_ARENA};
}

/* PEs of one node map each other's heaps. It is named by its lowest PE. */
static inline int iso_node_of(int pe)
{
    return iso_job.shares_heap ? iso_job.facts[pe].host : pe;
}

static inline bool iso_runs_my_program(int pe)
{
    return iso_job.one_program || iso_job.facts[pe].program == iso_job.facts[iso_job.pe].program;
}

/* Finds the writable region that holds all the bytes. */
static inline bool iso_locate(const void *address, size_t bytes, struct iso_place *place)
{
    for (unsigned id = 0; id < ISO_REGION_RELOCATED; id++) {
        size_t offset = (uintptr_t)address - (uintptr_t)iso_job.regions[id].base;
        if (id != ISO_REGION_ARENA && offset < iso_job.regions[id].size &&
            bytes <= iso_job.regions[id].size - offset) {
            *place = (struct iso_place){offset, id};
            return true;
        }
    }
    return false;
}

static inline char *iso_own(struct iso_place place)
{
    if (ISO_UNLIKELY(place.region == ISO_REGION_CONSTANT))
        return (char *)place.offset;
    return iso_job.regions[place.region].base + place.offset;
}

/* NULL if only the network reaches it. */
static inline char *iso_mapped(int pe, struct iso_place place)
{
    if (pe == iso_job.pe || ISO_UNLIKELY(place.region == ISO_REGION_CONSTANT))
        return iso_own(place);
    const struct isoheap_peer *peer = &iso_job.peers[pe];
    char *base = place.region < ISO_REGION_GLOBALS ? peer->heap : peer->globals;
    return base ? base + iso_job.shifts[place.region] + place.offset : NULL;
}

/* The PEs of a team, in its order. */
struct iso_members {
    int size;
    int start;
    int stride;
    int *list; /* in place of start and stride, if not NULL */
};

static inline int iso_member(const struct iso_members *members, int index)
{
    return members->list ? members->list[index] : members->start + index * members->stride;
}

/* -1 if the PE is not among them. */
int iso_member_index(const struct iso_members *members, int pe);

#endif
