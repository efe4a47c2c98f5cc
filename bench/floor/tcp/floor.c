/* The floor's socket, and what it does with the records that arrive. */
#define _GNU_SOURCE
#include "shmem.h"

#include <errno.h>
#include <netdb.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "../heap.h"

#define PORT "20777"
#define HEAP_ADDRESS ((char *)((uintptr_t)1 << 44))
#define HEAP_BYTES ((size_t)128 << 20)
#define LOOK_AHEAD 24

struct floor_record floor_outbox[FLOOR_RECORDS];
size_t floor_count;

static int me;
static int connection;
static struct floor_heap heap;
static char *block_target; /* of a get */
static bool expects_block;
static long blocks_received;
static long quiets, quiets_answered, barriers, their_barriers;

/* Answers wait here while the socket is full, which it may be both ways. */
static struct {
    struct floor_record *records;
    size_t count;
    size_t room;
    size_t bytes_sent;
} answers;

static void answer(uint64_t what, long value)
{
    if (answers.count == answers.room) {
        answers.room = 2 * answers.room + FLOOR_RECORDS;
        answers.records = realloc(answers.records, answers.room * sizeof *answers.records);
        if (!answers.records)
            floor_fail("realloc");
    }
    answers.records[answers.count++] = (struct floor_record){what, value};
}

/* Stops at a block, and returns how many it has applied. */
static size_t apply(const struct floor_record *records, size_t count)
{
    for (size_t i = 0; i < count; i++) {
        long *word = (long *)(records[i].what / 8);
        long value = records[i].value;
        switch (records[i].what % 8) {
        case FLOOR_PUT:
        case FLOOR_ANSWER:
            *word = value;
            break;
        case FLOOR_ADD:
            if (i + LOOK_AHEAD < count)
                __builtin_prefetch((void *)(records[i + LOOK_AHEAD].what / 8), 1);
            __atomic_fetch_add(word, value, __ATOMIC_RELAXED);
            break;
        case FLOOR_GET:
            answer((uint64_t)value * 8 + FLOOR_ANSWER, *word);
            break;
        case FLOOR_QUIET:
            answer(FLOOR_QUIETED, 0);
            break;
        case FLOOR_QUIETED:
            quiets_answered++;
            break;
        case FLOOR_BLOCK:
            return i;
        default:
            their_barriers++;
        }
    }
    return count;
}

static size_t checked(ssize_t result)
{
    if (result < 0 && errno != EAGAIN)
        floor_fail("the socket");
    return result < 0 ? 0 : (size_t)result;
}

/* Amid blocks, spinning on recv or send would keep the socket's lock from arriving packets. */
static bool is_ready(short event)
{
    return checked(poll(&(struct pollfd){connection, event, 0}, 1, 0)) > 0;
}

/* The record takes two cache lines, or AMD's CPUs would copy what follows it slowly. */
#define BLOCK_HEAD 128

/* One long call would hold back the acknowledgements, and take twice the time. */
#define BLOCK_PIECE ((size_t)256 << 10)

static void send_block(void *target, const void *source, size_t bytes)
{
    struct floor_record head[BLOCK_HEAD / sizeof(struct floor_record)] = {
        {(uintptr_t)target * 8 + FLOOR_BLOCK, (long)bytes}};
    if (send(connection, head, sizeof head, MSG_MORE) != sizeof head)
        floor_fail("send");
    for (size_t sent = 0; sent < bytes;) {
        size_t piece = bytes - sent < BLOCK_PIECE ? bytes - sent : BLOCK_PIECE;
        if (is_ready(POLLOUT))
            sent += checked(send(connection, (const char *)source + sent, piece, MSG_DONTWAIT));
    }
}

/* Copies what has been read already, and reads the rest. Returns how much of the first is left. */
static size_t take(char *target, size_t bytes, char *read, size_t held)
{
    size_t got = held < bytes ? held : bytes;
    memcpy(target, read, got);
    memmove(read, read + got, held -= got);
    while (got < bytes)
        if (is_ready(POLLIN))
            got += checked(recv(connection, target + got, bytes - got, MSG_DONTWAIT));
    return held;
}

static void receive(void)
{
    static struct floor_record inbox[4 * FLOOR_RECORDS];
    static size_t held;
    size_t room = expects_block ? BLOCK_HEAD : sizeof inbox - held;
    if (!expects_block || is_ready(POLLIN))
        held += checked(recv(connection, (char *)inbox + held, room, MSG_DONTWAIT));
    for (;;) {
        size_t count = apply(inbox, held / sizeof *inbox);
        expects_block &= count == 0 || inbox[0].what % 8 == FLOOR_QUIET;
        memmove(inbox, &inbox[count], held -= count * sizeof *inbox);
        if (held < sizeof *inbox)
            return;
        struct floor_record head[BLOCK_HEAD / sizeof *inbox];
        char *address = (char *)(inbox[0].what / 8);
        long bytes = inbox[0].value;
        held = take((char *)head, bytes > 0 ? sizeof head : sizeof *head, (char *)inbox, held);
        if (bytes < 0) {
            send_block(NULL, address, (size_t)-bytes);
            continue;
        }
        held = take(address ? address : block_target, (size_t)bytes, (char *)inbox, held);
        blocks_received++;
        expects_block = true;
    }
}

