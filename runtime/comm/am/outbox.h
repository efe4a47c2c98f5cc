/* The sending side. A PE has an *outbox* for each PE of its own node, which writes straight into a
 * queue, and one for each other node, which fills a parcel. Both look alike to a sender, so random
 * targets cost no mispredicted branch.
 *
 * A parcel leaves when it is full, when its thread waits or polls with nothing more to send, or at
 * the network's ticks. A message that seems to stand alone leaves at once.
 *
 * A message that finds no room joins its outbox's *backlog*, in private memory, which keeps its
 * place ahead of what handlers send meanwhile.
 * Any thread may call at any time. */
#ifndef ISO_AM_OUTBOX_H
#define ISO_AM_OUTBOX_H

#include "base/status.h"
#include "runtime/comm/am/queue.h"
#include "transport/biased_lock.h"

/* What a send touches. */
struct iso_am_outbox {
    char *cursor;
    size_t room; /* the cost that may be added with nothing to decide */
    uint64_t key;
    char **tail;
};

struct iso_am_outboxes {
    struct iso_biased_lock lock;
    struct iso_am_outbox *boxes; /* numbered as in the site's routes */
};

extern struct iso_am_outboxes iso_am_outboxes ISO_HIDDEN;

/* After the site's routes have been added. */
iso_status iso_am_outboxes_open(void);
void iso_am_outboxes_close(void);

struct iso_am_letter {
    uint32_t route;
    uint64_t key;
    const void *message;
};

/* Adds the message if that takes no more than the writing. The caller holds the lock. */
static inline __attribute__((always_inline)) bool iso_am_append(struct iso_am_letter letter,
                                                                size_t bytes)
{
    struct iso_am_outbox *box = &iso_am_outboxes.boxes[letter.route >> ISO_AM_RANK_BITS];
    if (ISO_UNLIKELY(box->room < iso_am_cost(bytes)))
        return false;
    box->room -= iso_am_cost(bytes);
    char *end = iso_am_write(box->cursor, &box->key, letter.key, letter.route % ISO_AM_RANKS,
                             letter.message, bytes);
    box->cursor = end;
    iso_am_publish(box->tail, end);
    return true;
}

enum iso_am_outcome {
    ISO_AM_NO_ROOM, /* until the target has caught up */
    ISO_AM_ADDED,
    ISO_AM_ADDED_AFRESH, /* to a new block or parcel, which is a good time to look for arrivals */
};

/* The general way. With no room, the message is in the backlog. The caller holds the lock. */
enum iso_am_outcome iso_am_post(struct iso_am_letter letter, bool from_handler);

/* The number of the latest message to join the backlog of that letter's outbox. The same. */
uint64_t iso_am_last_deferred(struct iso_am_letter letter);

/* The rest take the lock if they need it. */

bool iso_am_has_departed(struct iso_am_letter letter, uint64_t number);

/* Of handlers' messages. Any other has a thread that waits for it. */
bool iso_am_has_backlog(void);

/* Sends what there is now room for, and returns whether that was anything. */
bool iso_am_work_off_backlog(void);

/* Whether anything has been sent since the last such question. */
bool iso_am_is_sending(void);

/* Ships the parcels that the calling thread has had a part in. */
void iso_am_ship_parcels(void);

/* With the network's lock: ships parcels that have waited enough. True while any is left. */
bool iso_am_tick(uint64_t now);

#endif
