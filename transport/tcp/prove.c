/* Takes a socket through the steps of handshake.h. It reads no byte beyond them. */
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "transport/allocate.h"
#include "transport/tcp/state.h"

void iso_tcp_attempt_close(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt)
{
    iso_tcp_watch_close(&link->descriptors, &attempt->watch);
    attempt->peer->dials -= attempt->route != NULL;
    LIST_REMOVE(attempt, others);
    explicit_bzero(attempt, sizeof *attempt);
    free(attempt);
}

void iso_tcp_attempt_fail(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt, int error)
{
    struct iso_tcp_peer *peer = attempt->peer;
    struct iso_tcp_route *route = attempt->route;
    iso_tcp_attempt_close(link, attempt);
    if (!route) /* it is for the dialer to try again */
        return;
    route->error = error;
    iso_tcp_dial_on(link, peer);
}

/* A new socket has room for all of a handshake. */
static int write_whole(const struct iso_tcp_attempt *attempt, const void *data, size_t bytes)
{
    ssize_t sent = send(attempt->watch.fd, data, bytes, MSG_NOSIGNAL);
    return sent < 0 ? errno : (size_t)sent < bytes ? ENOBUFS : 0;
}

/* If it returns false, the attempt is gone. */
static bool take_step(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt,
                      enum iso_tcp_step step, unsigned generation)
{
    struct iso_tcp_token token = iso_tcp_sign(&attempt->handshake, step, generation);
    attempt->step = step + 1;
    int error = write_whole(attempt, &token, sizeof token);
    if (error)
        iso_tcp_attempt_fail(link, attempt, error);
    return !error;
}

/* The hello is numbered as it leaves, so that hellos arrive in order of their numbers. */
static void send_hello(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt)
{
    struct iso_tcp_peer *peer = attempt->peer;
    struct iso_tcp_hello hello = {{.job = link->config.job,
                                   .dialer = (uint32_t)link->config.pe,
                                   .acceptor = (uint32_t)peer->pe,
                                   .attempt = ++peer->last_attempt_made}};
    memcpy(hello.claim.magic, ISO_TCP_MAGIC, sizeof hello.claim.magic);
    int error = EPROTO;
    if (iso_tcp_handshake_begin(&attempt->handshake, link->keys, peer->public_key, true,
                                &hello.claim, &attempt->route->address)) {
        hello.token = iso_tcp_sign(&attempt->handshake, ISO_TCP_HELLO, 0);
        error = write_whole(attempt, &hello, sizeof hello);
    }
    if (error) {
        iso_tcp_attempt_fail(link, attempt, error);
        return;
    }
    attempt->step = ISO_TCP_REPLY;
    iso_tcp_watch_for(&link->descriptors, &attempt->watch, EPOLLIN);
}

void iso_tcp_attempt_greet(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt)
{
    /* Sending nothing tells how far connecting has come. */
    int error = write_whole(attempt, "", 0);
    if (error == EAGAIN)
        iso_tcp_watch_for(&link->descriptors, &attempt->watch, EPOLLOUT);
    else if (error)
        iso_tcp_attempt_fail(link, attempt, error);
    else
        send_hello(link, attempt);
}

/* The other end has proved itself. The lower PE's last step says that this is the connection. */
static void go_on(struct iso_tcp_link *link, struct iso_tcp_attempt *attempt, unsigned theirs)
{
    struct iso_tcp_peer *peer = attempt->peer;
    unsigned generation;
    if (link->config.pe < peer->pe) {
        attempt->is_spare = !iso_tcp_choose(peer, theirs, &generation);
        if (!attempt->is_spare && take_step(link, attempt, attempt->step + 1, generation))
            iso_tcp_adopt(link, attempt, generation);
    } else if (attempt->step == ISO_TCP_REPLY) {
        take_step(link, attempt, ISO_TCP_PROOF, peer->generation);
    } else if (theirs >= peer->stale_below) {
        iso_tcp_adopt(link, attempt, theirs);
    } else {
        iso_tcp_attempt_fail(link, attempt, ECONNABORTED);
    }
}

