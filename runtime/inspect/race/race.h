/* The race detector, which listens in a program built with `oshcc --race`. It finds pairs of
 * accesses that conflict, and that no chain of synchronisation orders. From the top down:
 *
 *     race           the listener; what collectives, waits, locks and messages access and order
 *     transfers      the same for puts, gets, atomics, fences and quiets
 *     plain, hooks   the same for the program's own code, which program/ reports
 *     threads        each thread's clock; sends notes to the PEs that it accesses
 *     target, mail   the receiving end, which checks them
 *     shadow         the recent accesses to each word
 *     access, clock  the rules
 *
 * Where it cannot tell, it assumes order: a false report is worse than a missed race. */
#ifndef ISO_RACE_H
#define ISO_RACE_H

#include "runtime/events/listener.h"

extern const struct iso_listener iso_race_detector ISO_HIDDEN;

#endif
