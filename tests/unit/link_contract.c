/* Holds every link to transport/link.h: each driver's, within a host and as if between two, and the
 * simulated one. Two PEs share this process. */
#include <poll.h>
#include <stdlib.h>

#include "base/arith.h"
#include "base/os.h"
#include "tests/unit/fabric.h"
#include "tests/unit/unit.h"
#include "transport/tcp/keys.h"

#define PES 2
#define JOB 77
#define MESSAGES 300
#define PATIENCE (30 * ISO_SECOND)

/* Every byte of a message follows from its number. */
struct head {
    uint32_t number;
    uint32_t sizes[ISO_LINK_PARTS];
};

struct message {
    struct iso_link_request request; /* first */
    struct iovec parts[ISO_LINK_PARTS];
    unsigned endings;
    unsigned arrivals;
};

static struct pe {
    struct iso_link *link;
    struct message sent[MESSAGES];
    unsigned ended;
    unsigned received;
    bool has_failed;
    char *place;
    struct iso_tcp_keys keys;
} pes[PES];

static const struct iso_link_driver *driver; /* NULL for the simulated link */
static bool shares_host;
static bool has_rma;

static char byte_of(uint32_t number, size_t at)
{
    return (char)(number + at + at / 251);
}

static void *place(void *owner, int source, const void *start, size_t bytes, size_t payload)
{
    struct pe *pe = owner;
    struct head head;
    memcpy(&head, start, sizeof head);
    assert_true(&pes[!source] == pe && bytes == head.sizes[0] && payload == head.sizes[1]);
    return head.number % 2 ? pe->place : NULL;
}

static void receive(void *owner, int source, const void *message, size_t bytes, size_t placed)
{
    struct pe *pe = owner;
    const char *at = message;
    struct head head;
    memcpy(&head, at, sizeof head);
    assert_true(&pes[!source] == pe && (placed == 0 || placed == head.sizes[1]));
    assert_int_equal(bytes + placed, head.sizes[0] + head.sizes[1] + head.sizes[2]);
    for (size_t part = 0; part < ISO_LINK_PARTS; part++) {
        const char *data = part == 1 && placed ? pe->place : at;
        for (size_t i = part == 0 ? sizeof head : 0; i < head.sizes[part]; i++)
            if (data[i] != byte_of(head.number, i))
                fail_msg("byte %zu of part %zu of message %u is wrong", i, part, head.number);
        at += data == at ? head.sizes[part] : 0;
    }
    assert_int_equal(++pes[source].sent[head.number].arrivals, 1);
    pe->received++;
}

static void failed(void *owner, int peer, const char *cause)
{
    assert_true(owner == &pes[!peer] && cause[0]);
    pes[!peer].has_failed = true;
}

/* It frees the parts, so that a sanitizer sees a link which still reads them. */
static void on_done(struct iso_link_request *request, bool succeeded)
{
    (void)succeeded;
    struct message *message = (struct message *)request;
    assert_int_equal(++message->endings, 1);
    pes[message >= pes[1].sent].ended++;
    for (size_t part = 0; part < ISO_LINK_PARTS; part++)
        free(message->parts[part].iov_base);
}

static void *address_of(int pe, size_t *bytes)
{
    void *copy = malloc(*bytes = pes[pe].link->address_size);
    assert_non_null(copy);
    return memcpy(copy, pes[pe].link->address, *bytes);
}

static bool is_on_this_host(int pe)
{
    (void)pe;
    return shares_host;
}

static const uint8_t *public_key_of(int pe)
{
    return pes[pe].keys.public_key;
}

