#include "transport/tcp/keys.h"

#include <sodium.h>

_Static_assert(ISO_TCP_KEY_SIZE == crypto_kx_PUBLICKEYBYTES, "as libsodium has it");
_Static_assert(ISO_TCP_KEY_SIZE == crypto_kx_SECRETKEYBYTES, "likewise");

iso_status iso_tcp_keys_complete(struct iso_tcp_keys *keys)
{
    if (sodium_init() < 0 || crypto_scalarmult_base(keys->public_key, keys->secret_key) != 0)
        return iso_fail("libsodium cannot make a key pair");
    return ISO_OK;
}
