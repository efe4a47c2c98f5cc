/* Messages on a connection. The socket is the only queue: the link holds at most one message that
 * it has not taken whole, and refuses more until it has. */
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/arith.h"
#include "transport/tcp/state.h"

/* After a payload another is likely, and what is read ahead of its place must be copied there. */
#define SHORT_READ_AHEAD ((size_t)2 << 10)

/* So that one busy peer does not keep the others, and this PE's answers, waiting. */
#define READS_PER_POLL 4

void iso_tcp_finish_message(struct iso_tcp_peer *peer, bool succeeded)
{
    struct iso_link_request *request = peer->outgoing.request;
    peer->outgoing.request = NULL;
    if (request)
        request->done(request, succeeded);
}

static ISO_COLD void fail(struct iso_tcp_link *link, struct iso_tcp_peer *peer, int error)
{
    if (error == EFAULT) /* a new connection would meet the same */
        iso_fatal_network("a transfer to or from PE %d has run into memory that is not there, or "
                          "may not be written; check its address and size, and that nothing frees "
                          "it before the transfer is complete",
                          peer->pe);
    iso_tcp_peer_fail(
        link, peer, error ? iso_tcp_error_format(error).chars : "the PE has closed the connection");
}

/* Returns whether nothing is left. */
static bool skip(struct iso_tcp_message *message, size_t bytes)
{
    for (; message->first < ISO_COUNT(message->parts); message->first++) {
        struct iovec *part = &message->parts[message->first];
        if (bytes < part->iov_len) {
            *part = (struct iovec){(char *)part->iov_base + bytes, part->iov_len - bytes};
            return false;
        }
        bytes -= part->iov_len;
    }
    return true;
}

void iso_tcp_write(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    struct iso_tcp_message *message = &peer->outgoing;
    struct msghdr header = {.msg_iov = message->parts + message->first,
                            .msg_iovlen = ISO_COUNT(message->parts) - message->first};
    ssize_t sent = sendmsg(peer->connection.fd, &header, MSG_NOSIGNAL);
    if (ISO_UNLIKELY(sent < 0 && errno != EAGAIN && errno != EINTR)) {
        fail(link, peer, errno);
        return;
    }
    bool is_done = sent > 0 && skip(message, (size_t)sent);
    if (peer->awaits_room == is_done) {
        peer->awaits_room = !is_done;
        iso_tcp_watch_for(&link->descriptors, &peer->connection,
                          EPOLLIN | (is_done ? 0 : EPOLLOUT));
    }
    if (is_done)
        iso_tcp_finish_message(peer, true);
}

bool iso_tcp_send(struct iso_link *base, int pe, struct iovec *parts,
                  struct iso_link_request *request)
{
    struct iso_tcp_link *link = iso_tcp_link_of(base);
    struct iso_tcp_peer *peer = iso_tcp_peer_of(link, pe);
    struct iso_tcp_message *message = &peer->outgoing;
    if (message->request)
        return false;
    message->request = request;
    message->first = 0;
    message->parts[0] = (struct iovec){&message->frame, sizeof message->frame};
    for (unsigned i = 0; i < ISO_LINK_PARTS; i++) {
        message->frame.lengths[i] = (uint32_t)parts[i].iov_len;
        message->parts[1 + i] = parts[i];
    }
    if (ISO_UNLIKELY(peer->has_failed))
        iso_tcp_finish_message(peer, false);
    else if (ISO_LIKELY(peer->connection.fd >= 0))
        iso_tcp_write(link, peer);
    else
        iso_tcp_dial(link, peer);
    return true;
}

/* Returns whether there may be more to read. */
static bool read_once(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    struct iso_tcp_reader *reader = &peer->reader;
    bool expects_payload = reader->frame.lengths[1] > 0;
    struct iovec rooms[] = {
        {NULL, 0},
        {link->read_buffer, expects_payload ? SHORT_READ_AHEAD : ISO_TCP_READ_BUFFER},
    };
    ssize_t got;
    if (reader->stage == ISO_TCP_IN_FRAME) {
        got = recv(peer->connection.fd, rooms[1].iov_base, rooms[1].iov_len, 0);
    } else {
        rooms[0] = iso_tcp_reader_room(reader);
        got = recvmsg(peer->connection.fd, &(struct msghdr){.msg_iov = rooms, .msg_iovlen = 2}, 0);
    }
    if (got <= 0) {
        if (got == 0 || (errno != EAGAIN && errno != EINTR))
            fail(link, peer, got ? errno : 0);
        return false;
    }
    size_t direct = iso_min((size_t)got, rooms[0].iov_len);
    peer->has_read = true;
    link->receiving = peer;
    bool is_valid = (direct == 0 || iso_tcp_reader_advance(reader, direct)) &&
                    iso_tcp_reader_feed(reader, link->read_buffer, (size_t)got - direct);
    link->receiving = NULL;
    if (!is_valid)
        fail(link, peer, EBADMSG);
    return is_valid && (size_t)got == rooms[0].iov_len + rooms[1].iov_len;
}

void iso_tcp_serve(struct iso_tcp_link *link, struct iso_tcp_watch *watch, uint32_t events)
{
    struct iso_tcp_peer *peer = (struct iso_tcp_peer *)watch;
    for (unsigned reads = 0; (events & ~EPOLLOUT) && reads < READS_PER_POLL; reads++)
        if (!read_once(link, peer))
            break;
    if ((events & EPOLLOUT) && peer->awaits_room)
        iso_tcp_write(link, peer);
}

bool iso_tcp_is_moving(struct iso_link *base, int pe)
{
    struct iso_tcp_peer *peer = iso_tcp_link_of(base)->peers[pe];
    if (!peer || peer->connection.fd < 0)
        return false;
    bool has_read = peer->has_read; /* which is all that a Unix socket shows */
    peer->has_read = false;
    return iso_motion_look(peer->connection.fd, &peer->motion) || has_read;
}
