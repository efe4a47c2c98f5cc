/* Messages on a connection. The socket is the only queue: the link holds at most one message that
 * it has not taken whole, and refuses more until it has. */
#include <errno.h>
#include <string.h>
#include <sys/epoll.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "transport/tcp/state.h"

/* After a payload another is likely, and what is read ahead of its place must be copied there. */
#define SHORT_READ_AHEAD ((size_t)2 << 10)

/* Copying this much takes less than the system does to read a list of parts. */
#define LONGEST_JOINED 1024

/* So that one busy peer does not keep the others, and this PE's answers, waiting. */
#define READS_PER_POLL 4
#define MOST_SHORT_POLLS 3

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

static ssize_t send_parts(int fd, struct iovec *parts, size_t count)
{
    char joined[LONGEST_JOINED];
    size_t bytes = 0;
    for (size_t i = 0; i < count; bytes += parts[i++].iov_len) {
        if (parts[i].iov_len > sizeof joined - bytes)
            return sendmsg(fd, &(struct msghdr){.msg_iov = parts, .msg_iovlen = count},
                           MSG_NOSIGNAL);
        if (parts[i].iov_len > 0)
            memcpy(joined + bytes, parts[i].iov_base, parts[i].iov_len);
    }
    return send(fd, joined, bytes, MSG_NOSIGNAL);
}

void iso_tcp_write(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    struct iso_tcp_message *message = &peer->outgoing;
    ssize_t sent = send_parts(peer->connection.fd, message->parts + message->first,
                              ISO_COUNT(message->parts) - message->first);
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

/* The system copies a message to the start of a page when it can. AMD's CPUs copy at a tenth of
 * their speed to just past the source's offset in a page, which is where the head would put an
 * aligned payload. So it is moved on by two cache lines or more, to its own offset in a line. */
static uint32_t padding_for(const struct iovec *parts)
{
    if (parts[1].iov_len == 0)
        return 0;
    size_t before = sizeof(struct iso_tcp_frame) + parts[0].iov_len;
    return ISO_TCP_MAX_PADDING - ISO_CACHE_LINE +
           (uint32_t)(((uintptr_t)parts[1].iov_base - before) % ISO_CACHE_LINE);
}

bool iso_tcp_send(struct iso_link *base, int pe, struct iovec *parts,
                  struct iso_link_request *request)
{
    struct iso_tcp_link *link = iso_tcp_link_of(base);
    struct iso_tcp_peer *peer = iso_tcp_peer_of(link, pe);
    struct iso_tcp_message *message = &peer->outgoing;
    if (message->request)
        return false;
    link->latest = peer;
    message->request = request;
    message->first = 0;
    struct iso_tcp_frame *frame = &message->start.frame;
    frame->padding = padding_for(parts);
    message->parts[0] = (struct iovec){&message->start, sizeof *frame + frame->padding};
    for (unsigned i = 0; i < ISO_LINK_PARTS; i++) {
        frame->lengths[i] = (uint32_t)parts[i].iov_len;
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

static bool expects_payload(const struct iso_tcp_peer *peer)
{
    return peer->reader.frame.lengths[1] > 0;
}

enum reading {
    NOTHING,
    ALL,
    PERHAPS_NOT_ALL,
};

static enum reading read_once(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    struct iso_tcp_reader *reader = &peer->reader;
    struct iovec rooms[] = {
        {NULL, 0},
        {link->read_buffer, expects_payload(peer) ? SHORT_READ_AHEAD : ISO_TCP_READ_BUFFER},
    };
    ssize_t got;
    if (reader->stage == ISO_TCP_IN_FRAME) {
        got = recv(peer->connection.fd, rooms[1].iov_base, rooms[1].iov_len, 0);
    } else {
        rooms[0] = iso_tcp_reader_room(reader);
        iso_annotate_ignore_writes(true); /* what orders a payload happened in another process */
        got = recvmsg(peer->connection.fd, &(struct msghdr){.msg_iov = rooms, .msg_iovlen = 2}, 0);
        iso_annotate_ignore_writes(false);
    }
    if (got < 0 && (errno == EAGAIN || errno == EINTR))
        return NOTHING;
    if (got <= 0) {
        fail(link, peer, got ? errno : 0);
        return ALL;
    }
    size_t direct = iso_min((size_t)got, rooms[0].iov_len);
    peer->has_read = true;
    link->receiving = link->latest = peer;
    bool is_valid = (direct == 0 || iso_tcp_reader_advance(reader, direct)) &&
                    iso_tcp_reader_feed(reader, link->read_buffer, (size_t)got - direct);
    link->receiving = NULL;
    if (!is_valid)
        fail(link, peer, EBADMSG);
    return is_valid && (size_t)got == rooms[0].iov_len + rooms[1].iov_len ? PERHAPS_NOT_ALL : ALL;
}

/* Returns whether there was anything. */
static bool read_some(struct iso_tcp_link *link, struct iso_tcp_peer *peer)
{
    enum reading first = read_once(link, peer);
    enum reading last = first;
    for (unsigned reads = 1; last == PERHAPS_NOT_ALL && reads < READS_PER_POLL; reads++)
        last = read_once(link, peer);
    return first != NOTHING;
}

void iso_tcp_serve(struct iso_tcp_link *link, struct iso_tcp_watch *watch, uint32_t events)
{
    struct iso_tcp_peer *peer = (struct iso_tcp_peer *)watch;
    if (events & ~EPOLLOUT)
        read_some(link, peer);
    if ((events & EPOLLOUT) && peer->awaits_room)
        iso_tcp_write(link, peer);
}

/* A PE that waits most often waits for its latest peer. Reading from that one without asking epoll
 * first takes a tenth off a round trip; but amid payloads it would keep the socket's lock from the
 * packets that arrive. */
bool iso_tcp_poll(struct iso_link *base)
{
    struct iso_tcp_link *link = iso_tcp_link_of(base);
    struct iso_tcp_peer *peer = link->latest;
    bool happened =
        peer && peer->connection.fd >= 0 && !expects_payload(peer) && read_some(link, peer);
    if (!happened || peer->awaits_room || ++link->short_polls > MOST_SHORT_POLLS) {
        link->short_polls = 0;
        happened |= iso_tcp_descriptors_poll(&link->descriptors, link);
    }
    return happened;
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
