/* What the files of the link over sockets share.
 *
 *     listen.c    accepts *arrivals*, which are strangers until their hello is verified
 *     dial.c      makes *attempts* to connect, at each of a peer's addresses in turn
 *     prove.c     takes either through the rest of the handshake
 *     peers.c     settles on one *connection* for each peer, which serves both directions
 *     traffic.c   writes and reads its messages */
#ifndef ISO_TCP_STATE_H
#define ISO_TCP_STATE_H

#include <sys/queue.h>

#include "base/log.h"
#include "base/os.h"
#include "transport/motion.h"
#include "transport/tcp/descriptors.h"
#include "transport/tcp/handshake.h"
#include "transport/tcp/interfaces.h"
#include "transport/tcp/reader.h"

/* Of one PE, its Unix socket included. */
#define ISO_TCP_MAX_ADDRESSES 9
#define ISO_TCP_MAX_ARRIVALS 32

/* A timer runs while any handshake does. Ages count its ticks, and so stand still in a debugger. */
#define ISO_TCP_TICK (250 * ISO_MS)
#define ISO_TCP_HEAD_START 2 /* that an address has before the next is tried as well */
#define ISO_TCP_HANDSHAKE_TICKS 40

#define ISO_TCP_READ_BUFFER ((size_t)256 << 10)

/* What a PE publishes, less the addresses that it does not have. */
struct iso_tcp_contact {
    uint8_t public_key[ISO_TCP_KEY_SIZE];
    struct iso_tcp_address addresses[ISO_TCP_MAX_ADDRESSES];
};

struct iso_tcp_listener {
    struct iso_tcp_watch watch; /* first */
    const struct iso_tcp_address *address;
};

struct iso_tcp_arrival {
    struct iso_tcp_watch watch; /* first; the slot is free without a descriptor */
    const struct iso_tcp_listener *listener;
    unsigned age;
    size_t filled;
    struct iso_tcp_hello hello;
};

/* A socket of either end whose handshake is under way. */
struct iso_tcp_attempt {
    struct iso_tcp_watch watch; /* first */
    LIST_ENTRY(iso_tcp_attempt) others;
    struct iso_tcp_peer *peer;
    struct iso_tcp_route *route; /* NULL at the acceptor */
    unsigned age;
    bool is_due;
    enum iso_tcp_step step; /* that is awaited; HELLO until the dialer has sent it */
    bool is_spare;          /* it is proven, but another was chosen, and the dialer will close it */
    size_t filled;
    struct iso_tcp_token incoming;
    struct iso_tcp_handshake handshake;
};

struct iso_tcp_route {
    struct iso_tcp_address address;
    int error; /* of the last attempt: 0 if there was none, EINPROGRESS if it has had no answer */
};

/* The one message that the link holds for a peer, because the socket has yet to take all of it. */
struct iso_tcp_message {
    struct iso_link_request *request; /* or NULL */
    struct {
        struct iso_tcp_frame frame;
        char padding[ISO_TCP_MAX_PADDING];
    } start;
    struct iovec parts[1 + ISO_LINK_PARTS]; /* what is left, from `first` on */
    unsigned first;
};

struct iso_tcp_peer {
    struct iso_tcp_watch connection; /* first */
    int pe;
    bool has_failed;            /* it has been reported, and not yet been told to reconnect */
    unsigned generation;        /* of the connection, or else the least that the next may have */
    unsigned stale_below;       /* the generations that the lower PE has moved on from */
    struct iso_tcp_address via; /* where the connection was dialled */
    bool is_dialer;

    struct iso_tcp_message outgoing;
    bool awaits_room;
    struct iso_tcp_reader reader;
    bool has_read; /* since the last is_moving */
    struct iso_motion motion;

    struct iso_tcp_route *routes;         /* best first; NULL until the PE has been looked up */
    uint8_t public_key[ISO_TCP_KEY_SIZE]; /* likewise */
    unsigned route_count;
    unsigned next_route;
    unsigned dials; /* in progress */
    uint32_t last_attempt_made;
    uint32_t last_attempt_seen;
};

