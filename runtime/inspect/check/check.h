/* The checker, which ISOHEAP_CHECK=1 turns on. findings.h says what follows a failed check. */
#ifndef ISO_CHECK_H
#define ISO_CHECK_H

#include "runtime/events/listener.h"

extern const struct iso_listener iso_checker ISO_HIDDEN;

#endif
