/* Whether a TCP connection's bytes are moving, by the system's own counts. Those go on while TCP
 * repairs a loss, when no byte is read or acknowledged in order. */
#ifndef ISO_MOTION_H
#define ISO_MOTION_H

#include <stdbool.h>
#include <stdint.h>

/* What the last look found. Zeros for a new connection. */
struct iso_motion {
    uint64_t incoming;
    uint64_t outgoing;
};

/* False for any other kind of descriptor. */
bool iso_motion_look(int fd, struct iso_motion *seen);

#endif
