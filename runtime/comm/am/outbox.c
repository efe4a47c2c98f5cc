#include "runtime/comm/am/outbox.h"

#include <stdlib.h>

#include "base/log.h"
#include "runtime/comm/am/site.h"
#include "runtime/comm/network.h"
#include "transport/net.h"

/* With a longer backlog, a PE asks that only handlers send to it. */
#define CONGESTION ISO_MIB

/* Part of a backlog. Each entry is a `struct deferred` and the message, padded to 8 bytes. */
struct page {
    struct page *next;
    size_t read;
    size_t written;
    char entries[2 * ISO_AM_MAX_BYTES];
};

struct deferred {
    uint64_t key;
    uint32_t route;
    bool from_handler;
};

/* The rest of an outbox. */
struct details {
    struct page *oldest_page;
    struct page *newest_page;
    uint64_t deferred;    /* messages that have joined the backlog */
    uint64_t departed;    /* and that have left it; also read without the lock */
    size_t from_handlers; /* of those in it */

    /* For another node. */
    int counterpart;
    bool is_staged;
    uint32_t returns; /* that have been added to the credit */
    size_t window;
    size_t credit; /* beside the outbox's room */
    char *batch;
    char *tail; /* which nobody reads */
};

struct iso_am_outboxes iso_am_outboxes;

/* The lock guards this. What is also read without it is written atomically. */
static struct {
    struct details *details;
    unsigned nodes;
    struct iso_am_pool pool;
    unsigned blocks_per_neighbour;

    struct iso_sender sender;
    unsigned *staged; /* the nodes for which a batch may be waiting, as many as the sender counts */

    unsigned *backed_up; /* the outboxes that have a backlog */
    unsigned backed_up_count;
    size_t backlog_bytes; /* of the messages that handlers have sent */
} out;

static void *need(void *memory)
{
    if (!memory)
        iso_fatal("malloc has no memory left for messages, of which %zu bytes from handlers wait "
                  "for room; let handlers send less between drains",
                  out.backlog_bytes);
    return memory;
}

static void describe_nodes(void)
{
    const struct iso_am_site *site = &iso_am_site;
    for (int pe = 0; pe < iso_facts->n_pes; pe++) {
        unsigned node = site->routes[pe] >> ISO_AM_RANK_BITS;
        if (node >= out.nodes)
            continue;
        /* The last PE of the node has the last word. */
        struct details *to = &out.details[node];
        to->window = to->credit = iso_am_window(site->shape, site->routes[pe] % ISO_AM_RANKS + 1);
        to->counterpart = iso_net_counterpart(iso_network, pe);
        iso_am_outboxes.boxes[node].tail = &to->tail;
    }
}

static size_t batch_size(const struct details *to)
{
    return iso_max(iso_min(to->window / ISO_AM_RETURNS_PER_WINDOW, ISO_NET_MAX_MESSAGE_BATCH),
                   iso_am_cost(ISO_AM_MAX_BYTES));
}

static void withdraw_room(unsigned index)
{
    out.details[index].credit += iso_am_outboxes.boxes[index].room;
    iso_am_outboxes.boxes[index].room = 0;
}

/* Needs the link's lock too. */
static void hand_over(unsigned node, enum iso_counter reason)
{
    struct iso_am_outbox *box = &iso_am_outboxes.boxes[node];
    const struct details *to = &out.details[node];
    withdraw_room(node);
    if (box->cursor != to->batch)
        iso_net_ship_messages(iso_network, to->counterpart, to->batch,
                              (size_t)(box->cursor - to->batch), reason);
    box->cursor = to->batch;
    box->key = 0;
}

static void ship_all(struct iso_sender *sender, enum iso_counter reason)
{
    for (unsigned i = 0, count = sender->open_count; i < count; i++) {
        hand_over(out.staged[i], reason);
        out.details[out.staged[i]].is_staged = false;
        iso_sender_count_open(sender, false);
    }
}

static void ship(unsigned node, enum iso_counter reason, bool lacks_credit)
{
    if (iso_am_outboxes.boxes[node].cursor == out.details[node].batch)
        return;
    iso_net_lock_link(iso_network);
    hand_over(node, reason);
    if (lacks_credit)
        iso_net_count_stall(iso_network);
    iso_sender_transmit(&out.sender);
    iso_sender_note_shipment(&out.sender);
    iso_net_unlock_link(iso_network);
}

/* From here on, the transport's pacing sees to it that the node's batch leaves. */
static void stage(unsigned node)
{
    if (out.details[node].is_staged)
        return;
    out.details[node].is_staged = true;
    out.staged[out.sender.open_count] = node;
    iso_net_lock_link(iso_network);
    iso_sender_count_open(&out.sender, true);
    iso_sender_transmit(&out.sender);
    iso_net_unlock_link(iso_network);
}

