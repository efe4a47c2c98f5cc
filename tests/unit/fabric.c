#include "tests/unit/fabric.h"

#include <pthread.h>
#include <string.h>
#include <sys/timerfd.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/arith.h"
#include "base/memory.h"
#include "base/os.h"
#include "tests/unit/random.h"
#include "tests/unit/require.h"

#define LONGEST_PAYLOAD (150 * ISO_KIB)
#define POLL_TIME (2 * ISO_US)
#define SEND_TIME (5 * ISO_US)
#define SERVE_ALL_EVERY (200 * ISO_US) /* for the sake of their timers */

enum stage {
    LEAVE,
    ARRIVE,
    READ_SOURCE,
    LAND,
    REPORT_FAILURE,
    REPORT_ROOM,
};

struct event {
    struct event *next;
    enum stage stage;
    uint64_t due;
    int from;
    int to;
    unsigned generation;
    bool is_lost; /* its connection was closed */
    struct iovec *parts;
    struct iso_link_request *request;
    struct iso_link_request *completed;
    struct iso_link_transfer transfer;
    size_t sizes[ISO_LINK_PARTS];
    size_t bytes;
    char *data;
};

struct connection {
    unsigned generation;
    bool is_broken;
};

struct port {
    struct iso_link link;
    int pe;
    struct event *events;
    struct connection *connections; /* by PE */
    struct fabric_counts counts;
    bool is_stalled;
    uint64_t cut_off_until;
    uint64_t cached_start; /* of the latest registration */
    uint64_t cached_end;
    struct port *next;
};

static struct {
    struct fabric_config config;
    struct port **by_pe;
    struct port *ports;
    uint64_t random;
    uint64_t time;
    uint64_t next_serving_of_all;
    bool is_serving;
} fabric;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER; /* for events and `random` */

static void *zeroed(size_t bytes)
{
    void *memory = calloc(1, bytes);
    REQUIRE(memory);
    return memory;
}

uint64_t fabric_now(void)
{
    return fabric.config.serve ? fabric.time : iso_now();
}

void fabric_advance(uint64_t time)
{
    if (fabric.config.serve)
        fabric.time += time;
}

static size_t draw(size_t bound)
{
    pthread_mutex_lock(&lock);
    size_t drawn = random_below(&fabric.random, bound);
    pthread_mutex_unlock(&lock);
    return drawn;
}

/* With the lock. Returns when the first event is due. */
static uint64_t set_timer(const struct port *port)
{
    uint64_t first = ISO_FOREVER;
    for (const struct event *event = port->events; event; event = event->next)
        first = iso_min(first, event->due);
    struct itimerspec once = {.it_value = iso_timespec(first == ISO_FOREVER ? 0 : first)};
    REQUIRE(timerfd_settime(port->link.descriptor, TFD_TIMER_ABSTIME, &once, NULL) == 0);
    return first;
}

static void post(struct port *port, struct event *event, enum stage stage)
{
    event->stage = stage;
    event->due = fabric_now() + fabric.config.shortest_delay +
                 draw(fabric.config.longest_delay - fabric.config.shortest_delay + 1);
    pthread_mutex_lock(&lock);
    event->next = port->events;
    port->events = event;
    if (port->link.descriptor >= 0)
        set_timer(port);
    pthread_mutex_unlock(&lock);
}

/* The earliest that is due by then. */
static struct event *take(struct port *port, uint64_t now)
{
    pthread_mutex_lock(&lock);
    struct event **best = NULL;
    for (struct event **at = &port->events; *at; at = &(*at)->next)
        if ((*at)->due <= now && (!best || (*at)->due <= (*best)->due))
            best = at;
    struct event *event = best ? *best : NULL;
    if (event)
        *best = event->next;
    pthread_mutex_unlock(&lock);
    return event;
}

static void discard(struct event *event)
{
    free(event->data);
    free(event);
}

static struct connection *connection_to(struct port *port, int pe)
{
    if (!port->connections)
        port->connections = zeroed((size_t)fabric.config.pes * sizeof *port->connections);
    return &port->connections[pe];
}

