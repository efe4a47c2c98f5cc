/* The states of any number of PEs in a fixed space: those in the same state form a group. A set of
 * groups holds no pointer, so that it can be copied between PEs and merged. */
#ifndef ISO_GROUPS_H
#define ISO_GROUPS_H

#include "base/callers.h"
#include "base/memory.h"
#include "runtime/comm/network.h"

#define ISO_GROUP_LIMIT 24
#define ISO_RANGE_LIMIT 12

enum iso_activity {
    ISO_PE_RUNS, /* none of the below, as far as is known */
    ISO_PE_WAITS,
    ISO_PE_POLLS,
    ISO_PE_DEPARTED,
    ISO_PE_SILENT,
    ISO_PE_UNLISTED, /* there was no room for its group */
    ISO_PE_ACTIVITIES
};

struct iso_pe_state {
    struct iso_pe_call {
        uint32_t activity;
        uint32_t routine;
        struct iso_exported_callers callers;
        uint64_t program; /* as in the facts */
    } call;
    bool is_hung;          /* for as long as a report takes; of a group, all its members */
    uint64_t allocated_by; /* from iso_address_export, of the block that it waits on; or 0 */
    uint32_t lock_width;   /* 0 unless it waits for a lock */
    struct iso_place lock;
    char awaited[200];
    char outstanding[96];
    struct iso_counters counters; /* of a group, the sum */
};

/* It counts all its members, and lists the lowest. */
struct iso_pe_set {
    int size;
    int range_count;
    struct iso_pe_range {
        int first;
        int last;
    } ranges[ISO_RANGE_LIMIT];
};

struct iso_pe_group {
    struct iso_pe_set pes;
    bool is_mixed; /* the members are in one call, and the rest is the lowest one's */
    struct iso_pe_state state;
};

/* Starts zeroed. The groups are in the order of their lowest members. */
struct iso_pe_groups {
    int count;
    struct iso_pe_group groups[ISO_GROUP_LIMIT];
};

/* A PE is added once at most. What is added may have been torn on its way. */
void iso_groups_add(struct iso_pe_groups *groups, int pe, const struct iso_pe_state *state);
void iso_groups_merge(struct iso_pe_groups *groups, const struct iso_pe_groups *more);

/* As "PEs 0-3, 7 and 20 more". */
void iso_text_add_pes(struct iso_text *text, const struct iso_pe_set *pes);

#endif
