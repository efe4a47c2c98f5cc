#include "runtime/comm/am/outbox.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/os.h"
#include "runtime/comm/am/site.h"
#include "runtime/comm/network.h"
#include "transport/net.h"

/* After this long, a message does not belong to the one before it. */
#define BURST_GAP (100 * ISO_US)

/* A busy sender's parcels fill more slowly the more there are. */
#define SHORTEST_HOLD (3 * ISO_MS)
#define HOLD_PER_PARCEL (10 * ISO_US)
#define LONGEST_HOLD (15 * ISO_MS)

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
    uint32_t instalments; /* that have been added to the credit */
    size_t window;
    size_t credit; /* beside the outbox's room */
    char *parcel;
    char *tail; /* which nobody reads */
};

struct iso_am_outboxes iso_am_outboxes;

/* The lock guards this. What is also read without it is written atomically. */
static struct {
    struct details *details;
    unsigned nodes;
    struct iso_am_pool pool;
    unsigned blocks_per_neighbour;

    unsigned *staged; /* the nodes for which a parcel may be waiting */
    unsigned staged_count;
    uint64_t last_shipped;
    bool has_waited;     /* since the last lone message; not guarded */
    uint64_t held_since; /* 0 until a tick has seen the parcels; under the network's lock */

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
        free(out.details[node].parcel);
    free(out.pool.chains);
    free(out.details);
    free(out.staged);
    free(out.backed_up);
    free(iso_am_outboxes.boxes);
    memset(&out, 0, sizeof out);
    iso_am_outboxes.boxes = NULL;
}

static size_t parcel_size(const struct details *to)
{
    return iso_max(iso_min(to->window / ISO_AM_INSTALMENTS, ISO_NET_MAX_PARCEL),
                   iso_am_cost(ISO_AM_MAX_BYTES));
}

static void withdraw_room(unsigned index)
{
    out.details[index].credit += iso_am_outboxes.boxes[index].room;
    iso_am_outboxes.boxes[index].room = 0;
}

/* Needs the network's lock too. */
static void hand_over(unsigned node)
{
    struct iso_am_outbox *box = &iso_am_outboxes.boxes[node];
    const struct details *to = &out.details[node];
    withdraw_room(node);
    if (box->cursor != to->parcel)
        iso_net_add_parcel(iso_network, to->counterpart, to->parcel,
                           (size_t)(box->cursor - to->parcel));
    box->cursor = to->parcel;
    box->key = 0;
}

/* The same. */
static void hand_over_all(void)
{
    for (unsigned i = 0; i < out.staged_count; i++) {
        hand_over(out.staged[i]);
        out.details[out.staged[i]].is_staged = false;
    }
    __atomic_store_n(&out.staged_count, 0, __ATOMIC_RELAXED);
    out.held_since = 0;
    out.last_shipped = iso_now();
}

static void ship(unsigned node)
{
    if (iso_am_outboxes.boxes[node].cursor == out.details[node].parcel)
        return;
    iso_net_lock_link(iso_network);
    hand_over(node);
    iso_net_send_parcels(iso_network);
    iso_net_unlock_link(iso_network);
}

/* From here on, ticks see to it that the node's parcel leaves. */
static void stage(unsigned node)
{
    if (out.details[node].is_staged)
        return;
    out.details[node].is_staged = true;
    out.staged[out.staged_count] = node;
    __atomic_store_n(&out.staged_count, out.staged_count + 1, __ATOMIC_RELAXED);
    if (out.staged_count == 1)
        iso_net_request_ticks(iso_network);
}

static enum iso_am_outcome make_room_for_node(unsigned node, size_t cost, bool from_handler)
{
    struct iso_am_outbox *box = &iso_am_outboxes.boxes[node];
    struct details *to = &out.details[node];
    const uint64_t *credits = iso_am_own_part(iso_am_site.layout.credits);
    uint64_t word = __atomic_load_n(&credits[node], __ATOMIC_RELAXED);
    uint32_t instalments = (uint32_t)(word / ISO_AM_INSTALMENT);
    to->credit += (uint32_t)(instalments - to->instalments) * (to->window / ISO_AM_INSTALMENTS);
    to->instalments = instalments;
    ISO_ASSERT(to->credit <= to->window);
    if (to->credit < cost || (!from_handler && word % ISO_AM_INSTALMENT != 0)) {
        ship(node);
        return ISO_AM_NO_ROOM;
    }

