/* The one place that names the listeners. */
#include "runtime/inspect/check/check.h"
#include "runtime/inspect/profile/profile.h"
#include "runtime/inspect/race/race.h"

const struct iso_listener *const iso_listeners[] = {
    &iso_checker,
    &iso_race_detector,
    &iso_profiler,
    NULL,
};
