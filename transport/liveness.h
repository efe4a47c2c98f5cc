/* Tells an outage from a lost peer. In each round it asks every peer that owes this PE something
 * for a sign of life. A connection that fails, or stays silent for long, is replaced, as TCP alone
 * would back off for longer than the time-out. A peer is lost, which ends the job, when nothing has
 * come from its whole node for the time-out, not even part of a message.
 *
 * Time is counted in rounds rather than by the clock, so a job survives being suspended. The caller
 * holds the engine's lock. */
#ifndef ISO_LIVENESS_H
#define ISO_LIVENESS_H

#include "transport/routes.h"
#include "transport/streams.h"

struct iso_liveness_config {
    uint64_t timeout; /* 0 is none */
    int ring_pe;      /* one to keep asking even if there is no traffic, or -1 */
    void (*host_of)(int pe, char *name, size_t room);
    /* Optional: hears of a silent PE, and may put the end off by a round, to tell other PEs. */
    bool (*postpones_loss)(int pe);
};

struct iso_liveness {
    struct iso_liveness_config config;
    struct iso_streams *streams;
    const struct iso_routes *routes;
    uint64_t period;
    uint64_t next_round;
    uint64_t next_retry; /* of the connections that have failed */
    uint64_t round;
    uint64_t *node_heard; /* the last round in which each node spoke */

    /* These are set without the lock. */
    bool expects_answers; /* all peers have started */
    bool expects_silence; /* peers may go away */
};

iso_status iso_liveness_open(struct iso_liveness *liveness,
                             const struct iso_liveness_config *config, struct iso_streams *streams,
                             const struct iso_routes *routes, uint64_t now);
void iso_liveness_close(struct iso_liveness *liveness);

/* When iso_liveness_check next has work. */
uint64_t iso_liveness_deadline(const struct iso_liveness *liveness);
void iso_liveness_check(struct iso_liveness *liveness, uint64_t now);

void iso_liveness_note_failure(struct iso_liveness *liveness, int pe, const char *cause,
                               uint64_t now);

/* Ends the job, unless it is ending already: a transfer by RMA cannot be made again. */
void iso_liveness_lose_data(const struct iso_liveness *liveness, int pe);

#endif
