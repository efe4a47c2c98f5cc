/* The reader must find the same messages however the bytes are cut up and wherever payloads go.
 * The first 8 bytes seed those choices. The oracle takes the stream as a whole. */
#include <string.h>

#include "../unit/require.h"
#include "base/arith.h"
#include "fuzz.h"
#include "transport/tcp/reader.h"

static struct stream {
    uint64_t seed;
    const uint8_t *next; /* frame that has yet to be passed on */
    const uint8_t *end;
    char *place;
} stream;

static uint64_t choose(uint64_t limit)
{
    return iso_mix(stream.seed++) % limit;
}

/* The lengths of the head, payload, tail and padding. */
static bool next_frame(uint32_t lengths[4])
{
    if (stream.end - stream.next < 16)
        return false;
    memcpy(lengths, stream.next, 16);
    return true;
}

static bool is_allowed(const uint32_t lengths[4])
{
    return lengths[0] >= 1 && lengths[0] <= 65536 && lengths[2] <= 65536 - lengths[0] &&
           lengths[1] <= ISO_TCP_MAX_PAYLOAD && lengths[3] <= ISO_TCP_MAX_PADDING;
}

static void *place(void *owner, int source, const void *head, size_t head_bytes, size_t payload)
{
    (void)owner, (void)source;
    uint32_t lengths[4];
    REQUIRE(next_frame(lengths) && head_bytes == lengths[0] && payload == lengths[1]);
    REQUIRE(!stream.place && payload > 0 &&
            memcmp(head, stream.next + 16 + lengths[3], head_bytes) == 0);
    return stream.place = choose(2) ? malloc(payload) : NULL;
}

static void receive(void *owner, int source, const void *message, size_t bytes, size_t placed)
{
    (void)owner;
    uint32_t lengths[4];
    REQUIRE(source == 7 && next_frame(lengths) && is_allowed(lengths));
    REQUIRE(placed == (stream.place ? lengths[1] : 0));
    REQUIRE(bytes + placed == lengths[0] + lengths[1] + lengths[2]);
    const uint8_t *head = stream.next + 16 + lengths[3];
    const uint8_t *rest = head + lengths[0];
    REQUIRE(memcmp(message, head, lengths[0]) == 0);
    REQUIRE(!stream.place || memcmp(stream.place, rest, placed) == 0);
    REQUIRE(memcmp((const char *)message + lengths[0], rest + placed, bytes - lengths[0]) == 0);
    free(stream.place);
    stream.place = NULL;
    stream.next = head + bytes + placed;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const struct iso_link_listener listener = {NULL, receive, place};
    if (size < sizeof stream.seed)
        return 0;
    stream = (struct stream){0, data + sizeof stream.seed, data + size};
    memcpy(&stream.seed, data, sizeof stream.seed);
    struct iso_tcp_reader reader = {&listener, 7};
    bool is_valid = true;
    for (const uint8_t *at = stream.next; is_valid && at < stream.end;) {
        size_t bytes = 1 + choose(iso_min((size_t)(stream.end - at), choose(2) ? 8 : 512));
        if (choose(2)) {
            is_valid = iso_tcp_reader_feed(&reader, (const char *)at, bytes);
        } else {
            struct iovec room = iso_tcp_reader_room(&reader);
            bytes = iso_min(bytes, room.iov_len);
            memcpy(room.iov_base, at, bytes);
            is_valid = iso_tcp_reader_advance(&reader, bytes);
        }
        at += bytes;
    }
    uint32_t lengths[4];
    bool has_frame = next_frame(lengths);
    REQUIRE(is_valid == (!has_frame || is_allowed(lengths)));
    if (has_frame && is_valid)
        REQUIRE(16 + lengths[3] + lengths[0] + lengths[1] + lengths[2] >
                (size_t)(stream.end - stream.next));
    iso_tcp_reader_close(&reader);
    free(stream.place);
    return 0;
}