static size_t size_of(const struct iovec *parts)
{
    size_t bytes = 0;
    for (size_t i = 0; i < ISO_LINK_PARTS; i++)
        bytes += parts[i].iov_len;
    return bytes;
}

static void leave(struct port *port, struct event *event)
{
    struct connection *connection = connection_to(port, event->to);
    struct port *target = fabric.by_pe[event->to];
    bool is_current = event->generation == connection->generation;
    bool is_cut = fabric_now() < port->cut_off_until || fabric_now() < target->cut_off_until;
    bool fails =
        is_current && !connection->is_broken && draw(1000) < fabric.config.failures_per_1000;
    connection->is_broken |= is_current && (is_cut || fails);

    event->bytes = size_of(event->parts);
    event->data = zeroed(event->bytes);
    char *end = event->data;
    for (size_t i = 0; i < ISO_LINK_PARTS; i++)
        if ((event->sizes[i] = event->parts[i].iov_len) > 0)
            end = mempcpy(end, event->parts[i].iov_base, event->sizes[i]);
    event->request->done(event->request, !fails || draw(2));
    if (fails)
        post(port, event, REPORT_FAILURE);
    else if (is_cut || event->is_lost || (is_current && connection->is_broken))
        discard(event);
    else
        post(target, event, ARRIVE);
}

static void move(struct port *port, struct event *event)
{
    const struct iso_link_transfer *transfer = &event->transfer;
    void *remote = (void *)transfer->address;
    if (event->stage == READ_SOURCE) {
        event->data = zeroed(transfer->bytes);
        iso_copy(event->data, transfer->is_put ? transfer->local : remote, transfer->bytes);
        if (transfer->is_put)
            event->request->done(event->request, true);
        post(port, event, LAND);
        return;
    }
    iso_copy(transfer->is_put ? remote : transfer->local, event->data, transfer->bytes);
    if (!transfer->is_put)
        event->request->done(event->request, true);
    event->completed->done(event->completed, true);
    discard(event);
}

/* Half of the payloads are offered a place. */
static void arrive(struct port *port, const struct event *event)
{
    const struct iso_link_listener *listener = &port->link.listener;
    const size_t *sizes = event->sizes;
    char *payload = event->data + sizes[0];
    void *place = sizes[1] > 0 && draw(2) ? listener->place(listener->owner, event->from,
                                                            event->data, sizes[0], sizes[1])
                                          : NULL;
    size_t placed = place ? sizes[1] : 0;
    if (place) {
        port->counts.placed++;
        iso_annotate_ignore_writes(true);
        memcpy(place, payload, placed);
        iso_annotate_ignore_writes(false);
        memmove(payload, payload + placed, sizes[2]);
    }
    listener->receive(listener->owner, event->from, event->data, event->bytes - placed, placed);
}

static void handle(struct port *port, struct event *event)
{
    const struct iso_link_listener *listener = &port->link.listener;
    if (event->stage == LEAVE) {
        leave(port, event);
    } else if (event->stage == ARRIVE) {
        arrive(port, event);
        discard(event);
    } else if (event->stage == REPORT_FAILURE) {
        if (event->generation == connection_to(port, event->to)->generation)
            listener->failed(listener->owner, event->to, "the test broke it");
        discard(event);
    } else if (event->stage == REPORT_ROOM) {
        discard(event);
    } else {
        move(port, event);
    }
    if (fabric.config.observe)
        fabric.config.observe();
}

void fabric_serve_others(int pe)
{
    fabric.is_serving = true;
    fabric.time += POLL_TIME;
    bool all = fabric.time >= fabric.next_serving_of_all;
    if (all)
        fabric.next_serving_of_all = fabric.time + SERVE_ALL_EVERY;
    for (const struct port *port = fabric.ports; port; port = port->next)
        if (port->pe != pe && !port->is_stalled && (port->events || all))
            fabric.config.serve(port->pe);
    fabric.is_serving = false;
}

static bool poll_port(struct iso_link *link)
{
    struct port *port = (struct port *)link;
    bool happened = false;
    if (fabric.config.serve && !fabric.is_serving)
        fabric_serve_others(port->pe);
    for (struct event *event; (event = take(port, fabric_now())); happened = true)
        handle(port, event);
    return happened;
}

