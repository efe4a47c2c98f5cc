/* A parcel is a batch whose body the transport does not read. It shares its stream's order and is
 * delivered once, but no quiet waits for it and it claims no credit: its owner, the *courier*,
 * bounds what is under way, and must be able to take each parcel as it arrives. */
#ifndef ISO_PARCELS_H
#define ISO_PARCELS_H

#include "transport/batch.h"

#define ISO_NET_MAX_PARCEL (ISO_WIRE_MAX_BATCH - sizeof(struct iso_batch))

struct iso_net;

struct iso_courier {
    /* These are called with the link's lock. The first returns NULL, or what is wrong with the
     * parcel. The second is called as long as it returns true, and may add parcels. */
    const char *(*deliver)(int source, const char *parcel, size_t bytes);
    bool (*tick)(uint64_t now);

    /* The calling thread waits, as in iso_net_begin_wait, or with `if_idle` as in iso_net_test. */
    void (*flush)(bool if_idle);
};

/* The PE that receives this one's batches for the given PE's node. */
int iso_net_counterpart(const struct iso_net *net, int pe);

/* These need the link's lock. The first copies the parcel; outside a tick, the second must follow.
 */
void iso_net_add_parcel(struct iso_net *net, int pe, const void *parcel, size_t bytes);
void iso_net_send_parcels(struct iso_net *net);

void iso_net_request_ticks(struct iso_net *net);

#endif
