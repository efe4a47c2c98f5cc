/* Finds network interfaces that cannot lead to other hosts because those have the same address, as
 * every host's container bridge has.
 *
 * A workaround: UCX would connect to such an address, and reach this host. It can go once every
 * link tries a peer's next address when the wrong host answers. */
#ifndef ISO_ADDRESSES_H
#define ISO_ADDRESSES_H

#include "runtime/boot/boot.h"

/* Steps of all PEs, between which the handshake must come. Only leaders look anything up. */
void iso_addresses_publish(struct iso_boot *boot);
void iso_addresses_compare(struct iso_boot *boot);

bool iso_addresses_are_repeated(const char *interface);

#endif
