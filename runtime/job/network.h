/* Starts the transport with what it needs from the launcher and the job. */
#ifndef ISO_NETWORK_H
#define ISO_NETWORK_H

#include <stdint.h>

#include "base/status.h"

/* Local. Peers can be reached after the next collective step of start-up. */
iso_status iso_network_start(uint64_t token, void (*place_thread)(void));

/* Collective, with each PE's status so far. Fails if they have loaded different versions of UCX. */
iso_status iso_network_compare_versions(iso_status mine);

#endif
