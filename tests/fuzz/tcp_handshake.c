/* Two real links talk through a relay that alters their handshake. A message must arrive if it
 * alters nothing, and must not if it alters any byte.
 *
 * The input's first byte says who dials, and the size of the pieces that the relay passes on. The
 * rest is triples: the direction, an offset in that direction's bytes, and a mask for that byte. */
#include <errno.h>
#include <string.h>
#include <unistd.h>

#include "../unit/require.h"
#include "../unit/tcp_job.h"
#include "base/arith.h"
#include "fuzz.h"

#define TOKEN sizeof(struct iso_tcp_token)

static unsigned received, failures;

struct direction {
    int from, to;
    size_t handshake; /* its bytes */
    size_t passed;
    uint8_t masks[sizeof(struct iso_tcp_hello) + TOKEN];
};

static void receive(void *owner, int source, const void *message, size_t bytes, size_t placed)
{
    (void)owner, (void)source;
    REQUIRE(bytes == 1 && placed == 0 && *(const char *)message == '!');
    received++;
}

static void failed(void *owner, int pe, const char *cause)
{
    (void)owner, (void)pe, (void)cause;
    failures++;
}

static void ignore(struct iso_link_request *request, bool succeeded)
{
    (void)request, (void)succeeded;
}

static void relay(struct direction *way, size_t piece)
{
    uint8_t bytes[128];
    ssize_t got = recv(way->from, bytes, piece, MSG_DONTWAIT);
    if (got == 0 || (got < 0 && errno != EAGAIN))
        shutdown(way->to, SHUT_WR);
    for (ssize_t i = 0; i < got; i++, way->passed++)
        bytes[i] ^= way->passed < way->handshake ? way->masks[way->passed] : 0;
    if (got > 0)
        send(way->to, bytes, (size_t)got, MSG_NOSIGNAL); /* which fails once that end has hung up */
}

/* The acceptor is made to believe that it listens where the relay does. */
static int stand_between(struct iso_link *acceptor, int pe, int *to_acceptor)
{
    struct iso_tcp_address *address = iso_tcp_link_of(acceptor)->contact.addresses;
    union iso_tcp_sockaddr name;
    socklen_t length = iso_tcp_address_to(address, &name);
    *to_acceptor = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(connect(*to_acceptor, &name.any, length) == 0);
    address->bytes[0]++;
    tcp_job.members[pe].contact.addresses[0] = *address;
    length = iso_tcp_address_to(address, &name);
    int listener = socket(AF_UNIX, SOCK_STREAM, 0);
    REQUIRE(bind(listener, &name.any, length) == 0 && listen(listener, 1) == 0);
    return listener;
}

static bool read_masks(struct direction ways[2], const uint8_t *data, size_t size)
{
    for (; size >= 3; data += 3, size -= 3) {
        struct direction *way = &ways[data[0] % 2];
        way->masks[data[1] % way->handshake] ^= data[2];
    }
    bool alters = false;
    for (size_t i = 0; i < sizeof ways->masks; i++)
        alters |= ways[0].masks[i] || ways[1].masks[i];
    return alters;
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (size == 0)
        return 0;
    int dialer = 1 + data[0] % 2; /* PE 0 would report the stranger */
    int acceptor = 3 - dialer;
    if (!tcp_job.members)
        tcp_job_open(3, true);
    struct iso_link *links[] = {tcp_job_join(dialer), tcp_job_join(acceptor)};
    links[0]->listener = links[1]->listener =
        (struct iso_link_listener){NULL, receive, NULL, failed};
    received = failures = 0;

    int far;
    int listener = stand_between(links[1], acceptor, &far);
    struct iso_link_request request = {ignore};
    struct iovec parts[ISO_LINK_PARTS] = {{"!", 1}};
    REQUIRE(links[0]->ops->send(links[0], acceptor, parts, &request));
    int near = accept(listener, NULL, NULL);
    struct direction ways[] = {{near, far, sizeof ways->masks},
                               {far, near, acceptor < dialer ? 2 * TOKEN : TOKEN}};
    bool alters = read_masks(ways, data + 1, size - 1);
    while (!received && !failures)
        for (int end = 0; end < 2; end++) {
            relay(&ways[end], 1 + data[0] / 2);
            links[!end]->ops->poll(links[!end]);
        }
    REQUIRE(received == !alters);

    close(listener), close(near), close(far);
    links[0]->ops->close(links[0]);
    links[1]->ops->close(links[1]);
    return 0;
}
