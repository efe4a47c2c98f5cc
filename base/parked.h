/* Finds the program's threads that sleep until another of its threads wakes them, as an idle pool's
 * do. Where /proc does not say, there are none. */
#ifndef ISO_PARKED_H
#define ISO_PARKED_H

#include <stdint.h>

/* Returns how many have not run since the previous look. `digest` links the looks; start with 0. */
int iso_parked_threads(uint64_t *digest);

#endif