static bool stalls(void)
{
    return draw(1000) < fabric.config.stalls_per_1000;
}

/* What comes next has room again. */
static void report_room(struct port *port)
{
    post(port, zeroed(sizeof(struct event)), REPORT_ROOM);
}

static bool send_message(struct iso_link *link, int pe, struct iovec *parts,
                         struct iso_link_request *request)
{
    struct port *port = (struct port *)link;
    REQUIRE(parts[0].iov_len + parts[2].iov_len <= ISO_LINK_SHORT_MESSAGE &&
            parts[1].iov_len <= link->limits.payload);
    if (stalls()) {
        report_room(port);
        return false;
    }
    struct event *event = zeroed(sizeof *event);
    *event = (struct event){.from = port->pe,
                            .to = pe,
                            .generation = connection_to(port, pe)->generation,
                            .parts = parts,
                            .request = request};
    if (!fabric.is_serving) /* the others have CPUs of their own */
        fabric_advance(SEND_TIME);
    port->counts.messages++;
    port->counts.bytes += size_of(parts);
    port->counts.last_send = fabric_now();
    if (!fabric.config.sends_late && draw(2))
        leave(port, event);
    else
        post(port, event, LEAVE);
    return true;
}

static void reconnect(struct iso_link *link, int pe, unsigned generation, bool has_worked)
{
    struct port *port = (struct port *)link;
    struct connection *connection = connection_to(port, pe);
    pthread_mutex_lock(&lock);
    for (struct event *event = port->events; event; event = event->next)
        if (event->stage == LEAVE && event->to == pe && event->generation == connection->generation)
            event->is_lost = !has_worked;
    pthread_mutex_unlock(&lock);
    port->counts.reconnections++;
    *connection = (struct connection){generation, false};
}

static void close_replaced(struct iso_link *link, int pe)
{
    struct port *port = (struct port *)link;
    pthread_mutex_lock(&lock);
    for (struct event *event = port->events; event; event = event->next)
        if (event->stage == LEAVE && event->to == pe &&
            event->generation != connection_to(port, pe)->generation) {
            event->is_lost = true;
            event->due = fabric_now();
        }
    pthread_mutex_unlock(&lock);
}

static bool arm(struct iso_link *link)
{
    pthread_mutex_lock(&lock);
    uint64_t first = set_timer((struct port *)link);
    pthread_mutex_unlock(&lock);
    return first > fabric_now();
}

/* Registered memory, and a key to it, are both a range. */
struct range {
    uint64_t start;
    uint64_t end;
};

static bool is_within(const void *range, uint64_t start, size_t bytes)
{
    const struct range *within = range;
    return start >= within->start && start + bytes <= within->end;
}

static void *copy_range(const void *range)
{
    return memcpy(zeroed(sizeof(struct range)), range, sizeof(struct range));
}

static bool refuses(void)
{
    return draw(1000) < fabric.config.refusals_per_1000;
}

/* As in UCX's cache, a range is rounded out, and registered again with the last if they overlap. */
static size_t merged_size(struct port *port, uint64_t start, size_t bytes)
{
    uint64_t end = iso_round_up(start + bytes, 16);
    start = iso_round_down(start, 16);
    bool overlaps = start < port->cached_end && port->cached_start < end;
    port->cached_start = overlaps ? iso_min(start, port->cached_start) : start;
    port->cached_end = overlaps ? iso_max(end, port->cached_end) : end;
    return port->cached_end - port->cached_start;
}

static struct iso_link_memory *register_memory(struct iso_link *link, void *start, size_t bytes,
                                               bool for_peers)
{
    (void)for_peers;
    struct fabric_counts *counts = &((struct port *)link)->counts;
    counts->registered_bytes += merged_size((struct port *)link, (uintptr_t)start, bytes);
    return refuses() ? NULL
                     : copy_range(&(struct range){(uintptr_t)start, (uintptr_t)start + bytes});
}

