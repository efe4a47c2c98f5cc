/* Wires the modules together into a running job, and takes them apart again. */
#ifndef ISO_STARTUP_H
#define ISO_STARTUP_H

#include <stdbool.h>

#include "runtime/boot/boot.h"
#include "runtime/events/event.h"

/* Collective. On failure, which is on every PE, the cause has been printed once. The thread level
 * is set beforehand. `is_first` says that this process has never tried before. The lender
 * may be NULL; if its all-gather fails, each PE that notices fails, and says so. */
iso_status iso_start_job(struct iso_boot *boot, const struct iso_lender *lender, bool is_first);

/* Describes the running job as it is about to end. */
struct iso_event iso_end_event_of(enum iso_end_cause cause);

/* Collective, after the last barrier. */
void iso_stop_job(struct iso_boot *boot);

#endif