struct iso_tcp_link {
    struct iso_link link; /* first */
    struct iso_link_config config;
    struct iso_tcp_keys *keys;
    struct iso_tcp_descriptors descriptors;
    struct iso_tcp_interfaces interfaces;
    struct iso_text resources;

    struct iso_tcp_contact contact;
    struct iso_tcp_listener listeners[ISO_TCP_MAX_ADDRESSES];
    unsigned listener_count;
    struct iso_tcp_arrival arrivals[ISO_TCP_MAX_ARRIVALS];
    unsigned next_arrival;
    bool is_deaf; /* until the next tick, for want of a descriptor */
    bool has_said_shortage;
    bool has_said_stranger;

    LIST_HEAD(, iso_tcp_attempt) attempts;
    struct iso_tcp_watch timer;
    bool timer_runs;

    struct iso_tcp_peer **peers;    /* by PE; NULL until there is traffic */
    struct iso_tcp_peer *receiving; /* whose messages are being passed on */
    struct iso_tcp_peer *latest;    /* that has been written to or read from */
    unsigned short_polls;           /* in a row, which asked only that one */
    char *read_buffer;
};

static inline struct iso_tcp_link *iso_tcp_link_of(struct iso_link *link)
{
    return (struct iso_tcp_link *)link;
}

/* link.c */
void iso_tcp_start_timer(struct iso_tcp_link *link);
void iso_tcp_note_shortage(struct iso_tcp_link *link, const char *verb, int error); /* sets errno */

/* listen.c. The tick returns whether it needs another. */
iso_status iso_tcp_listen(struct iso_tcp_link *link);
bool iso_tcp_listen_tick(struct iso_tcp_link *link);

/* dial.c. The second tries the next address, or reports a failure if no attempt is left. */
void iso_tcp_dial(struct iso_tcp_link *link, struct iso_tcp_peer *peer);
void iso_tcp_dial_on(struct iso_tcp_link *link, struct iso_tcp_peer *peer);
void iso_tcp_look_up(const struct iso_tcp_link *link, struct iso_tcp_peer *peer);
void iso_tcp_describe_routes(const struct iso_tcp_peer *peer, struct iso_text *text);

/* prove.c. The first is for an arrival with a whole hello, and takes its descriptor if it likes it.
 */
void iso_tcp_answer(struct iso_tcp_link *link, struct iso_tcp_arrival *arrival);
struct iso_tcp_attempt *iso_tcp_attempt_open(struct iso_tcp_link *link, struct iso_tcp_peer *peer,
                                             struct iso_tcp_route *route);
void iso_tcp_attempt_greet(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt);
void iso_tcp_attempt_fail(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt, int error);
void iso_tcp_attempt_close(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt);
bool iso_tcp_attempts_tick(struct iso_tcp_link *link);

/* peers.c */
struct iso_tcp_peer *iso_tcp_peer_of(struct iso_tcp_link *link, int pe);
bool iso_tcp_choose(const struct iso_tcp_peer *peer, unsigned wanted, unsigned *generation);
void iso_tcp_adopt(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt, unsigned generation);
void iso_tcp_peer_fail(struct iso_tcp_link *link, struct iso_tcp_peer *peer, const char *cause);
void iso_tcp_reconnect(struct iso_link *base, int pe, unsigned generation, bool has_worked);
void iso_tcp_locate(struct iso_link *base, int pe, struct iso_text *text);
void iso_tcp_peers_close(struct iso_tcp_link *link);

/* traffic.c */
bool iso_tcp_send(struct iso_link *base, int pe, struct iovec *parts,
                  struct iso_link_request *request);
void iso_tcp_write(struct iso_tcp_link *link, struct iso_tcp_peer *peer);
void iso_tcp_finish_message(struct iso_tcp_peer *peer, bool succeeded);
void iso_tcp_serve(struct iso_tcp_link *link, struct iso_tcp_watch *watch, uint32_t events);
bool iso_tcp_poll(struct iso_link *base);
bool iso_tcp_is_moving(struct iso_link *base, int pe);

#endif
