/* When batches leave. An operation that seems to stand alone leaves at once, since a peer may be
 * waiting for it. Those that follow it closely are a *burst*, and share batches, which leave when
 * they are full, when their thread waits, or at the engine's ticks: within two of the lane's last
 * operation, and within 16 ms however busy it is. */
#ifndef ISO_PACING_H
#define ISO_PACING_H

#include "transport/lane.h"

/* These need the lane's lock. */

/* For an operation on a lane with no open batch: whether it is the first of a burst. */
bool iso_pacing_begin(struct iso_lane *lane);

/* Whether one within a burst should leave at once all the same. */
bool iso_pacing_is_urgent(struct iso_lane *lane, bool is_signal);

void iso_pacing_note_shipment(struct iso_lane *lane);

/* Opens the fast path again, unless the next operation needs a decision. */
void iso_pacing_end(struct iso_lane *lane);

/* These need no lock. */

void iso_pacing_note_fence(struct iso_lane *lane);

/* The calling thread waits, so its next operation begins a burst. */
void iso_pacing_note_wait(bool is_quiet);

/* Whether the calling thread's lone operations tend to be followed by a quiet. */
bool iso_pacing_expects_quiet(void);

/* Ships the batches of the lanes that this thread uses; with `if_idle`, only of those that have had
 * no operation since the last such call. */
void iso_pacing_flush(struct iso_lanes *lanes, bool if_idle);

/* These need the engine's lock. The first returns false if some lane was in use. */
bool iso_pacing_ship_every_lane(struct iso_lanes *lanes);
bool iso_pacing_tick(void *lanes, uint64_t now);

#endif
