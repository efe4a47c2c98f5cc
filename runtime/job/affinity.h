/* The CPUs that this host's PEs may run on, and the placing of memory and threads beside them. */
#ifndef ISO_AFFINITY_H
#define ISO_AFFINITY_H

#include <stddef.h>

/* A collective step of start-up must come between these two. */
void iso_affinity_publish(void);
void iso_affinity_gather(void);
void iso_affinity_close(void);

/* Once published. */
void iso_affinity_place_memory(void *start, size_t bytes);

/* Once gathered: moves the calling thread to a spare CPU; counts the CPUs of all the PEs. */
void iso_affinity_place_thread(void);
int iso_affinity_cpu_count(void);

#endif