iso_status iso_am_outboxes_open(void)
{
    const struct iso_am_site *site = &iso_am_site;
    size_t count = site->shape.nodes + site->ranks;
    out.pool = iso_am_pool_at(site->layout.blocks, site->layout.sorted_blocks);
    out.pool.chains = calloc(site->ranks, sizeof *out.pool.chains);
    out.details = calloc(count, sizeof *out.details);
    out.staged = calloc(count, sizeof *out.staged);
    out.backed_up = calloc(count, sizeof *out.backed_up);
    iso_am_outboxes.boxes = calloc(count, sizeof *iso_am_outboxes.boxes);
    if (!out.pool.chains || !out.details || !out.staged || !out.backed_up || !iso_am_outboxes.boxes)
        return iso_fail("malloc has no memory for %zu outboxes", count);

    out.sender = (struct iso_sender){iso_network ? iso_net_pacing(iso_network) : NULL,
                                     &iso_am_outboxes.lock, ship_all};
    out.nodes = site->shape.nodes;
    out.pool.chain_count = site->ranks;
    out.blocks_per_neighbour = iso_am_blocks_per_neighbour(site->shape);
    struct iso_am_queue *queues = iso_am_own_part(site->layout.queues);
    for (unsigned rank = 0; rank < site->ranks; rank++) {
        out.pool.chains[rank].queue = &queues[rank];
        iso_am_outboxes.boxes[out.nodes + rank].tail = &queues[rank].tail;
    }
    describe_nodes();
    return ISO_OK;
}

void iso_am_outboxes_close(void)
{
    ISO_ASSERT(out.backed_up_count == 0);
    for (unsigned node = 0; node < out.nodes; node++)
        free(out.details[node].batch);
    free(out.pool.chains);
    free(out.details);
    free(out.staged);
    free(out.backed_up);
    free(iso_am_outboxes.boxes);
    memset(&out, 0, sizeof out);
    iso_am_outboxes.boxes = NULL;
}

static enum iso_am_outcome make_room_for_node(unsigned node, size_t cost, bool from_handler)
{
    struct iso_am_outbox *box = &iso_am_outboxes.boxes[node];
    struct details *to = &out.details[node];
    const uint64_t *credits = iso_am_own_part(iso_am_site.layout.credits);
    uint64_t word = __atomic_load_n(&credits[node], __ATOMIC_RELAXED);
    uint32_t returns = (uint32_t)(word / ISO_AM_CREDIT_RETURN);
    to->credit += (uint32_t)(returns - to->returns) * (to->window / ISO_AM_RETURNS_PER_WINDOW);
    to->returns = returns;
    ISO_ASSERT(to->credit <= to->window);
    if (to->credit < cost || (!from_handler && word % ISO_AM_CREDIT_RETURN != 0)) {
        ship(node, ISO_LEFT_FULL, true);
        return ISO_AM_NO_ROOM;
    }

    if (!to->batch)
        box->cursor = to->batch = need(malloc(batch_size(to)));
    const char *end = to->batch + batch_size(to);
    bool is_full = (size_t)(end - box->cursor) < cost;
    if (is_full)
        ship(node, ISO_LEFT_FULL, false);
    box->room = iso_min((size_t)(end - box->cursor), to->credit);
    to->credit -= box->room;
    return is_full ? ISO_AM_ADDED_AFRESH : ISO_AM_ADDED;
}

static enum iso_am_outcome make_room_for_neighbour(unsigned rank, size_t cost, bool from_handler)
{
    struct iso_am_outbox *box = &iso_am_outboxes.boxes[out.nodes + rank];
    struct iso_am_chain *chain = &out.pool.chains[rank];
    const bool *is_congested = iso_am_part(rank, iso_am_site.layout.congested);
    if (!from_handler && __atomic_load_n(is_congested, __ATOMIC_RELAXED))
        return ISO_AM_NO_ROOM;
    bool is_full = iso_am_chain_room(chain, box->cursor) < cost;
    if (is_full) {
        if (iso_am_chain_unread_blocks(chain) >= out.blocks_per_neighbour)
            return ISO_AM_NO_ROOM;
        box->cursor = iso_am_chain_extend(&out.pool, chain, box->cursor);
        ISO_ASSERT(box->cursor); /* the pool has every neighbour's share */
        iso_am_publish(box->tail, box->cursor);
        iso_am_ring(rank, iso_am_site.rank);
    }
    box->room = iso_am_chain_room(chain, box->cursor);
    return is_full ? ISO_AM_ADDED_AFRESH : ISO_AM_ADDED;
}

/* An outbox that refuses is left with no room, so that nothing overtakes. */
static enum iso_am_outcome add(struct iso_am_message message, bool from_handler)
{
    size_t bytes = iso_am_bytes_of(message.key);
    if (iso_am_append(message, bytes))
        return ISO_AM_ADDED;
    unsigned index = message.route >> ISO_AM_RANK_BITS;
    withdraw_room(index);
    enum iso_am_outcome outcome =
        index < out.nodes
            ? make_room_for_node(index, iso_am_cost(bytes), from_handler)
            : make_room_for_neighbour(index - out.nodes, iso_am_cost(bytes), from_handler);
    if (outcome == ISO_AM_NO_ROOM)
        return outcome;
    iso_am_append(message, bytes);
    if (index >= out.nodes)
        return outcome;
    if (iso_sender_begins_burst(&out.sender))
        ship(index, ISO_LEFT_ALONE, false);
    else
        stage(index);
    iso_pacing_note_operation();
    return outcome;
}

