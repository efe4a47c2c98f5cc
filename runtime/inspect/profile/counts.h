/* What a PE hands over at the end of a profile, and how the whole job's becomes a file. */
#ifndef ISO_COUNTS_H
#define ISO_COUNTS_H

#include <stdint.h>
#include <stdio.h>

#include "base/routine.h"
#include "runtime/comm/facts.h"
#include "runtime/comm/network.h"

/* A larger job's traffic is counted between groups of consecutive PEs. */
#define ISO_TRAFFIC_GROUPS 256

#define ISO_COSTLIEST_SITES 256
#define ISO_LONGEST_INTERVALS 2048

struct iso_call_counts {
    uint64_t calls;
    uint64_t bytes;
    uint64_t time;
};

static inline void iso_call_counts_add(struct iso_call_counts *sum, struct iso_call_counts more)
{
    *sum = (struct iso_call_counts){sum->calls + more.calls, sum->bytes + more.bytes,
                                    sum->time + more.time};
}

/* Where a call's target is. Those that have none, such as a barrier, reach neither. */
enum iso_reach {
    ISO_REACH_NEITHER,
    ISO_REACH_NODE,
    ISO_REACH_REMOTE,
    ISO_REACHES
};

/* What kind of call it is, as far as advice cares. */
enum iso_habit {
    ISO_HABIT_OTHER,
    ISO_HABIT_ROUND_TRIP, /* it waits for data from its target */
    ISO_HABIT_QUIET,
    ISO_HABIT_COLLECTIVE,
    ISO_HABIT_LOCK,
};

/* The calls of one routine from one place. */
struct iso_site_counts {
    uint64_t caller; /* exported once it is handed over; 0 for places that found no room */
    uint32_t routine;
    uint32_t habit;
    uint64_t waiting;
    struct iso_call_counts by_reach[ISO_REACHES];
};

static inline void iso_site_counts_add(struct iso_site_counts *sum,
                                       const struct iso_site_counts *more)
{
    sum->waiting += more->waiting;
    for (int reach = 0; reach < ISO_REACHES; reach++)
        iso_call_counts_add(&sum->by_reach[reach], more->by_reach[reach]);
}

static inline struct iso_call_counts iso_site_total(const struct iso_site_counts *site)
{
    struct iso_call_counts total = {0};
    for (int reach = 0; reach < ISO_REACHES; reach++)
        iso_call_counts_add(&total, site->by_reach[reach]);
    return total;
}

/* A wait or a collective, on the timeline. */
struct iso_interval {
    uint64_t caller;
    uint32_t routine;
    uint32_t thread;
    uint64_t start; /* since the first init, without the time between inits */
    uint64_t length;
};

struct iso_counts {
    uint32_t complete; /* raised once the rest is filled in */
    uint32_t site_count;
    uint32_t interval_count;
    uint64_t time_in_library;
    uint64_t time_waiting;
    struct iso_counters network;
    uint64_t sizes[65];                   /* messages, by the number of bits in their size */
    uint64_t traffic[ISO_TRAFFIC_GROUPS]; /* bytes to and from each group, that this PE caused */
    struct iso_call_counts routines[ISO_ROUTINE_LIMIT];
    struct iso_site_counts sites[ISO_COSTLIEST_SITES];
    struct iso_interval intervals[ISO_LONGEST_INTERVALS]; /* the longest first */
};

static inline int iso_traffic_group_size(void)
{
    return (iso_facts->n_pes + ISO_TRAFFIC_GROUPS - 1) / ISO_TRAFFIC_GROUPS;
}

struct iso_job_summary {
    uint64_t elapsed;
    size_t heap_capacity;
    size_t heap_high_water;
    uint64_t deadline; /* for gathering; PEs that are left out show no calls */
    bool reaches_other_nodes;
};

/* Gathers every PE's counts from that place. The JSON has no character that is special in HTML. */
iso_status iso_report_write(FILE *out, struct iso_place counts, bool as_page,
                            const struct iso_job_summary *summary);

#endif
