/* The profiler. Each PE counts in its own arena, and PE 0 gathers the counts at the end. */
#ifndef ISO_PROFILE_H
#define ISO_PROFILE_H

#include <stdbool.h>
#include <stddef.h>

#include "base/status.h"

/* Opens the file on PE 0, so that a bad path is known at the start. */
iso_status iso_profile_prepare(const char *path, int pe);
void iso_profile_start(void);

/* On PE 0, while the others are still there. Does nothing elsewhere, or without a profile. */
void iso_profile_write(size_t heap_capacity, size_t heap_high_water);

/* The counts are kept for a later init. */
void iso_profile_stop(void);

void iso_profile_pause(bool paused);

/* These do nothing unless the profiler is running. The last two go between the first two. */
void iso_profile_begin(void);
void iso_profile_end(void);
void iso_profile_bytes(size_t bytes);
void iso_profile_traffic(int pe, size_t bytes);

#endif
