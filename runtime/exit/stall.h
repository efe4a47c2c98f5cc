/* Reads the PEs' wait reports, to tell a job that can never go on from one that is only slow. */
#ifndef ISO_STALL_H
#define ISO_STALL_H

#include <stdint.h>

#include "base/log.h"

/* Starts zeroed. */
struct iso_stall {
    uint64_t next_poll;
    uint64_t since; /* when all were first seen stuck, or 0 */
    uint64_t waits_ended;
    uint64_t *heartbeats;
};

/* Call it often. True once every PE has departed or been stuck in one wait for `duration`; and,
 * if this PE has departed, as soon as one waits in a collective that needs it. */
bool iso_stall_poll(struct iso_stall *stall, uint64_t duration, bool departed);
void iso_stall_close(struct iso_stall *stall);

/* Adds a line for each PE that waits, and where it was called from. */
void iso_stall_describe(struct iso_text *text);

#endif