static int open_links(void **unused)
{
    (void)unused;
    memset(pes, 0, sizeof pes);
    if (!driver)
        fabric_open(&(struct fabric_config){PES, 1, .longest_delay = 50 * ISO_US, .has_rdma = true,
                                            .stalls_per_1000 = 100, .has_descriptor = true});
    for (int i = 0; i < PES; i++) {
        pes[i].keys.secret_key[1] = (uint8_t)i;
        assert_int_equal(iso_tcp_keys_complete(&pes[i].keys), ISO_OK);
        struct iso_link_config config = {
            .pe = i,
            .n_pes = PES,
            .nodes = shares_host ? 1 : PES,
            .local_pes = shares_host ? PES : 1,
            .job = JOB,
            .reaches_own_host = shares_host,
            .may_admit_strangers = !shares_host,
            .secret_key = pes[i].keys.secret_key,
            .address_of = address_of,
            .public_key_of = public_key_of,
            .is_on_this_host = is_on_this_host,
        };
        if (!driver)
            pes[i].link = fabric_link(i);
        else if (driver->open(&config, &pes[i].link) != ISO_OK)
            fail_msg("%s", iso_failure());
        pes[i].link->listener = (struct iso_link_listener){&pes[i], receive, place, failed};
        assert_non_null(pes[i].place = malloc(pes[i].link->limits.payload + 1));
    }
    has_rma = pes[0].link->rma;
    return 0;
}

static int close_links(void **unused)
{
    (void)unused;
    for (int i = 0; i < PES; i++) {
        pes[i].link->ops->close(pes[i].link);
        free(pes[i].place);
    }
    if (!driver)
        fabric_close();
    return 0;
}

/* Sleeps as a progress thread does, so a link that misses an event runs out of time. */
static void poll_both(bool awaits_event)
{
    struct pollfd descriptors[PES];
    bool may_sleep = true;
    for (int i = 0; i < PES; i++) {
        struct iso_link *link = pes[i].link;
        may_sleep &= !link->ops->poll(link) && link->descriptor >= 0 && link->ops->arm(link);
        descriptors[i] = (struct pollfd){link->descriptor, POLLIN};
    }
    if (may_sleep && awaits_event && !pes[0].link->limits.misses_events)
        assert_true(poll(descriptors, PES, PATIENCE / ISO_MS) > 0);
}

static void await(const unsigned *count, unsigned wanted)
{
    for (uint64_t end = iso_now() + PATIENCE; *count < wanted; poll_both(true))
        assert_true(iso_now() < end);
}

static void send_sized(int from, struct head head)
{
    struct message *message = &pes[from].sent[head.number];
    message->request.done = on_done;
    for (size_t part = 0; part < ISO_LINK_PARTS; part++) {
        char *data = malloc(head.sizes[part] + 1);
        assert_non_null(data);
        for (size_t i = 0; i < head.sizes[part]; i++)
            data[i] = byte_of(head.number, i);
        message->parts[part] = (struct iovec){data, head.sizes[part]};
    }
    memcpy(message->parts[0].iov_base, &head, sizeof head);
    while (!pes[from].link->ops->send(pes[from].link, !from, message->parts, &message->request)) {
        assert_int_equal(message->endings, 0);
        poll_both(false);
    }
}

static void send_short(int from, uint32_t number)
{
    send_sized(from, (struct head){number, {sizeof(struct head)}});
}

/* Both PEs connect at once, and send far more than a socket holds before either polls. */
TEST(messages_of_every_shape_arrive_once_and_name_their_source)
{
    uint32_t most = ISO_LINK_SHORT_MESSAGE;
    uint32_t payload = (uint32_t)pes[0].link->limits.payload;
    const uint32_t shapes[][ISO_LINK_PARTS] = {{16},
                                               {17},
                                               {4099},
                                               {most},
                                               {23, payload},
                                               {40, payload / 3, payload ? 15 : 0},
                                               {most / 2, payload, payload ? most / 2 : 0}};
    for (uint32_t number = 0; number < MESSAGES; number++) {
        const uint32_t *shape = shapes[number % ISO_COUNT(shapes)];
        for (int from = 0; from < PES; from++)
            send_sized(from, (struct head){number, {shape[0], shape[1], shape[2]}});
    }
    for (int i = 0; i < PES; i++) {
        await(&pes[i].received, MESSAGES);
        await(&pes[i].ended, MESSAGES);
        assert_false(pes[i].has_failed);
    }
}

TEST(each_arrival_wakes_a_sleeper)
{
    for (uint32_t number = 0; number < MESSAGES; number++) {
        send_short((int)(number % 2), number);
        await(&pes[!(number % 2)].received, number / 2 + 1);
    }
}

