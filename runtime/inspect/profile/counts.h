/* What the profiler counts on one PE, and how the whole job's counts become a file. */
#ifndef ISO_COUNTS_H
#define ISO_COUNTS_H

#include <stdint.h>
#include <stdio.h>

#include "base/routine.h"
#include "runtime/comm/facts.h"

/* A larger job's traffic is counted between groups of consecutive PEs. */
#define ISO_TRAFFIC_GROUPS 256

struct iso_routine_counts {
    uint64_t calls;
    uint64_t bytes;
    uint64_t time;
};

struct iso_counts {
    uint32_t complete; /* raised once the last shmem_finalize has been counted */
    uint64_t time_in_library;
    uint64_t time_waiting;
    uint64_t sizes[65];                   /* messages, by the number of bits in their size */
    uint64_t traffic[ISO_TRAFFIC_GROUPS]; /* bytes to and from each group, that this PE caused */
    struct iso_routine_counts routines[ISO_ROUTINE_LIMIT];
};

static inline int iso_traffic_group_size(void)
{
    return (iso_facts->n_pes + ISO_TRAFFIC_GROUPS - 1) / ISO_TRAFFIC_GROUPS;
}

struct iso_job_summary {
    uint64_t elapsed;
    size_t heap_capacity;
    size_t heap_high_water;
};

/* Gathers every PE's counts from that place. The JSON has no character that is special in HTML. */
iso_status iso_report_write(FILE *out, struct iso_place counts, bool as_page,
                            const struct iso_job_summary *summary);

#endif
