/* Wires the modules together into a running job, and takes them apart again. */
#ifndef ISO_STARTUP_H
#define ISO_STARTUP_H

#include <stdbool.h>

#include "base/status.h"

/* Collective. On failure, which is on every PE, the cause has been printed once. */
iso_status iso_start_job(int thread_level, bool threads_requested);

/* Collective, after the last barrier. */
void iso_stop_job(void);

#endif