/* As in the transport, the peer follows once it hears of the new generation. */
TEST(messages_arrive_over_new_connections)
{
    for (uint32_t number = 0; number < 6; number++) {
        int first = (int)number % 2;
        for (int i = 0, from = first; i < PES; i++, from = !from) {
            if (number > 0)
                pes[from].link->ops->reconnect(pes[from].link, !from, number, true);
            send_short(from, number);
            await(&pes[!from].received, number + 1);
        }
    }
}

TEST(disconnecting_ends_every_request)
{
    for (int from = 0; from < PES; from++) { /* UCX 1.13 aborts if it is still connecting */
        send_short(from, 0);
        await(&pes[!from].received, 1);
    }
    for (uint32_t number = 1; number < 3; number++)
        send_sized(0, (struct head){number, {16, (uint32_t)pes[0].link->limits.payload}});
    pes[0].link->ops->disconnect(pes[0].link);
    assert_int_equal(pes[0].ended, 3);
}

static unsigned steps_done;

static void on_step(struct iso_link_request *request, bool succeeded)
{
    (void)request;
    assert_true(succeeded);
    steps_done++;
}

TEST(rma_puts_and_gets)
{
    static char memory[PES][100000];
    struct iso_link *link = pes[0].link;
    const struct iso_link_rma *rma = link->rma;
    struct iso_link_memory *registered[PES];
    for (int i = 0; i < PES; i++)
        assert_non_null(registered[i] =
                            rma->register_memory(pes[i].link, memory[i], sizeof *memory, true));
    char packed[ISO_LINK_KEY_SIZE];
    assert_true(rma->pack_key(pes[1].link, registered[1], packed));
    struct iso_link_key *key = rma->open_key(link, 1, packed);
    assert_non_null(key);
    for (int is_put = 0; is_put <= 1; is_put++) {
        memset(memory[!is_put], 1 + is_put, sizeof *memory);
        struct iso_link_request steps[] = {{on_step}, {on_step}};
        struct iso_link_transfer transfer = {
            is_put, memory[0], registered[0], sizeof *memory, (uintptr_t)memory[1], key};
        enum iso_link_outcome outcome;
        steps_done = 0;
        while ((outcome = rma->transfer(link, &transfer, &steps[0], &steps[1])) == ISO_LINK_NO_ROOM)
            poll_both(false);
        assert_int_equal(outcome, ISO_LINK_STARTED);
        await(&steps_done, 2);
        assert_memory_equal(memory[0], memory[1], sizeof *memory);
    }
    rma->close_key(link, key);
    for (int i = 0; i < PES; i++)
        rma->deregister(pes[i].link, registered[i]);
}

#define WITH_LINKS(test) cmocka_unit_test_setup_teardown(test, open_links, close_links)

static int run(void)
{
    const struct CMUnitTest tests[] = {
        WITH_LINKS(messages_of_every_shape_arrive_once_and_name_their_source),
        WITH_LINKS(each_arrival_wakes_a_sleeper),
        WITH_LINKS(messages_arrive_over_new_connections),
        WITH_LINKS(disconnecting_ends_every_request),
    };
    const struct CMUnitTest rma_tests[] = {WITH_LINKS(rma_puts_and_gets)};
    print_message("%s%s\n", driver ? driver->name : "simulated", shares_host ? ", on a host" : "");
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    return failures + (has_rma ? cmocka_run_group_tests(rma_tests, NULL, NULL) : 0);
}

/* An argument names the one driver to test. */
int main(int argc, char **argv)
{
    setenv("FI_PROVIDER", "tcp", 0);
    setenv("FI_TCP_IFACE", "lo", 0);
    setenv("UCX_NET_DEVICES", "lo", 0); /* so that nothing listens beyond this machine */
    int failures = argc > 1 ? 0 : run();
    for (size_t i = 0; (driver = iso_link_drivers[i]); i++)
        for (int on_host = 0; on_host <= !driver->needs_network; on_host++) {
            if (argc > 1 && strcmp(argv[1], driver->name) != 0)
                continue;
            shares_host = on_host;
            failures += run();
        }
    return failures;
}