static size_t entry_size(uint64_t key)
{
    return sizeof(struct deferred) + iso_round_up(iso_am_bytes_of(key), 8);
}

static void resize_backlog(size_t bytes)
{
    if ((bytes > CONGESTION) != (out.backlog_bytes > CONGESTION))
        __atomic_store_n((bool *)iso_am_own_part(iso_am_site.layout.congested), bytes > CONGESTION,
                         __ATOMIC_RELAXED);
    __atomic_store_n(&out.backlog_bytes, bytes, __ATOMIC_RELAXED);
}

static void add_backed_up(unsigned index)
{
    out.backed_up[out.backed_up_count] = index;
    __atomic_store_n(&out.backed_up_count, out.backed_up_count + 1, __ATOMIC_RELAXED);
}

static void defer(struct iso_am_message message, bool from_handler)
{
    unsigned index = message.route >> ISO_AM_RANK_BITS;
    struct details *to = &out.details[index];
    struct page *page = to->newest_page;
    size_t size = entry_size(message.key);
    if (!page || sizeof page->entries - page->written < size) {
        page = need(malloc(sizeof *page));
        page->next = NULL;
        page->read = page->written = 0;
        if (!to->newest_page)
            add_backed_up(index);
        *(to->newest_page ? &to->newest_page->next : &to->oldest_page) = page;
        to->newest_page = page;
    }
    char *at = page->entries + page->written;
    memcpy(at, &(struct deferred){message.key, message.route, from_handler},
           sizeof(struct deferred));
    iso_am_copy(at + sizeof(struct deferred), message.data, iso_am_bytes_of(message.key));
    page->written += size;
    to->deferred++;
    to->from_handlers += from_handler;
    if (from_handler)
        resize_backlog(out.backlog_bytes + size);
}

enum iso_am_outcome iso_am_post(struct iso_am_message message, bool from_handler)
{
    bool is_backed_up = out.details[message.route >> ISO_AM_RANK_BITS].oldest_page;
    enum iso_am_outcome outcome = is_backed_up ? ISO_AM_NO_ROOM : add(message, from_handler);
    if (outcome == ISO_AM_NO_ROOM)
        defer(message, from_handler);
    return outcome;
}

uint64_t iso_am_last_deferred(struct iso_am_message message)
{
    return out.details[message.route >> ISO_AM_RANK_BITS].deferred;
}

bool iso_am_has_departed(struct iso_am_message message, uint64_t number)
{
    const struct details *to = &out.details[message.route >> ISO_AM_RANK_BITS];
    return __atomic_load_n(&to->departed, __ATOMIC_RELAXED) >= number;
}

bool iso_am_has_backlog(void)
{
    return __atomic_load_n(&out.backlog_bytes, __ATOMIC_RELAXED) > 0;
}

/* Returns whether anything left it. */
static bool work_off(struct details *to)
{
    uint64_t before = to->departed;
    for (struct page *page; (page = to->oldest_page); free(page)) {
        while (page->read < page->written) {
            struct deferred entry;
            const char *at = page->entries + page->read;
            memcpy(&entry, at, sizeof entry);
            /* Congestion must not hold up a handler's message, even one behind the program's. */
            if (add((struct iso_am_message){entry.route, entry.key, at + sizeof entry},
                    to->from_handlers > 0) == ISO_AM_NO_ROOM)
                return to->departed > before;
            page->read += entry_size(entry.key);
            __atomic_store_n(&to->departed, to->departed + 1, __ATOMIC_RELAXED);
            to->from_handlers -= entry.from_handler;
            if (entry.from_handler)
                resize_backlog(out.backlog_bytes - entry_size(entry.key));
        }
        to->oldest_page = page->next;
    }
    to->newest_page = NULL;
    return true;
}

bool iso_am_work_off_backlog(void)
{
    if (__atomic_load_n(&out.backed_up_count, __ATOMIC_RELAXED) == 0)
        return false;
    iso_biased_lock(&iso_am_outboxes.lock);
    bool has_sent = false;
    unsigned kept = 0;
    for (unsigned i = 0; i < out.backed_up_count; i++) {
        struct details *to = &out.details[out.backed_up[i]];
        has_sent |= work_off(to);
        if (to->oldest_page)
            out.backed_up[kept++] = out.backed_up[i];
    }
    __atomic_store_n(&out.backed_up_count, kept, __ATOMIC_RELAXED);
    iso_biased_unlock(&iso_am_outboxes.lock);
    return has_sent;
}

bool iso_am_is_sending(void)
{
    return iso_biased_was_used(&iso_am_outboxes.lock, ISO_USE_SINCE_TEST);
}
