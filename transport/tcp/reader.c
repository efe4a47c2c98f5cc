#include "transport/tcp/reader.h"

#include <string.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "transport/allocate.h"

enum {
    HEAD,
    PAYLOAD,
    TAIL
};

static bool is_valid(const struct iso_tcp_frame *frame)
{
    const uint32_t *lengths = frame->lengths;
    return lengths[HEAD] > 0 && (size_t)lengths[HEAD] + lengths[TAIL] <= ISO_LINK_SHORT_MESSAGE &&
           lengths[PAYLOAD] <= ISO_TCP_MAX_PAYLOAD && frame->padding <= ISO_TCP_MAX_PADDING;
}

static size_t length_of(const struct iso_tcp_frame *frame)
{
    return (size_t)frame->lengths[HEAD] + frame->lengths[PAYLOAD] + frame->lengths[TAIL];
}

struct iovec iso_tcp_reader_room(struct iso_tcp_reader *reader)
{
    const uint32_t *lengths = reader->frame.lengths;
    size_t filled = reader->filled;
    if (reader->stage == ISO_TCP_IN_FRAME)
        return (struct iovec){(char *)&reader->frame + filled, sizeof reader->frame - filled};
    if (reader->stage == ISO_TCP_IN_PADDING)
        return (struct iovec){reader->message + filled, reader->frame.padding - filled};
    if (reader->stage == ISO_TCP_IN_HEAD)
        return (struct iovec){reader->message + filled, lengths[HEAD] - filled};
    char *after_head = reader->message + lengths[HEAD];
    if (reader->stage == ISO_TCP_IN_PAYLOAD)
        return (struct iovec){(reader->placed ? reader->placed : after_head) + filled,
                              lengths[PAYLOAD] - filled};
    return (struct iovec){after_head + (reader->placed ? 0 : lengths[PAYLOAD]) + filled,
                          lengths[TAIL] - filled};
}

static void find_place(struct iso_tcp_reader *reader)
{
    const struct iso_link_listener *listener = reader->listener;
    const uint32_t *lengths = reader->frame.lengths;
    if (listener->place)
        reader->placed = listener->place(listener->owner, reader->source, reader->message,
                                         lengths[HEAD], lengths[PAYLOAD]);
    if (!reader->placed)
        reader->message = iso_net_reallocate(reader->message, length_of(&reader->frame));
}

static void pass_on(struct iso_tcp_reader *reader)
{
    size_t placed = reader->placed ? reader->frame.lengths[PAYLOAD] : 0;
    reader->listener->receive(reader->listener->owner, reader->source, reader->message,
                              length_of(&reader->frame) - placed, placed);
    iso_tcp_reader_close(reader);
}

bool iso_tcp_reader_advance(struct iso_tcp_reader *reader, size_t bytes)
{
    const uint32_t *lengths = reader->frame.lengths;
    ISO_ASSERT(bytes <= iso_tcp_reader_room(reader).iov_len);
    reader->filled += bytes;
    while (iso_tcp_reader_room(reader).iov_len == 0) {
        if (reader->stage == ISO_TCP_IN_TAIL) {
            pass_on(reader);
            break;
        }
        if (reader->stage == ISO_TCP_IN_FRAME) {
            if (!is_valid(&reader->frame))
                return false;
            reader->message = iso_net_reallocate(
                NULL, iso_max((size_t)lengths[HEAD] + lengths[TAIL], reader->frame.padding));
        } else if (reader->stage == ISO_TCP_IN_HEAD && lengths[PAYLOAD] > 0) {
            find_place(reader);
        }
        reader->stage++;
        reader->filled = 0;
    }
    return true;
}

/* Returns the bytes that it took, which are none unless a whole message is there. */
static size_t pass_on_in_place(struct iso_tcp_reader *reader, const char *data, size_t bytes)
{
    struct iso_tcp_frame *frame = &reader->frame;
    if (reader->stage != ISO_TCP_IN_FRAME || reader->filled > 0 || bytes < sizeof *frame)
        return 0;
    memcpy(frame, data, sizeof *frame);
    size_t length = length_of(frame);
    size_t start = sizeof *frame + frame->padding;
    if (!is_valid(frame) || start + length > bytes)
        return 0;
    reader->listener->receive(reader->listener->owner, reader->source, data + start, length, 0);
    return start + length;
}

bool iso_tcp_reader_feed(struct iso_tcp_reader *reader, const char *data, size_t bytes)
{
    for (size_t taken; bytes > 0; data += taken, bytes -= taken) {
        taken = pass_on_in_place(reader, data, bytes);
        if (taken > 0)
            continue;
        struct iovec room = iso_tcp_reader_room(reader);
        taken = iso_min(room.iov_len, bytes);
        iso_annotate_ignore_writes(true); /* what orders a payload happened in another process */
        memcpy(room.iov_base, data, taken);
        iso_annotate_ignore_writes(false);
        if (!iso_tcp_reader_advance(reader, taken))
            return false;
    }
    return true;
}

void iso_tcp_reader_close(struct iso_tcp_reader *reader)
{
    free(reader->message);
    reader->message = reader->placed = NULL;
    reader->stage = ISO_TCP_IN_FRAME;
    reader->filled = 0;
}
