/* The one place that names the listeners. */
#include "runtime/inspect/check/check.h"
#include "runtime/inspect/profile/profile.h"

const struct iso_listener *const iso_listeners[] = {
    &iso_checker,
    &iso_profiler,
    NULL,
};
