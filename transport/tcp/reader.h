/* Finds the messages in a connection's bytes. No input or output here.
 *
 * A message travels as a frame, any padding, and its three parts. Bytes are read into a buffer that
 * all connections share, and whole messages are passed on from there. So a reader holds memory only
 * while it is in the middle of a message, and then not for a payload that has a place. */
#ifndef ISO_TCP_READER_H
#define ISO_TCP_READER_H

#include "transport/link.h"

/* With its head, one fills three of the packets of under 64 KiB that the system gives a card. A
 * power of two would spill into one more. */
#define ISO_TCP_MAX_PAYLOAD ((size_t)188 << 10)
#define ISO_TCP_MAX_PADDING 192

struct iso_tcp_frame {
    uint32_t lengths[ISO_LINK_PARTS];
    uint32_t padding;
};

/* It starts as zeros, but for the first two. */
struct iso_tcp_reader {
    const struct iso_link_listener *listener;
    int source;

    struct iso_tcp_frame frame;
    enum {
        ISO_TCP_IN_FRAME,
        ISO_TCP_IN_PADDING,
        ISO_TCP_IN_HEAD,
        ISO_TCP_IN_PAYLOAD,
        ISO_TCP_IN_TAIL,
    } stage;
    size_t filled; /* of the stage */
    char *message; /* which first takes the padding */
    char *placed;  /* the payload, unless it is in the message */
};

/* Where the next bytes belong, for a caller that can read them straight there. */
struct iovec iso_tcp_reader_room(struct iso_tcp_reader *reader);

/* That many are now in the room; or these are the next. Both pass on the messages that are then
 * complete, and give false for a frame that no PE would send. */
bool iso_tcp_reader_advance(struct iso_tcp_reader *reader, size_t bytes);
bool iso_tcp_reader_feed(struct iso_tcp_reader *reader, const char *data, size_t bytes);

void iso_tcp_reader_close(struct iso_tcp_reader *reader);

#endif
