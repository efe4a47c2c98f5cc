/* When batches leave, for puts and active messages alike. Operations that follow each other closely
 * are a *burst*.
 *
 *  1. A batch leaves when it is full, or when its thread waits for another PE.
 *  2. The first operation of a burst leaves at once, as do its first few flags.
 *  3. The timer sends the rest, within two ticks of the sender's last operation, and within
 *     ISO_LONGEST_HOLD however busy it is. */
#ifndef ISO_PACING_H
#define ISO_PACING_H

#include "transport/engine.h"

/* Whatever fills batches: a context's lane, or the outboxes of active messages. */
struct iso_sender {
    struct iso_pacing *pacing;
    struct iso_biased_lock *lock;

    /* Called with both locks. It leaves the transmitting to the caller. */
    void (*ship_all)(struct iso_sender *sender, enum iso_counter reason);

    /* Its lock guards these. */
    uint64_t last_shipped; /* when */
    uint64_t arrivals;     /* the streams' count then */
    unsigned flags_left;   /* of this burst; also read without the lock */

    /* Changing these takes both locks. */
    unsigned open_count;
    LIST_ENTRY(iso_sender) entry;

    uint64_t held_since; /* 0 until a tick has seen the batches; under the engine's lock */
    bool is_due;         /* somebody wanted them sent, and found the sender in use; under none */
};

/* A PE's senders. The engine's lock guards it. */
struct iso_pacing {
    struct iso_engine *engine;
    LIST_HEAD(, iso_sender) holding; /* those with an open batch */
    unsigned holding_count;          /* may be read without the lock */
};

/* These need the sender's lock. */

/* Whether the operation in hand begins a burst. */
bool iso_sender_begins_burst(struct iso_sender *sender);

/* Whether a *flag*, which is a signal or a write after a fence, may leave at once. */
bool iso_sender_takes_flag(struct iso_sender *sender);

/* Bursts are timed from here. It comes before an answer can have been applied. */
void iso_sender_note_shipment(struct iso_sender *sender);

/* These need the engine's lock too. */
void iso_sender_count_open(struct iso_sender *sender, bool opens);

/* Ends an operation: sends what has been shipped or is due, and leaves the rest to the timer. */
void iso_sender_transmit(struct iso_sender *sender);

static inline bool iso_sender_is_due(const struct iso_sender *sender)
{
    return __atomic_load_n(&sender->is_due, __ATOMIC_RELAXED);
}

/* These concern the calling thread, and need no lock. After a wait, an operation begins a burst. */
void iso_pacing_note_operation(void);
void iso_pacing_note_wait(bool is_quiet);

/* Whether its lone operations tend to be followed by a quiet. */
bool iso_pacing_expects_quiet(void);

/* Ships the batches of the senders that it uses; with `if_idle`, only of those that have had no
 * operation since the last such call. */
void iso_pacing_flush(struct iso_pacing *pacing, bool if_idle);

/* These need the engine's lock. The first returns false if some sender was in use. */
bool iso_pacing_ship_all(struct iso_pacing *pacing);
bool iso_pacing_tick(void *pacing, uint64_t now);

#endif
