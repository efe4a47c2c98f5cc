/* The X25519 key pairs with which PEs prove who they are. The PEs of a node may share one. */
#ifndef ISO_TCP_KEYS_H
#define ISO_TCP_KEYS_H

#include <stdint.h>

#include "transport/link.h"

#define ISO_TCP_KEY_SIZE ISO_LINK_IDENTITY_SIZE

struct iso_tcp_keys {
    uint8_t public_key[ISO_TCP_KEY_SIZE];
    uint8_t secret_key[ISO_TCP_KEY_SIZE];
};

/* Any random bytes are a secret key. This works out the public key that goes with them. */
iso_status iso_tcp_keys_complete(struct iso_tcp_keys *keys);

#endif
