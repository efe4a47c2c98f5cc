/* Where memory and the progress thread belong. Discovering a topology takes milliseconds, so it
 * is loaded only when there is a choice to make. Nothing here is needed for correctness. */
#ifndef ISO_TOPO_H
#define ISO_TOPO_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>

/* The machine's own, or one in hwloc's synthetic notation. Returns whether there now is one. */
bool iso_topo_load(const char *synthetic);
void iso_topo_unload(void);

const char *iso_topo_version(void);

/* The NUMA nodes beside the CPUs, in a set of the same type. False if that is all or none. */
bool iso_topo_home_nodes(const cpu_set_t *cpus, cpu_set_t *nodes);

/* The CPU nearest to `own` that is not `busy`, on an idle core if there is one, or -1. PEs with
 * different ranks spread over equally good ones. */
int iso_topo_spare_cpu(const cpu_set_t *own, const cpu_set_t *busy, int rank);

/* Has the pages come from the nodes beside the CPUs, whichever process touches them first. */
void iso_topo_place_memory(const cpu_set_t *own, void *start, size_t bytes);

/* Moves the calling thread to a spare CPU, if there is one. */
void iso_topo_place_thread(const cpu_set_t *own, const cpu_set_t *busy, int rank);

#endif
