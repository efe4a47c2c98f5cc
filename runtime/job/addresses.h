/* Finds network interfaces that cannot lead to other hosts because those have the same address, as
 * every host's container bridge has. UCX would connect to such an address, and reach this host. */
#ifndef ISO_ADDRESSES_H
#define ISO_ADDRESSES_H

#include <stdbool.h>

/* The handshake must come between these. */
void iso_addresses_publish(void);
bool iso_addresses_are_repeated(const char *interface);

#endif
