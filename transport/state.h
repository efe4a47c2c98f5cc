/* What the transport's files share. One lock guards all of it and UCX, and is never held through a
 * wait. Unless a function here says otherwise, its caller holds the lock. */
#ifndef ISO_NET_STATE_H
#define ISO_NET_STATE_H

#include "base/backoff.h"
#include "transport/net.h"
#include "transport/ucx.h"
#include "transport/wire.h"

#define ISO_NET_BATCH_HANDLER 0

struct iso_batch {
    struct iso_batch *next;
    struct iso_net_peer *peer;
    size_t size;
    ucp_dt_iov_t parts[2]; /* the bytes, and any payload that the program has lent */
    unsigned *loans;       /* counted down when UCX is done with that, or NULL */
    _Alignas(8) char bytes[ISO_WIRE_BATCH_SIZE];
};

/* A copy of a batch that arrived out of turn. */
struct iso_early {
    struct iso_early *next;
    struct iso_wire_header header;
    size_t size;
    char bytes[];
};

/* A request that has not been answered yet. */
struct iso_awaited {
    struct iso_awaited *next;
    char *dest;
    size_t stride;
    uint32_t block;
    uint32_t length;
};

/* How far a peer's work has been issued, or is complete. */
struct iso_marks {
    uint32_t batch;
    uint64_t replies;
    uint64_t direct;
};

struct iso_remote_key;

/* Made on first contact, in either direction. */
struct iso_net_peer {
    int pe;
    ucp_ep_h endpoint;
    bool takes_loans; /* there is no RDMA or shared memory for large transfers to use */
    struct iso_net_peer *next_known;

    struct iso_batch *open;
    uint32_t sent;     /* the number of the last batch that was closed */
    uint32_t asked;    /* and of the last one that asked for an answer */
    uint32_t received; /* and of the last one from the peer that was applied */
    bool ask;          /* the open batch is to ask */
    bool due;          /* the open batch is to leave after this poll */
    bool listed_open;
    struct iso_net_peer *next_open;
    struct iso_net_peer *next_due;
    struct iso_early *early;

    struct iso_awaited *oldest;
    struct iso_awaited *newest;
    struct iso_awaited *cursor; /* while a batch is checked */
    size_t awaited_bytes;

    struct iso_marks issued;
    struct iso_marks goal; /* what some quiet is waiting for */
    struct iso_marks done;
    uint64_t direct_flushing; /* the mark that a flush in progress will complete, or 0 */
    uint64_t fences_at_first; /* iso_net.fences when the oldest incomplete operation was issued */
    bool listed_busy;
    struct iso_net_peer *next_busy;

    struct iso_remote_key *keys;
    unsigned silent_rounds;
};

struct iso_net {
    const void *holder; /* the lock */
    unsigned contenders;

    struct iso_net_config config;
    struct iso_region regions[ISO_REGION_COUNT];
    ucp_context_h context;
    ucp_worker_h worker;
    bool pins_pages;
    bool watching;
    bool closing;

    struct iso_net_peer **peers;
    struct iso_net_peer *known;
    struct iso_net_peer *open;
    struct iso_net_peer *due;
    struct iso_net_peer *busy; /* those with tracked work that may be incomplete */
    unsigned open_batches;
    unsigned unsent_batches; /* closed, and still needed by UCX */
    size_t awaited_bytes;
    size_t direct_bytes;
    uint64_t direct_puts;
    uint64_t direct_puts_done;
    uint64_t fences;

    bool just_waited;    /* no operation has been issued since the program last waited */
    bool quiet_is_habit; /* that wait was a quiet, so the next lone operation may meet one too */
    bool issued_since_glance;
    uint64_t last_send;

    /* These are also read, or set, without the lock. */
    bool overdue;       /* the open batches are old */
    uint64_t last_poll; /* by one of the program's threads */
    uint64_t activity;
    bool thread_asleep;
};

extern struct iso_net iso_net ISO_HIDDEN;

#define ISO_PEEK(field) __atomic_load_n(&(field), __ATOMIC_RELAXED)
#define ISO_POKE(field, value) __atomic_store_n(&(field), value, __ATOMIC_RELAXED)

/* lock.c. A spin lock, as it is taken for every operation and held for nanoseconds by most. */
extern ISO_THREAD_LOCAL char iso_net_thread_mark ISO_HIDDEN;
void iso_net_lock_contended(void);