static void send_answers(void)
{
    while (answers.bytes_sent < answers.count * sizeof *answers.records) {
        size_t left = answers.count * sizeof *answers.records - answers.bytes_sent;
        size_t sent = checked(
            send(connection, (char *)answers.records + answers.bytes_sent, left, MSG_DONTWAIT));
        answers.bytes_sent += sent;
        if (sent < left)
            receive();
    }
    answers.count = answers.bytes_sent = 0;
}

static void send_outbox(void)
{
    size_t bytes = floor_count * sizeof *floor_outbox;
    for (size_t sent = 0; sent < bytes;) {
        sent += checked(send(connection, (char *)floor_outbox + sent, bytes - sent, MSG_DONTWAIT));
        if (sent < bytes)
            receive();
    }
    floor_count = 0;
    send_answers();
}

void floor_send(void)
{
    send_outbox();
    receive();
    send_answers();
}

static void wait_at_least(const long *count, long least)
{
    for (send_outbox(); *count < least; send_answers())
        receive();
}

void floor_put_block(void *target, const void *source, size_t bytes)
{
    send_outbox();
    send_block(target, source, bytes);
}

void floor_get_block(void *target, const void *source, size_t bytes)
{
    block_target = target;
    floor_append(FLOOR_BLOCK, source, -(long)bytes);
    wait_at_least(&blocks_received, blocks_received + 1);
}

void floor_wait_for(const long *word, long value)
{
    for (send_outbox(); *word != value; send_answers())
        receive();
}

void shmem_quiet(void)
{
    floor_append(FLOOR_QUIET, NULL, 0);
    wait_at_least(&quiets_answered, ++quiets);
}

long floor_get(const long *source)
{
    static long value;
    floor_append(FLOOR_GET, source, (long)&value);
    shmem_quiet();
    return value;
}

void shmem_barrier_all(void)
{
    floor_append(FLOOR_BARRIER, NULL, 0);
    wait_at_least(&their_barriers, ++barriers);
}

static int serve(const struct addrinfo *address)
{
    int listener = socket(AF_INET, SOCK_STREAM, 0);
    if (listener < 0 || setsockopt(listener, SOL_SOCKET, SO_REUSEADDR, &(int){1}, sizeof(int)) ||
        bind(listener, address->ai_addr, address->ai_addrlen) != 0 || listen(listener, 1) != 0)
        floor_fail("cannot listen");
    return accept(listener, NULL, NULL);
}

static int dial(const struct addrinfo *address)
{
    for (int tries = 0; tries < 1000; tries++, usleep(10000)) {
        int fd = socket(AF_INET, SOCK_STREAM, 0);
        if (fd < 0 || connect(fd, address->ai_addr, address->ai_addrlen) == 0)
            return fd;
        close(fd);
    }
    return -1;
}

void shmem_init(void)
{
    const char *rank = getenv("PMIX_RANK");
    const char *server = getenv("FLOOR_SERVER");
    struct addrinfo *address;
    if (!rank || !server ||
        getaddrinfo(server, PORT, &(struct addrinfo){.ai_family = AF_INET}, &address) != 0) {
        fputs("shmem-floor: run two with mpirun, and name the first's host in FLOOR_SERVER\n",
              stderr);
        exit(1);
    }
    me = strcmp(rank, "0") != 0;
    connection = me == 0 ? serve(address) : dial(address);
    freeaddrinfo(address);
    if (connection < 0 || setsockopt(connection, IPPROTO_TCP, TCP_NODELAY, &(int){1}, sizeof(int)))
        floor_fail("cannot connect");
    if (mmap(HEAP_ADDRESS, HEAP_BYTES, PROT_READ | PROT_WRITE,
             MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, -1, 0) == MAP_FAILED)
        floor_fail("mmap");
    heap = (struct floor_heap){HEAP_ADDRESS, HEAP_ADDRESS + HEAP_BYTES};
}

void shmem_finalize(void)
{
    shmem_barrier_all();
}

void shmem_global_exit(int status)
{
    exit(status);
}

void shmem_info_get_name(char *name)
{
    snprintf(name, SHMEM_MAX_NAME_LEN, "No library: a plain socket");
}

int shmem_my_pe(void)
{
    return me;
}

void *shmem_align(size_t alignment, size_t bytes)
{
    return floor_allocate(&heap, alignment, bytes);
}

void shmem_free(void *block)
{
    shmem_barrier_all();
    heap.top = block;
}