static void serve(struct iso_tcp_link *link, struct iso_tcp_watch *watch, uint32_t events)
{
    (void)events;
    struct iso_tcp_attempt *attempt = (struct iso_tcp_attempt *)watch;
    if (attempt->step == ISO_TCP_HELLO) {
        iso_tcp_attempt_greet(link, attempt);
        return;
    }
    ssize_t got = recv(watch->fd, (char *)&attempt->incoming + attempt->filled,
                       sizeof attempt->incoming - attempt->filled, 0);
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return;
    if (got <= 0 || attempt->is_spare) {
        iso_tcp_attempt_fail(link, attempt, got < 0 ? errno : ECONNRESET);
        return;
    }
    attempt->filled = (attempt->filled + (size_t)got) % sizeof attempt->incoming;
    if (attempt->filled > 0)
        return;
    if (iso_tcp_verify(&attempt->handshake, attempt->step, &attempt->incoming))
        go_on(link, attempt, attempt->incoming.generation);
    else
        iso_tcp_attempt_fail(link, attempt, EPROTO);
}

struct iso_tcp_attempt *iso_tcp_attempt_open(struct iso_tcp_link *link, struct iso_tcp_peer *peer,
                                             struct iso_tcp_route *route)
{
    struct iso_tcp_attempt *attempt = iso_net_zeroed(sizeof *attempt);
    *attempt = (struct iso_tcp_attempt){{serve, -1}, .peer = peer, .route = route};
    peer->dials += route != NULL;
    LIST_INSERT_HEAD(&link->attempts, attempt, others);
    iso_tcp_start_timer(link);
    return attempt;
}

/* A hello that is not the dialer's latest is a replay, or has been overtaken. */
static void reply(struct iso_tcp_link *link, struct iso_tcp_arrival *arrival,
                  const struct iso_tcp_handshake *handshake)
{
    const struct iso_tcp_claim *claim = &arrival->hello.claim;
    struct iso_tcp_peer *peer = iso_tcp_peer_of(link, (int)claim->dialer);
    if (claim->attempt <= peer->last_attempt_seen)
        return;
    peer->last_attempt_seen = claim->attempt;
    struct iso_tcp_attempt *attempt = iso_tcp_attempt_open(link, peer, NULL);
    attempt->handshake = *handshake;
    iso_tcp_watch_move(&link->descriptors, &arrival->watch, &attempt->watch);
    take_step(link, attempt, ISO_TCP_REPLY, peer->generation);
}

static bool answer_if_signed(struct iso_tcp_link *link, struct iso_tcp_arrival *arrival,
                             const uint8_t *public_key)
{
    struct iso_tcp_handshake handshake;
    bool is_signed = iso_tcp_handshake_begin(&handshake, link->keys, public_key, false,
                                             &arrival->hello.claim, arrival->listener->address) &&
                     iso_tcp_verify(&handshake, ISO_TCP_HELLO, &arrival->hello.token);
    if (is_signed)
        reply(link, arrival, &handshake);
    explicit_bzero(&handshake, sizeof handshake);
    return is_signed;
}

/* A PE with a key of its own is refused until this one has heard that there are such. So a wrong
 * tag is not reported as a stranger's. */
void iso_tcp_answer(struct iso_tcp_link *link, struct iso_tcp_arrival *arrival)
{
    int pe = (int)arrival->hello.claim.dialer;
    if (answer_if_signed(link, arrival, link->config.public_key_of(pe)) ||
        !link->config.has_lone_keys())
        return;
    struct iso_tcp_peer *peer = iso_tcp_peer_of(link, pe);
    iso_tcp_look_up(link, peer);
    answer_if_signed(link, arrival, peer->public_key);
}

/* Acting on one attempt may close or add others, so each is marked, and the search starts anew. */
bool iso_tcp_attempts_tick(struct iso_tcp_link *link)
{
    struct iso_tcp_attempt *each;
    LIST_FOREACH(each, &link->attempts, others)
    each->is_due = ++each->age == ISO_TCP_HEAD_START || each->age > ISO_TCP_HANDSHAKE_TICKS;
    for (each = LIST_FIRST(&link->attempts); each;) {
        if (!each->is_due) {
            each = LIST_NEXT(each, others);
            continue;
        }
        each->is_due = false;
        if (each->age > ISO_TCP_HANDSHAKE_TICKS)
            iso_tcp_attempt_fail(link, each, EINPROGRESS);
        else if (each->step == ISO_TCP_HELLO)
            iso_tcp_dial_on(link, each->peer);
        each = LIST_FIRST(&link->attempts);
    }
    return !LIST_EMPTY(&link->attempts);
}
