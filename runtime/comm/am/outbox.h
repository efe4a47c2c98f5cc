/* The sending side. A PE has an *outbox* for each PE of its own node, which writes straight into a
 * queue, and one for each other node, which fills a batch. Both look alike to a sender, so random
 * targets cost no mispredicted branch.
 *
 * Those leave by the transport's rule (pacing.h), as puts do.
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

struct iso_am_message {
    uint32_t route;
    uint64_t key;
    const void *data;
};

/* Adds the message if that takes no more than the writing. The caller holds the lock. */
static inline __attribute__((always_inline)) bool iso_am_append(struct iso_am_message message,
                                                                size_t bytes)
{
    struct iso_am_outbox *box = &iso_am_outboxes.boxes[message.route >> ISO_AM_RANK_BITS];
    if (ISO_UNLIKELY(box->room < iso_am_cost(bytes)))
        return false;
    box->room -= iso_am_cost(bytes);
    char *end = iso_am_write(box->cursor, &box->key, message.key, message.route % ISO_AM_RANKS,
                             message.data, bytes);
    box->cursor = end;
    __builtin_prefetch(end + ISO_AM_LOOK_AHEAD, 1);
    iso_am_publish(box->tail, end);
    return true;
}

enum iso_am_outcome {
    ISO_AM_NO_ROOM, /* until the target has caught up */
    ISO_AM_ADDED,
    ISO_AM_ADDED_AFRESH, /* to a new block or batch, which is a good time to look for arrivals */
};

/* The general way. With no room, the message is in the backlog. The caller holds the lock. */
enum iso_am_outcome iso_am_post(struct iso_am_message message, bool from_handler);

/* The number of the latest message to join the backlog of that message's outbox. The same. */
uint64_t iso_am_last_deferred(struct iso_am_message message);

/* The rest take the lock if they need it. */

bool iso_am_has_departed(struct iso_am_message message, uint64_t number);

/* Of handlers' messages. Any other has a thread that waits for it. */
bool iso_am_has_backlog(void);

/* Sends what there is now room for, and returns whether that was anything. */
bool iso_am_work_off_backlog(void);

/* Whether anything has been sent since the last such question. */
bool iso_am_is_sending(void);

#endif
