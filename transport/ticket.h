/* The transport never waits. Where its caller has to, it hands out a ticket, which says what for,
 * and is tested with one load. Somebody must poll for it to become due. */
#ifndef ISO_TICKET_H
#define ISO_TICKET_H

#include <stdbool.h>
#include <stdint.h>

enum iso_ticket_kind {
    ISO_TICKET_ROOM,   /* credit, or room in the link */
    ISO_TICKET_SOURCE, /* the link to finish reading a put's source */
    ISO_TICKET_ANSWER,
    ISO_TICKET_COMPLETION, /* of earlier operations */
};

struct iso_ticket {
    const uint64_t *counter; /* which only grows; NULL if there is nothing to wait for */
    uint64_t value;
    enum iso_ticket_kind kind;
    int pe; /* from which it must come */
};

static inline bool iso_ticket_is_due(const struct iso_ticket *ticket)
{
    return !ticket->counter || __atomic_load_n(ticket->counter, __ATOMIC_ACQUIRE) >= ticket->value;
}

#endif
