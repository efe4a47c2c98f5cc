/* A thread counts in a tally of its own, so that a call costs no atomic. Tallies last as long as
 * the process; that of a thread that has ended goes to the next. */
#ifndef ISO_TALLY_H
#define ISO_TALLY_H

#include "runtime/inspect/profile/counts.h"

#define ISO_TALLY_SITES 8192

struct iso_tally_site {
    struct iso_site_counts counts;
    uint32_t countdown; /* calls until the next that is timed */
    uint32_t stride;    /* how many that one stands for */
};

struct iso_tally {
    struct iso_tally *next;
    unsigned number;
    bool is_taken;
    uint64_t sizes[65];
    uint64_t traffic[ISO_TRAFFIC_GROUPS];
    size_t site_count;
    uint16_t used[ISO_TALLY_SITES]; /* indices of sites, so that the rest are never touched */
    struct iso_tally_site sites[ISO_TALLY_SITES];
    uint64_t shortest; /* interval that is still worth keeping */
    size_t interval_count;
    struct iso_interval intervals[2 * ISO_LONGEST_INTERVALS];
};

/* For the calling thread, which keeps it. Ends the job if memory runs out. */
struct iso_tally *iso_tally_take(void);

struct iso_tally_site *iso_tally_site(struct iso_tally *tally, const void *caller,
                                      unsigned routine);
void iso_tally_add_interval(struct iso_tally *tally, struct iso_interval interval);

/* Fills in all but `complete`. A thread that is still counting may lose its latest calls. */
void iso_tallies_sum(struct iso_counts *counts);

#endif
