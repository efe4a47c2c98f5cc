/* What the link over sockets adds to the contract: whom it lets in, and how it keeps connections.
 */
#include <errno.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/arith.h"
#include "tcp_job.h"
#include "unit.h"

#define PES 3
#define PATIENCE (60 * ISO_SECOND)

static struct pe {
    struct iso_link *link;
    unsigned received[PES];
    unsigned failures;
    char cause[256];
} pes[PES];

static int descriptors_before;

static void receive(void *owner, int source, const void *message, size_t bytes, size_t placed)
{
    assert_int_equal(bytes + placed, sizeof "word");
    assert_memory_equal(message, "word", bytes);
    ((struct pe *)owner)->received[source]++;
}

static void failed(void *owner, int pe, const char *cause)
{
    (void)pe;
    struct pe *self = owner;
    self->failures++;
    snprintf(self->cause, sizeof self->cause, "%s", cause);
}

static int start(bool is_one_host)
{
    descriptors_before = count_descriptors();
    tcp_job_open(PES, is_one_host);
    for (int pe = 0; pe < PES; pe++) {
        pes[pe] = (struct pe){tcp_job_join(pe)};
        pes[pe].link->listener = (struct iso_link_listener){&pes[pe], receive, NULL, failed};
    }
    return 0;
}

static int over_tcp(void **state)
{
    (void)state;
    return start(false);
}

static int over_unix(void **state)
{
    (void)state;
    return start(true);
}

static int stop(void **state)
{
    (void)state;
    for (int pe = 0; pe < PES; pe++)
        pes[pe].link->ops->close(pes[pe].link);
    tcp_job_close();
    return count_descriptors() != descriptors_before;
}

static void poll_one(int pe)
{
    pes[pe].link->ops->poll(pes[pe].link);
}

static void poll_all(void)
{
    for (int pe = 0; pe < PES; pe++)
        poll_one(pe);
}

#define POLL_UNTIL(condition)                                                                      \
    for (uint64_t deadline = iso_now() + PATIENCE; !(condition); poll_all())                       \
    assert_true(iso_now() < deadline)

static void ignore(struct iso_link_request *request, bool succeeded)
{
    (void)request, (void)succeeded;
}

static bool send_word(int from, int to)
{
    static struct iso_link_request request = {ignore};
    static struct iovec parts[ISO_LINK_PARTS] = {{"word", sizeof "word"}};
    return pes[from].link->ops->send(pes[from].link, to, parts, &request);
}

static void deliver(int from, int to)
{
    unsigned before = pes[to].received[from];
    assert_true(send_word(from, to));
    POLL_UNTIL(pes[to].received[from] > before);
}

static bool is_settled(void)
{
    bool result = true;
    for (int pe = 0; pe < PES; pe++)
        result &= LIST_EMPTY(&iso_tcp_link_of(pes[pe].link)->attempts);
    return result;
}

static int connect_to(int pe)
{
    union iso_tcp_sockaddr name;
    socklen_t length = iso_tcp_address_to(tcp_job.members[pe].contact.addresses, &name);
    int fd = socket(name.any.sa_family, SOCK_STREAM, 0);
    assert_int_equal(connect(fd, &name.any, length), 0);
    return fd;
}

static void write_all(int fd, const void *data, size_t bytes)
{
    assert_int_equal(send(fd, data, bytes, MSG_NOSIGNAL), bytes);
}

static void read_all(int fd, void *data, size_t bytes)
{
    POLL_UNTIL(recv(fd, data, bytes, MSG_DONTWAIT | MSG_PEEK) == (ssize_t)bytes);
    assert_int_equal(recv(fd, data, bytes, 0), bytes);
}

static void assert_refused(int fd)
{
    char byte;
    ssize_t got;
    POLL_UNTIL((got = recv(fd, &byte, 1, MSG_DONTWAIT)) >= 0 || errno != EAGAIN);
    assert_true(got <= 0);
    close(fd);
}

/* The test plays PE 0, which dials PE 1. */
struct caller {
    struct iso_tcp_handshake handshake;
    struct iso_tcp_hello hello;
};

static struct caller make_hello(const struct iso_tcp_keys *keys, uint64_t job, uint32_t attempt,
                                const struct iso_tcp_address *dialled)
{
    struct caller caller = {.hello = {{ISO_TCP_MAGIC, job, 0, 1, attempt}}};
    assert_true(iso_tcp_handshake_begin(&caller.handshake, keys, tcp_job.members[1].node_key, true,
                                        &caller.hello.claim, dialled));
    caller.hello.token = iso_tcp_sign(&caller.handshake, ISO_TCP_HELLO, 0);
    return caller;
}

