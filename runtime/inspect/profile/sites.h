/* The job's call sites, merged over its PEs, and the advice that their numbers suggest. */
#ifndef ISO_SITES_H
#define ISO_SITES_H

#include "runtime/inspect/profile/counts.h"

struct iso_job_sites;

/* NULL if memory ran out. */
struct iso_job_sites *iso_job_sites_create(void);
void iso_job_sites_destroy(struct iso_job_sites *sites);

void iso_job_sites_add(struct iso_job_sites *all, int pe, const struct iso_counts *counts);

/* Once all have been added: finds their lines, and joins those that share one. */
void iso_job_sites_resolve(struct iso_job_sites *all);

/* The site's index in the JSON, or -1. */
int iso_job_sites_index(const struct iso_job_sites *all, uint64_t caller, unsigned routine);

/* Writes the keys "sites" and "advice". */
void iso_job_sites_write(FILE *out, const struct iso_job_sites *all, uint64_t elapsed);

#endif
