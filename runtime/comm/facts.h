/* What every layer may know of the running job: its PEs, the symmetric regions, and which of them
 * are mapped here. runtime/job fills it in during start-up, and everything else only reads it.
 * Nothing in it changes until the job stops, except that heap calls raise the heap's size. */
#ifndef ISO_FACTS_H
#define ISO_FACTS_H

#include <shmem.h>

#include "base/arith.h"
#include "base/assert.h"
#include "base/memory.h"
#include "base/status.h"

struct iso_pe_facts {
    int host;         /* the lowest PE on the same one */
    uint32_t program; /* equal for PEs whose statics are symmetric */
    uint32_t
        position; /* in the machine, for the PEs of this one if they are many; see coll/tree.h */
};

struct iso_facts {
    int pe;
    int n_pes;
    bool networked;        /* some memory of some PE is not mapped here */
    bool unmapped_globals; /* a neighbour's heap is mapped, and its globals are not */
    bool shares_heap;      /* with the PEs of the same host */
    bool one_program;

    struct iso_region regions[ISO_REGION_COUNT];
    const struct isoheap_peer *peers;
    size_t shifts[ISO_REGION_COUNT]; /* from a peer's `heap` or `globals` to each region */
    const struct iso_pe_facts *pes;

    struct iso_region heap_slice;  /* all the addresses that this PE's heap can grow into */
    struct iso_region heap_window; /* the slices of this node */
};

/* For runtime/job alone. */
extern struct iso_facts iso_writable_facts ISO_HIDDEN;

/* The compiler folds this pointer away. Declaring the object itself const would let it assume that
 * the values never change, even across shmem_init. */
static const struct iso_facts *const iso_facts = &iso_writable_facts;

/* PEs of one node map each other's heaps. It is named by its lowest PE. */
static inline int iso_node_of(int pe)
{
    return iso_facts->shares_heap ? iso_facts->pes[pe].host : pe;
}

static inline bool iso_runs_my_program(int pe)
{
    return iso_facts->one_program ||
           iso_facts->pes[pe].program == iso_facts->pes[iso_facts->pe].program;
}

/* Finds the writable region that holds all the bytes. */
static inline bool iso_locate(const void *address, size_t bytes, struct iso_place *place)
{
    for (unsigned id = 0; id < ISO_REGION_RELOCATED; id++) {
        size_t offset = (uintptr_t)address - (uintptr_t)iso_facts->regions[id].base;
        if (id != ISO_REGION_ARENA && offset < iso_facts->regions[id].size &&
            bytes <= iso_facts->regions[id].size - offset) {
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
    return iso_facts->regions[place.region].base + place.offset;
}

/* NULL if only the network reaches it. */
static inline char *iso_mapped(int pe, struct iso_place place)
{
    ISO_ASSERT(pe >= 0 && pe < iso_facts->n_pes);
    if (pe == iso_facts->pe || ISO_UNLIKELY(place.region == ISO_REGION_CONSTANT))
        return iso_own(place);
    const struct isoheap_peer *peer = &iso_facts->peers[pe];
    char *base = place.region < ISO_REGION_GLOBALS ? peer->heap : peer->globals;
    return base ? base + iso_facts->shifts[place.region] + place.offset : NULL;
}

#endif