static struct caller true_hello(uint32_t attempt)
{
    return make_hello(&tcp_job.members[0].keys, TCP_JOB_NUMBER, attempt,
                      tcp_job.members[1].contact.addresses);
}

static int greet(const struct caller *caller)
{
    int fd = connect_to(1);
    write_all(fd, &caller->hello, sizeof caller->hello);
    return fd;
}

static struct iso_tcp_token await_reply(int fd, struct caller *caller)
{
    struct iso_tcp_token reply;
    read_all(fd, &reply, sizeof reply);
    assert_true(iso_tcp_verify(&caller->handshake, ISO_TCP_REPLY, &reply));
    return reply;
}

static void finish_with(int fd, const struct iso_tcp_token *proof)
{
    struct __attribute__((packed)) {
        struct iso_tcp_token proof;
        struct iso_tcp_frame frame;
        char head[sizeof "word"];
    } rest = {*proof, {{sizeof "word"}}, "word"};
    write_all(fd, &rest, sizeof rest);
}

TEST(pes_that_dial_each_other_at_once_keep_one_connection)
{
    int idle = count_descriptors();
    for (int from = 0; from < PES; from++)
        for (int step = 1; step < PES; step++)
            assert_true(send_word(from, (from + step) % PES));
    for (int to = 0; to < PES; to++)
        POLL_UNTIL(pes[to].received[0] + pes[to].received[1] + pes[to].received[2] == PES - 1);
    POLL_UNTIL(is_settled() && count_descriptors() == idle + PES * (PES - 1));
    assert_int_equal(pes[0].failures + pes[1].failures + pes[2].failures, 0);
}

TEST(accepting_and_answering_take_no_look_up)
{
    deliver(2, 0);
    deliver(0, 2);
    assert_int_equal(tcp_job.look_ups, 1);
}

/* Each end does as the transport would, but in a random order and for no reason. */
TEST(both_ends_agree_after_any_run_of_reconnections)
{
    unsigned generations[2] = {0};
    uint64_t seed = 0;
    for (int round = 0; round < 100; round++) {
        for (int step = 0; step < 12; step++) {
            uint64_t choice = iso_mix(++seed);
            int pe = (int)(choice % 2);
            if (choice / 2 % 4 == 0)
                pes[pe].link->ops->reconnect(pes[pe].link, !pe, ++generations[pe], true);
            if (choice / 2 % 4 < 2)
                send_word(pe, !pe);
            else
                poll_one(pe);
        }
        unsigned failures = 0;
        pes[0].received[1] = pes[1].received[0] = 0;
        for (int pe = 0; pes[0].received[1] < 20 || pes[1].received[0] < 20; pe = !pe) {
            if (pes[pe].failures > 0)
                pes[pe].link->ops->reconnect(pes[pe].link, !pe, ++generations[pe], true);
            failures += pes[pe].failures;
            pes[pe].failures = 0;
            assert_true(failures < 8);
            send_word(pe, !pe);
            poll_one(pe);
        }
    }
}

TEST(a_busy_peer_does_not_keep_another_unheard)
{
    deliver(1, 0);
    deliver(2, 0);
    deliver(1, 0);
    assert_true(send_word(2, 0));
    for (int polls = 0; pes[0].received[2] < 2; polls++) {
        assert_true(polls < 1000 && send_word(1, 0));
        poll_one(0);
    }
}

TEST(what_is_no_hello_gets_no_answer)
{
    char noise[1000];
    for (size_t i = 0; i < sizeof noise; i++)
        noise[i] = (char)iso_mix(i);
    struct iovec texts[] = {{"GET / HTTP/1.0\r\n\r\n", 18}, {noise, sizeof noise}};
    for (size_t i = 0; i < ISO_COUNT(texts); i++) {
        int fd = connect_to(1);
        write_all(fd, texts[i].iov_base, texts[i].iov_len);
        assert_refused(fd);
    }
    deliver(0, 1);
    assert_int_equal(pes[1].received[0], 1);
}