static inline bool iso_net_try_lock(void)
{
    const void *nobody = NULL;
    return __atomic_compare_exchange_n(&iso_net.holder, &nobody, &iso_net_thread_mark, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void iso_net_lock(void)
{
    if (ISO_UNLIKELY(!iso_net_try_lock()))
        iso_net_lock_contended();
}

static inline void iso_net_unlock(void)
{
    __atomic_store_n(&iso_net.holder, NULL, __ATOMIC_RELEASE);
}

/* One step of a wait: polls, and gives up the lock for a moment. */
void iso_net_wait_step(struct iso_backoff *backoff);

/* Sequence numbers wrap. */
static inline bool iso_reached(uint32_t value, uint32_t goal)
{
    return (int32_t)(value - goal) >= 0;
}

/* peers.c */
struct iso_net_peer *iso_net_meet(int pe);
ucp_ep_h iso_net_endpoint(struct iso_net_peer *peer);
void iso_net_forget_peers(void);
_Noreturn void iso_net_lost(const struct iso_net_peer *peer, const char *cause);
void iso_net_check(const struct iso_net_peer *peer, ucs_status_t status);
void *iso_net_calloc(size_t bytes);

static inline struct iso_net_peer *iso_net_peer(int pe)
{
    struct iso_net_peer *peer = iso_net.peers[pe];
    return ISO_LIKELY(peer) ? peer : iso_net_meet(pe);
}

/* send.c */
void iso_net_open_batch(struct iso_net_peer *peer);
void iso_net_close_batch(struct iso_net_peer *peer);
void iso_net_close_with_loan(struct iso_net_peer *peer, const void *payload, size_t bytes,
                             unsigned *loans);
void iso_net_close_all(void);
void iso_net_send_soon(struct iso_net_peer *peer);
void iso_net_send_closed(void); /* not from inside a UCX callback */
bool iso_net_is_congested(const struct iso_net_peer *peer);
void iso_net_free_batches(void);

static inline bool iso_net_has_room(const struct iso_net_peer *peer, size_t payload)
{
    return peer->open &&
           peer->open->size + sizeof(struct iso_wire_record) + payload <= ISO_WIRE_BATCH_SIZE;
}

/* Adds a record to the open batch, and returns the place for its payload. */
static inline char *iso_net_append(struct iso_net_peer *peer, struct iso_wire_record record,
                                   size_t payload)
{
    struct iso_wire_record *at = (void *)(peer->open->bytes + peer->open->size);
    peer->open->size += sizeof record + payload;
    *at = record;
    if (payload > 0) /* padding must not leak old contents */
        memset((char *)(at + 1) + payload - 8, 0, 8);
    return (char *)(at + 1);
}

/* receive.c */
ucs_status_t iso_net_receive(void *unused, const void *header, size_t header_bytes, void *data,
                             size_t bytes, const ucp_am_recv_param_t *details);
void iso_net_await(struct iso_net_peer *peer, struct iso_awaited awaited);
void iso_net_free_awaited(void);

/* operations.c: asks for a key, and waits for it. */
void iso_net_fetch_key(struct iso_net_peer *peer, struct iso_place place, struct iso_wire_key *key);

/* completion.c */
void iso_net_list_busy(struct iso_net_peer *peer);
void iso_net_complete_peer(struct iso_net_peer *peer);

static inline void iso_net_track(struct iso_net_peer *peer)
{
    if (!peer->listed_busy)
        iso_net_list_busy(peer);
}

/* direct.c. A transfer returns how many bytes it took on, which is 0 if it has no key. */
size_t iso_net_direct(struct iso_net_peer *peer, bool is_put, void *local, struct iso_place remote,
                      size_t bytes, unsigned flags);
void iso_net_flush_direct(struct iso_net_peer *peer);

/* keys.c */
size_t iso_net_extent_end(struct iso_place place);
ucp_rkey_h iso_net_remote_key(struct iso_net_peer *peer, struct iso_place place, uint64_t *address);
void iso_net_make_key(struct iso_place place, struct iso_wire_key *key);
void iso_net_drop_remote_keys(struct iso_net_peer *peer);
void iso_net_unregister_all(void);

/* progress.c */
bool iso_net_progress_for_thread(void); /* a program's thread does the progress thread's work */
void iso_net_wake_thread(void);
iso_status iso_net_start_thread(void);
void iso_net_stop_thread(void); /* without the lock */

#endif
