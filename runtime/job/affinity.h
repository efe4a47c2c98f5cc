/* The CPUs that this host's PEs may run on, and the placing of memory and threads beside them. */
#ifndef ISO_AFFINITY_H
#define ISO_AFFINITY_H

#include <stddef.h>

#include "runtime/boot/boot.h"
#include "runtime/comm/facts.h"

/* A step of the node's PEs, which must come before the rest. It gives each of them its position in
 * the table of all PEs. */
void iso_affinity_open(struct iso_boot *boot, struct iso_pe_facts *pes);
void iso_affinity_close(void);

/* Has the pages follow this PE's memory policy, or else come from the NUMA nodes beside it,
 * whichever process touches them first. */
void iso_affinity_place_memory(void *start, size_t bytes);

/* Moves the calling thread to a CPU that the job was given and no PE is bound to, if there are
 * enough of those.
 */
void iso_affinity_place_thread(void);

/* Of all the node's PEs together. */
int iso_affinity_cpu_count(void);

/* Of a device, such as 0000:41:00.0, to this PE's CPUs. Higher is nearer. */
int iso_affinity_nearness_of(const char *pci_address);

#endif
