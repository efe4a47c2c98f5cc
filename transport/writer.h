/* One operation's hold on a lane: finds room for its records, and then sends or holds them. The
 * lane's lock is held from begin to end, except while room is waited for. */
#ifndef ISO_WRITER_H
#define ISO_WRITER_H

#include "transport/operations.h"

struct iso_writer {
    struct iso_lane *lane;
    int pe;
    unsigned flags;
    bool is_alone;   /* it begins a burst */
    bool is_signal;  /* a peer is likely to wait for it */
    bool is_awaited; /* by the caller, so its batch will not be held */

    bool has_lent;
    unsigned loans; /* that the link still needs, if the operation blocks */

    /* Of the latest record. */
    struct iso_channel *channel;
    unsigned rank;
    bool owns_batch; /* nothing else is in it */
    bool has_opened;
};

struct iso_writer iso_writer_open(struct iso_lane *lane, int pe, unsigned flags);

/* Makes `channel` one that reaches the region, with that much room. */
void iso_writer_reserve(struct iso_writer *writer, unsigned region, size_t room);

/* Whether the connection to the channel's receiver is known to work. */
bool iso_writer_may_lend(struct iso_writer *writer, unsigned region);

/* Ships the batch of the latest record, which may be the operation's last, and serves peers. */
void iso_writer_ship(struct iso_writer *writer, bool is_last);

/* One of these ends the writing. The second waits for its answers; the third has added no record.
 */
void iso_writer_close(struct iso_writer *writer);
void iso_writer_await_answers(struct iso_writer *writer);
void iso_writer_cancel(struct iso_writer *writer);

#endif
