/* When background work may stall this PE for a millisecond. While a program synchronises often, one
 * PE's stall is every PE's. So such work waits for a pause, or else for a short window that all PEs
 * find at the same time on their clocks. */
#ifndef ISO_CALM_H
#define ISO_CALM_H

#include <stdint.h>

/* For the monitor, before each piece of such work: 0, or how long to wait before asking again. */
uint64_t iso_time_until_calm(void);

#endif
