/* The shape of this machine, from hwloc. Discovering it reads hundreds of files, so it is loaded
 * only when there is a choice to make, and one PE can describe it to the others. Nothing here is
 * needed for correctness. */
#ifndef ISO_TOPO_H
#define ISO_TOPO_H

#include <sched.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* The machine's own, or one in hwloc's synthetic notation. Returns whether there now is one. */
bool iso_topo_load(const char *synthetic);
void iso_topo_unload(void);

/* Loads the machine's own. The description is from malloc, or NULL; its size includes a final 0. */
char *iso_topo_describe(size_t *bytes);

/* Loads another PE's description. */
bool iso_topo_adopt(const char *description, size_t bytes);

const char *iso_topo_version(void);

/* The rest need a topology. */

/* The NUMA nodes beside the CPUs, in a set of the same type. False if that is all or none. */
bool iso_topo_home_nodes(const cpu_set_t *cpus, cpu_set_t *nodes);

struct iso_topo_cpus {
    const cpu_set_t *own;
    const cpu_set_t *busy; /* with any of the host's PEs */
    const cpu_set_t *spare;
};

/* The nearest spare CPU, on an idle core if there is one, for the PE with that rank among the
 * host's `pes`. They spread so that about two share one at most; -1 if there are too few for that.
 */
int iso_topo_spare_cpu(const struct iso_topo_cpus *cpus, int rank, int pes);

/* A byte each for the package, the NUMA domain and the last cache that hold all the CPUs, the
 * package's highest. A byte is 0 if no one part does. */
uint32_t iso_topo_position(const cpu_set_t *cpus);

/* How small a part of the machine holds both the CPUs and those of a device, whose mask is in that
 * file. 0 is the whole, or unknown. */
int iso_topo_nearness(const cpu_set_t *cpus, const char *mask_path);

#endif