static void deregister(struct iso_link *link, struct iso_link_memory *memory)
{
    (void)link;
    free(memory);
}

static bool pack_key(struct iso_link *link, struct iso_link_memory *memory, char *packed)
{
    (void)link;
    memcpy(packed, memory, sizeof(struct range));
    return true;
}

static struct iso_link_key *open_key(struct iso_link *link, int pe, const char *packed)
{
    (void)link, (void)pe;
    return copy_range(packed);
}

static void close_key(struct iso_link *link, struct iso_link_key *key)
{
    (void)link;
    free(key);
}

static enum iso_link_outcome start_transfer(struct iso_link *link,
                                            const struct iso_link_transfer *transfer,
                                            struct iso_link_request *released,
                                            struct iso_link_request *completed)
{
    struct port *port = (struct port *)link;
    REQUIRE(is_within(transfer->key, transfer->address, transfer->bytes) &&
            is_within(transfer->memory, (uintptr_t)transfer->local, transfer->bytes));
    if (refuses())
        return ISO_LINK_STALE_KEY;
    if (stalls()) {
        report_room(port);
        return ISO_LINK_NO_ROOM;
    }
    struct event *event = zeroed(sizeof *event);
    *event = (struct event){.request = released, .completed = completed, .transfer = *transfer};
    port->counts.transfers++;
    post(port, event, READ_SOURCE);
    return ISO_LINK_STARTED;
}

static void disconnect(struct iso_link *link)
{
    for (struct event *event; (event = take((struct port *)link, ISO_FOREVER)); discard(event)) {
        REQUIRE(!event->completed);
        if (event->stage == LEAVE)
            event->request->done(event->request, false);
    }
}

struct iso_link *fabric_link(int pe)
{
    /* fabric_close frees the ports. */
    static const struct iso_link_ops ops = {send_message,       reconnect, close_replaced,
                                            poll_port,          arm,       .disconnect = disconnect,
                                            .close = disconnect};
    static const struct iso_link_rma rma = {register_memory, deregister, pack_key,
                                            open_key,        close_key,  start_transfer};
    const struct fabric_config *config = &fabric.config;
    if (!fabric.by_pe[pe]) {
        struct port *port = zeroed(sizeof *port);
        struct iso_link_limits limits = {config->takes_no_payload ? 0 : LONGEST_PAYLOAD,
                                         config->has_rdma, SIZE_MAX};
        int timer = config->has_descriptor ? timerfd_create(CLOCK_MONOTONIC, TFD_CLOEXEC) : -1;
        REQUIRE(timer >= 0 || !config->has_descriptor);
        *port = (struct port){
            {&ops, config->has_rdma ? &rma : NULL, limits, timer}, pe, .next = fabric.ports};
        fabric.ports = fabric.by_pe[pe] = port;
    }
    return &fabric.by_pe[pe]->link;
}

void fabric_open(const struct fabric_config *config)
{
    memset(&fabric, 0, sizeof fabric);
    fabric.config = *config;
    fabric.by_pe = zeroed((size_t)config->pes * sizeof(struct port *));
    fabric.random = config->seed * 2 + 1;
    fabric.time = ISO_SECOND;
}

void fabric_close(void)
{
    for (struct port *next; fabric.ports; fabric.ports = next) {
        next = fabric.ports->next;
        disconnect(&fabric.ports->link);
        if (fabric.ports->link.descriptor >= 0)
            close(fabric.ports->link.descriptor);
        free(fabric.ports->connections);
        free(fabric.ports);
    }
    free((void *)fabric.by_pe);
}

struct fabric_counts fabric_counts(int sender)
{
    return fabric.by_pe[sender]->counts;
}

void fabric_stall(int pe, bool stalled)
{
    fabric.by_pe[pe]->is_stalled = stalled;
}

void fabric_cut_off(int pe, uint64_t until)
{
    fabric.by_pe[pe]->cut_off_until = until;
}

void fabric_hold_sends(int pe)
{
    for (struct event *event = fabric.by_pe[pe]->events; event; event = event->next)
        if (event->stage == LEAVE)
            event->due = ISO_FOREVER;
}