TEST(a_hello_needs_the_job_the_key_and_the_address)
{
    const struct iso_tcp_keys *keys = &tcp_job.members[0].keys;
    const struct iso_tcp_address *address = tcp_job.members[1].contact.addresses;
    struct caller callers[] = {
        make_hello(keys, TCP_JOB_NUMBER + 1, 1, address),
        make_hello(&tcp_job.members[2].keys, TCP_JOB_NUMBER, 1, address),
        make_hello(keys, TCP_JOB_NUMBER, 1, tcp_job.members[2].contact.addresses), /* relayed */
    };
    for (size_t i = 0; i < ISO_COUNT(callers); i++)
        assert_refused(greet(&callers[i]));
    assert_int_equal(tcp_job.look_ups, 0);
    deliver(0, 1);
}

TEST(a_recorded_handshake_is_of_no_use)
{
    struct caller first = true_hello(1);
    int fd = greet(&first);
    await_reply(fd, &first);
    struct iso_tcp_token proof = iso_tcp_sign(&first.handshake, ISO_TCP_PROOF, 0);
    finish_with(fd, &proof);
    POLL_UNTIL(pes[1].received[0] == 1);

    assert_refused(greet(&first));
    for (uint32_t attempt = 2; attempt <= 3; attempt++) { /* the old proof, or PE 1's own token */
        struct caller later = true_hello(attempt);
        int other = greet(&later);
        struct iso_tcp_token reply = await_reply(other, &later);
        finish_with(other, attempt == 2 ? &proof : &reply);
        assert_refused(other);
    }
    assert_int_equal(pes[1].received[0], 1);
    assert_int_equal(pes[1].failures, 0);
    close(fd);
}

TEST(a_dialer_sends_nothing_to_a_port_that_cannot_prove_itself)
{
    struct iso_tcp_address *address = tcp_job.members[1].contact.addresses;
    union iso_tcp_sockaddr name;
    address->port = 0;
    socklen_t length = iso_tcp_address_to(address, &name);
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    assert_false(bind(listener, &name.any, length) || listen(listener, 1) ||
                 getsockname(listener, &name.any, &length));
    *address = iso_tcp_address_from(&name.any);
    address[1].family = AF_UNSPEC;

    assert_true(send_word(0, 1));
    int fd = accept(listener, NULL, NULL);
    struct iso_tcp_hello hello;
    read_all(fd, &hello, sizeof hello);
    write_all(fd, &hello.token, sizeof hello.token);
    assert_refused(fd);
    close(listener);
    assert_int_equal(pes[0].failures, 1);
    assert_contains(pes[0].cause, iso_tcp_address_format(address).chars);
    assert_contains(pes[0].cause, "is not that PE");
}

TEST(an_address_that_refuses_is_passed_over)
{
    struct iso_tcp_address *addresses = tcp_job.members[1].contact.addresses;
    addresses[1] = addresses[0];
    addresses[0] = tcp_job.members[2].contact.addresses[0];
    deliver(0, 1);
    assert_int_equal(pes[0].failures + pes[2].received[0], 0);
}

TEST(a_pe_with_a_key_of_its_own_is_looked_up)
{
    memcpy(tcp_job.members[2].node_key, tcp_job.members[1].node_key, ISO_TCP_KEY_SIZE);
    tcp_job.has_lone_keys = true;
    deliver(2, 0);
    deliver(1, 2);
    assert_int_equal(tcp_job.look_ups, 3);
}

TEST(a_thousand_idle_strangers_take_few_descriptors_and_keep_no_pe_out)
{
    static int strangers[1000];
    struct rlimit limit;
    assert_int_equal(getrlimit(RLIMIT_NOFILE, &limit), 0);
    limit.rlim_cur = limit.rlim_max;
    assert_int_equal(setrlimit(RLIMIT_NOFILE, &limit), 0);
    int idle = count_descriptors();
    for (size_t i = 0; i < ISO_COUNT(strangers); i++) {
        strangers[i] = connect_to(1);
        if (i % 2) /* or the system would keep it to itself */
            write_all(strangers[i], ISO_TCP_MAGIC, 3);
        if (i == ISO_COUNT(strangers) / 2)
            assert_true(send_word(0, 1));
        poll_all();
    }
    POLL_UNTIL(pes[1].received[0] == 1);
    assert_int_equal(pes[0].failures, 0);
    assert_in_range(count_descriptors() - idle - (int)ISO_COUNT(strangers), 2,
                    2 + ISO_TCP_MAX_ARRIVALS);
    for (unsigned i = 0; i <= ISO_TCP_HANDSHAKE_TICKS; i++)
        iso_tcp_listen_tick(iso_tcp_link_of(pes[1].link));
    assert_int_equal(count_descriptors() - idle - (int)ISO_COUNT(strangers), 2);
    for (size_t i = 0; i < ISO_COUNT(strangers); i++)
        close(strangers[i]);
}

