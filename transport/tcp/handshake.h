/* How the two ends of a connection prove that they belong to one job. No input or output here.
 *
 * It is mutual challenge and response with a MAC, as in ISO/IEC 9798-4 and SKID3, under a key that
 * X25519 gives the two ends' key pairs:
 *
 *     dialer -> acceptor   HELLO    the job, both ranks, a challenge
 *     dialer <- acceptor   REPLY    a challenge
 *     dialer -> acceptor   PROOF
 *     dialer <- acceptor   CHOICE   only if the acceptor has the lower rank; see peers.c
 *
 * Each tag covers its step, the hello, the challenges so far, and the address that was dialled, so
 * that no message is good in another place or can be relayed from another port. The hello's own tag
 * shows no freshness; it keeps strangers from getting an answer. Nothing is encrypted. */
#ifndef ISO_TCP_HANDSHAKE_H
#define ISO_TCP_HANDSHAKE_H

#include "transport/tcp/address.h"
#include "transport/tcp/keys.h"

#define ISO_TCP_MAGIC "isoheap1"
#define ISO_TCP_CHALLENGE_SIZE 16
#define ISO_TCP_TAG_SIZE 32

enum iso_tcp_step {
    ISO_TCP_HELLO,
    ISO_TCP_REPLY,
    ISO_TCP_PROOF,
    ISO_TCP_CHOICE,
};

/* Every message is, or ends in, one of these. */
struct iso_tcp_token {
    uint8_t challenge[ISO_TCP_CHALLENGE_SIZE];
    uint32_t generation;
    uint8_t tag[ISO_TCP_TAG_SIZE];
};

struct __attribute__((packed)) iso_tcp_claim {
    char magic[sizeof ISO_TCP_MAGIC - 1];
    uint64_t job;
    uint32_t dialer;
    uint32_t acceptor;
    uint32_t attempt; /* counts the dialer's connections to this acceptor, from 1 */
};

struct iso_tcp_hello {
    struct iso_tcp_claim claim;
    struct iso_tcp_token token;
};

struct iso_tcp_handshake {
    uint8_t key[ISO_TCP_KEY_SIZE];
    struct __attribute__((packed)) iso_tcp_transcript {
        struct iso_tcp_claim claim;
        struct iso_tcp_address dialled;
        uint8_t challenges[ISO_TCP_CHOICE + 1][ISO_TCP_CHALLENGE_SIZE];
        uint32_t step;
        uint32_t generation;
    } transcript;
};

/* Whether the first `bytes` of a hello could be from that job to that PE. It takes no key. */
bool iso_tcp_hello_is_plausible(const struct iso_tcp_hello *hello, size_t bytes, uint64_t job,
                                int pe, int n_pes);

/* False if the peer's public key is no valid one. */
bool iso_tcp_handshake_begin(struct iso_tcp_handshake *handshake, const struct iso_tcp_keys *own,
                             const uint8_t *peer_key, bool is_dialer,
                             const struct iso_tcp_claim *claim,
                             const struct iso_tcp_address *dialled);

/* Both ends take each step in turn: one signs, and the other verifies. */
struct iso_tcp_token iso_tcp_sign(struct iso_tcp_handshake *handshake, enum iso_tcp_step step,
                                  uint32_t generation);
bool iso_tcp_verify(struct iso_tcp_handshake *handshake, enum iso_tcp_step step,
                    const struct iso_tcp_token *token);

#endif
