#include "transport/tcp/handshake.h"

#include <sodium.h>
#include <string.h>

#include "base/arith.h"

_Static_assert(ISO_TCP_TAG_SIZE == crypto_auth_BYTES, "a tag is one of libsodium's");
_Static_assert(ISO_TCP_KEY_SIZE == crypto_auth_KEYBYTES, "and so is its key");
_Static_assert(ISO_TCP_KEY_SIZE == crypto_kx_SESSIONKEYBYTES, "which comes from the exchange");
_Static_assert(sizeof(struct iso_tcp_hello) == 80, "no padding is sent");

bool iso_tcp_hello_is_plausible(const struct iso_tcp_hello *hello, size_t bytes, uint64_t job,
                                int pe, int n_pes)
{
    const struct iso_tcp_claim *claim = &hello->claim;
    if (memcmp(claim->magic, ISO_TCP_MAGIC, iso_min(bytes, sizeof claim->magic)) != 0)
        return false;
    return bytes < sizeof *claim ||
           (claim->job == job && claim->acceptor == (uint32_t)pe && claim->dialer != (uint32_t)pe &&
            claim->dialer < (uint32_t)n_pes);
}

bool iso_tcp_handshake_begin(struct iso_tcp_handshake *handshake, const struct iso_tcp_keys *own,
                             const uint8_t *peer_key, bool is_dialer,
                             const struct iso_tcp_claim *claim,
                             const struct iso_tcp_address *dialled)
{
    uint8_t unused[ISO_TCP_KEY_SIZE];
    handshake->transcript = (struct iso_tcp_transcript){*claim, *dialled};
    int result = is_dialer ? crypto_kx_client_session_keys(unused, handshake->key, own->public_key,
                                                           own->secret_key, peer_key)
                           : crypto_kx_server_session_keys(handshake->key, unused, own->public_key,
                                                           own->secret_key, peer_key);
    sodium_memzero(unused, sizeof unused);
    return result == 0;
}

static const unsigned char *record(struct iso_tcp_transcript *transcript, enum iso_tcp_step step,
                                   const struct iso_tcp_token *token)
{
    memcpy(transcript->challenges[step], token->challenge, sizeof token->challenge);
    transcript->step = step;
    transcript->generation = token->generation;
    return (const unsigned char *)transcript;
}

struct iso_tcp_token iso_tcp_sign(struct iso_tcp_handshake *handshake, enum iso_tcp_step step,
                                  uint32_t generation)
{
    struct iso_tcp_token token = {.generation = generation};
    randombytes_buf(token.challenge, sizeof token.challenge);
    crypto_auth(token.tag, record(&handshake->transcript, step, &token),
                sizeof handshake->transcript, handshake->key);
    return token;
}

bool iso_tcp_verify(struct iso_tcp_handshake *handshake, enum iso_tcp_step step,
                    const struct iso_tcp_token *token)
{
    return crypto_auth_verify(token->tag, record(&handshake->transcript, step, token),
                              sizeof handshake->transcript, handshake->key) == 0;
}
