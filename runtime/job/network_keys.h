/* The key pairs with which PEs prove to a link that they belong to the job.
 *
 * Each node has one. Its leader's public key travels in the handshake, so a PE can check any other
 * with no look-up. The secret key reaches the neighbours through shared memory. Where they have
 * none it would have to pass through the launcher, so each keeps a *lone* key of its own instead.
 */
#ifndef ISO_NETWORK_KEYS_H
#define ISO_NETWORK_KEYS_H

#include "runtime/boot/boot.h"

struct iso_public_key {
    uint8_t bytes[32];
};

/* Local. Only a leader in a job of several nodes gets a result other than zeros. */
iso_status iso_node_keys_draw(const struct iso_group *job, struct iso_public_key *own);

/* At a leader, during the meeting. */
void iso_node_keys_note(int pe, const struct iso_public_key *key);

/* Collective on the node, after the meeting. */
void iso_node_keys_share(struct iso_boot *boot);

const uint8_t *iso_node_keys_secret(void);
const uint8_t *iso_node_keys_public_of(int pe); /* its node's */
bool iso_node_keys_are_lone(void);              /* on this node */

void iso_node_keys_forget(void);

#endif