    if (!to->parcel)
        box->cursor = to->parcel = need(malloc(parcel_size(to)));
    const char *end = to->parcel + parcel_size(to);
    bool is_full = (size_t)(end - box->cursor) < cost;
    if (is_full)
        ship(node);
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

static bool stands_alone(void)
{
    return out.staged_count == 0 &&
           (__atomic_exchange_n(&out.has_waited, false, __ATOMIC_RELAXED) ||
            iso_now() - out.last_shipped >= BURST_GAP);
}

/* An outbox that refuses is left with no room, so that nothing overtakes. */
static enum iso_am_outcome add(struct iso_am_letter letter, bool from_handler)
{
    size_t bytes = iso_am_bytes_of(letter.key);
    if (iso_am_append(letter, bytes))
        return ISO_AM_ADDED;
    unsigned index = letter.route >> ISO_AM_RANK_BITS;
    withdraw_room(index);
    enum iso_am_outcome outcome =
        index < out.nodes
            ? make_room_for_node(index, iso_am_cost(bytes), from_handler)
            : make_room_for_neighbour(index - out.nodes, iso_am_cost(bytes), from_handler);
    if (outcome == ISO_AM_NO_ROOM)
        return outcome;
    iso_am_append(letter, bytes);
    if (index < out.nodes && stands_alone()) {
        ship(index);
        out.last_shipped = iso_now();
    } else if (index < out.nodes) {
        stage(index);
    }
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

static void defer(struct iso_am_letter letter, bool from_handler)
{
    unsigned index = letter.route >> ISO_AM_RANK_BITS;
    struct details *to = &out.details[index];
    struct page *page = to->newest_page;
    size_t size = entry_size(letter.key);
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
    memcpy(at, &(struct deferred){letter.key, letter.route, from_handler}, sizeof(struct deferred));
    iso_am_copy(at + sizeof(struct deferred), letter.message, iso_am_bytes_of(letter.key));
    page->written += size;
    to->deferred++;
    to->from_handlers += from_handler;
    if (from_handler)
        resize_backlog(out.backlog_bytes + size);
}

enum iso_am_outcome iso_am_post(struct iso_am_letter letter, bool from_handler)
{
    bool is_backed_up = out.details[letter.route >> ISO_AM_RANK_BITS].oldest_page;
    enum iso_am_outcome outcome = is_backed_up ? ISO_AM_NO_ROOM : add(letter, from_handler);
    if (outcome == ISO_AM_NO_ROOM)
        defer(letter, from_handler);
    return outcome;
}

uint64_t iso_am_last_deferred(struct iso_am_letter letter)
{
    return out.details[letter.route >> ISO_AM_RANK_BITS].deferred;
}

bool iso_am_has_departed(struct iso_am_letter letter, uint64_t number)
{
    const struct details *to = &out.details[letter.route >> ISO_AM_RANK_BITS];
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
            if (add((struct iso_am_letter){entry.route, entry.key, at + sizeof entry},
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

static unsigned staged_count(void)
{
    return __atomic_load_n(&out.staged_count, __ATOMIC_RELAXED);
}

void iso_am_ship_parcels(void)
{
    struct iso_biased_lock *lock = &iso_am_outboxes.lock;
    if (!iso_biased_is_used_here(lock))
        return;
    __atomic_store_n(&out.has_waited, true, __ATOMIC_RELAXED);
    if (staged_count() == 0 || !iso_biased_try_borrow(lock))
        return;
    iso_net_lock_link(iso_network);
    hand_over_all();
    iso_net_send_parcels(iso_network);
    iso_net_unlock_link(iso_network);
    iso_biased_give_back(lock);
}

bool iso_am_tick(uint64_t now)
{
    struct iso_biased_lock *lock = &iso_am_outboxes.lock;
    if (staged_count() == 0)
        return false;
    if (!out.held_since)
        out.held_since = now;
    uint64_t hold = iso_min(SHORTEST_HOLD + staged_count() * HOLD_PER_PARCEL, LONGEST_HOLD);
    bool is_idle = !iso_biased_was_used(lock, ISO_USE_SINCE_TICK);
    if ((is_idle || now - out.held_since >= hold) && iso_biased_try_borrow(lock)) {
        hand_over_all();
        iso_biased_give_back(lock);
    }
    return staged_count() > 0;
}