TEST(another_user_of_the_host_gets_no_slot)
{
    if (geteuid() != 0 || seteuid(1) != 0)
        skip();
    int fd = connect_to(1);
    assert_int_equal(seteuid(0), 0);
    char byte;
    for (int polls = 0; recv(fd, &byte, 1, MSG_DONTWAIT) != 0; polls++) {
        assert_true(polls < 1000);
        poll_all();
    }
    close(fd);
    deliver(0, 1);
}

TEST(a_forked_child_has_none_of_the_descriptors)
{
    deliver(0, 1);
    pid_t child = fork();
    if (child == 0)
        _exit(count_descriptors() != descriptors_before);
    int status;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
    deliver(1, 0);
}

static bool connects_in_fork;

static void connect_in_fork(void)
{
    if (connects_in_fork)
        deliver(0, 1);
}

/* As early as the heap's, which may be slow. */
__attribute__((constructor(102))) static void install_fork_handler(void)
{
    pthread_atfork(NULL, connect_in_fork, NULL);
}

TEST(connections_are_made_while_other_fork_handlers_run)
{
    connects_in_fork = true;
    pid_t child = fork();
    if (child == 0)
        _exit(0);
    connects_in_fork = false;
    assert_int_equal(waitpid(child, NULL, 0), child);
    assert_int_equal(pes[1].received[0], 1);
}

TEST(no_socket_takes_the_place_of_a_standard_stream)
{
    int saved = dup(STDIN_FILENO);
    close(STDIN_FILENO);
    deliver(0, 1);
    bool is_closed = fcntl(STDIN_FILENO, F_GETFD) < 0;
    assert_int_equal(dup2(saved, STDIN_FILENO), STDIN_FILENO);
    close(saved);
    assert_true(is_closed);
}

TEST(sending_to_a_pe_that_has_gone_raises_no_signal)
{
    deliver(0, 1);
    pes[1].link->ops->disconnect(pes[1].link);
    for (uint64_t deadline = iso_now() + PATIENCE; pes[0].failures == 0; send_word(0, 1))
        assert_true(iso_now() < deadline);
}

TEST(probes_that_only_the_peers_host_takes_are_no_sign_of_life)
{
    struct iso_link *link = pes[0].link;
    deliver(0, 1);
    deliver(1, 0);
    assert_true(link->ops->is_moving(link, 1));
    assert_true(send_word(0, 1));
    iso_nap(300 * ISO_MS); /* for a delayed acknowledgement */
    assert_false(link->ops->is_moving(link, 1));
}

#define OVER_TCP(name) cmocka_unit_test_setup_teardown(name, over_tcp, stop)
#define OVER_BOTH(name)                                                                            \
    OVER_TCP(name),                                                                                \
    {                                                                                              \
#name " on one host", name, over_unix, stop                                                \
    }

int main(void)
{
    const struct CMUnitTest tests[] = {
        OVER_BOTH(pes_that_dial_each_other_at_once_keep_one_connection),
        OVER_BOTH(accepting_and_answering_take_no_look_up),
        OVER_BOTH(both_ends_agree_after_any_run_of_reconnections),
        OVER_BOTH(a_busy_peer_does_not_keep_another_unheard),
        OVER_BOTH(what_is_no_hello_gets_no_answer),
        OVER_BOTH(a_hello_needs_the_job_the_key_and_the_address),
        OVER_BOTH(a_recorded_handshake_is_of_no_use),
        OVER_TCP(a_dialer_sends_nothing_to_a_port_that_cannot_prove_itself),
        OVER_TCP(an_address_that_refuses_is_passed_over),
        OVER_BOTH(a_pe_with_a_key_of_its_own_is_looked_up),
        OVER_BOTH(a_thousand_idle_strangers_take_few_descriptors_and_keep_no_pe_out),
        cmocka_unit_test_setup_teardown(another_user_of_the_host_gets_no_slot, over_unix, stop),
        OVER_TCP(a_forked_child_has_none_of_the_descriptors),
        OVER_TCP(connections_are_made_while_other_fork_handlers_run),
        OVER_TCP(no_socket_takes_the_place_of_a_standard_stream),
        OVER_BOTH(sending_to_a_pe_that_has_gone_raises_no_signal),
        OVER_BOTH(probes_that_only_the_peers_host_takes_are_no_sign_of_life),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
