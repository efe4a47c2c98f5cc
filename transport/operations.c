/* Turns puts, gets and atomics into records, and decides when their batch leaves. */
#include "base/os.h"
#include "transport/state.h"

/* Bounds on what may be asked for and not yet answered, from one peer and from all. */
#define MAX_AWAITED_FROM_PEER (2 * ISO_MIB)
#define MAX_AWAITED (8 * ISO_MIB)

/* After this long without a send, an operation is not part of a stream. */
#define LONE_AFTER (100 * ISO_US)

/* One call's hold on the lock and its peer. */
struct call {
    struct iso_net_peer *peer;
    unsigned flags;
    bool opened; /* a batch, when none was open */
};

static inline struct call begin(int pe, unsigned flags)
{
    iso_net_lock();
    return (struct call){iso_net_peer(pe), flags, false};
}

static bool must_wait(const struct iso_net_peer *peer)
{
    return iso_net_is_congested(peer) || peer->awaited_bytes > MAX_AWAITED_FROM_PEER ||
           iso_net.awaited_bytes > MAX_AWAITED;
}

static __attribute__((noinline)) void make_room(struct call *call, size_t payload)
{
    struct iso_net_peer *peer = call->peer;
    bool full = peer->open != NULL;
    call->opened |= iso_net.open_batches == 0;
    if (full) {
        iso_net_close_batch(peer);
        /* A PE that streams serves its peers between batches, sparing the progress thread. */
        iso_net_progress_for_thread();
    }
    if (must_wait(peer)) {
        struct iso_backoff backoff = {0};
        iso_net_close_all();
        while (must_wait(peer))
            iso_net_wait_step(&backoff);
        iso_backoff_end(&backoff);
    }
    if (!iso_net_has_room(peer, payload))
        iso_net_open_batch(peer);
}

static inline char *add(struct call *call, struct iso_wire_record record, struct iso_place place,
                        size_t payload)
{
    struct iso_net_peer *peer = call->peer;
    record.region = (uint8_t)place.region;
    record.offset = place.offset;
    if (ISO_UNLIKELY(!iso_net_has_room(peer, payload)))
        make_room(call, payload);
    return iso_net_append(peer, record, payload);
}

/* A write is complete once its batch is acknowledged. */
static inline void track_write(const struct call *call)
{
    if (!(call->flags & ISO_NET_UNTRACKED)) {
        iso_net_track(call->peer);
        call->peer->issued.batch = call->peer->sent + 1;
    }
}

static inline char *add_write(struct call *call, struct iso_wire_record record,
                              struct iso_place place)
{
    char *payload = add(call, record, place, iso_wire_payload_size(&record));
    track_write(call);
    return payload;
}

/* A request is complete once it is answered. */
static char *add_request(struct call *call, struct iso_wire_record record, struct iso_place place,
                         struct iso_awaited awaited)
{
    if (must_wait(call->peer)) /* a batch of requests is small, and its answers are not */
        make_room(call, iso_wire_payload_size(&record));
    char *payload = add(call, record, place, iso_wire_payload_size(&record));
    if (call->flags & ISO_NET_LATER)
        iso_net_track(call->peer);
    iso_net_await(call->peer, awaited);
    return payload;
}

static __attribute__((noinline)) void send_or_hold(const struct call *call)
{
    struct iso_net_peer *peer = call->peer;
    bool alone = call->opened && !(call->flags & ISO_NET_MORE) &&
                 (iso_net.just_waited || iso_now() - iso_net.last_send > LONE_AFTER);
    if (peer->open && (alone || !iso_net.config.batching || (call->flags & ISO_NET_UNTRACKED))) {
        /* Asking now saves a coming quiet its own message, but costs the peer one if none comes. */
        peer->ask |= alone && iso_net.quiet_is_habit && !(call->flags & ISO_NET_UNTRACKED);
        iso_net_close_batch(peer);
    }
    if (ISO_PEEK(iso_net.overdue))
        iso_net_close_all();
    iso_net_send_closed();
    iso_net.last_send = iso_now();
    if (iso_net.open_batches > 0)
        iso_net_wake_thread();
}

static inline void finish(const struct call *call)
{
    if (ISO_UNLIKELY(call->opened || iso_net.unsent_batches > 0 || ISO_PEEK(iso_net.overdue) ||
                     iso_net.thread_asleep || !iso_net.config.batching ||
                     (call->flags & ISO_NET_UNTRACKED)))
        send_or_hold(call);
    if (!(call->flags & ISO_NET_UNTRACKED))
        iso_net.just_waited = false;
    ISO_POKE(iso_net.issued_since_glance, true);
    iso_net_unlock();
}

static void wait_for_replies(struct iso_net_peer *peer)
{
    uint64_t ticket = peer->issued.replies;
    struct iso_backoff backoff = {0};
    iso_net_close_all();
    iso_net_send_closed();
    while (peer->done.replies < ticket)
        iso_net_wait_step(&backoff);
    iso_backoff_end(&backoff);
    iso_net.just_waited = true;
}

static void finish_requests(const struct call *call)
{
    if (call->flags & ISO_NET_LATER) {
        finish(call);
        return;
    }
    wait_for_replies(call->peer);
    iso_net_unlock();
}

enum route {
    COPIED, /* into a batch */
    LENT,   /* to a batch */
    DIRECT, /* beside the stream */
};

static inline enum route route_of(const struct call *call, size_t bytes)
{
    if (iso_net.config.batching && bytes < ISO_WIRE_MAX_DATA)
        return COPIED;
    if (iso_net.config.batching)
        return call->peer->takes_loans ? LENT : DIRECT;
    /* Where UCX emulates a put, it copies with memcpy, which may tear a word or store it twice. */
    return !(call->flags & ISO_NET_UNTRACKED) && bytes > 8 ? DIRECT : COPIED;
}

static size_t loan_size(size_t bytes)
{
    return iso_min(bytes - bytes % 8, ISO_WIRE_MAX_LENT);
}

/* A bad source should fault here, where a debugger shows it, and not fail the connection. */
static void touch_pages(const volatile char *start, size_t bytes)
{
    for (size_t at = 0; at < bytes; at += 4 * ISO_KIB)
        (void)start[at];
    (void)start[bytes - 1];
}

/* Over TCP, UCX would copy the data into messages of its own. In the stream it is sent from where
 * it lies, and a fence or signal need not wait for it. Returns how many bytes it took on. */
static __attribute__((noinline)) size_t lend(struct call *call, struct iso_place dest,
                                             const char *source, size_t bytes)
{
    unsigned loans = 0;
    size_t at = 0;
    for (size_t piece; (piece = loan_size(bytes - at)) > 0; at += piece) {
        touch_pages(source + at, piece);
        add(call, (struct iso_wire_record){.kind = ISO_WIRE_PUT, .length = (uint32_t)piece},
            iso_place_plus(dest, at), 0);
        track_write(call);
        iso_net_close_with_loan(call->peer, source + at, piece,
                                call->flags & ISO_NET_LATER ? NULL : &loans);
        iso_net_progress_for_thread();
    }
    struct iso_backoff backoff = {0};
    while (loans > 0)
        iso_net_wait_step(&backoff);
    iso_backoff_end(&backoff);
    iso_net.just_waited = true; /* so the last few bytes, or a signal, follow at once */
    return at;
}

/* Returns whether any part bypassed the stream. */
static inline bool put(struct call *call, struct iso_place dest, const char *source, size_t bytes)
{
    bool direct = false;
    while (bytes > 0) {
        size_t piece = 0;
        enum route route = route_of(call, bytes);
        if (ISO_UNLIKELY(route == LENT)) {
            piece = lend(call, dest, source, bytes);
        } else if (ISO_UNLIKELY(route == DIRECT)) {
            piece = iso_net_direct(call->peer, true, (void *)source, dest, bytes, call->flags);
            direct |= piece > 0;
        }
        if (piece == 0) {
            piece = iso_min(bytes, ISO_WIRE_MAX_DATA);
            struct iso_wire_record record = {.kind = ISO_WIRE_PUT, .length = (uint32_t)piece};
            iso_copy(add_write(call, record, dest), source, piece);
        }
        dest.offset += piece;
        source += piece;
        bytes -= piece;
    }
    return direct;
}

static void get(struct call *call, char *dest, struct iso_place source, size_t bytes)
{
    while (bytes > 0) {
        size_t piece = 0;
        enum route route = route_of(call, bytes);
        if (route == DIRECT)
            piece = iso_net_direct(call->peer, false, dest, source, bytes, call->flags);
        if (piece == 0) {
            piece = route == LENT ? loan_size(bytes) : iso_min(bytes, ISO_WIRE_MAX_DATA);
            uint32_t length = (uint32_t)piece;
            add_request(call, (struct iso_wire_record){.kind = ISO_WIRE_GET, .length = length},
                        source, (struct iso_awaited){NULL, dest, length, length, length});
        }
        source.offset += piece;
        dest += piece;
        bytes -= piece;
    }
}

static inline void update(struct call *call, struct iso_place word, const struct iso_atomic *atomic,
                          void *fetched)
{
    struct iso_wire_record record = {
        .kind = fetched ? ISO_WIRE_FETCH : ISO_WIRE_ATOMIC,
        .op = (uint16_t)atomic->op,
        .length = atomic->width,
    };
    unsigned width = atomic->width;
    char *payload = fetched ? add_request(call, record, word,
                                          (struct iso_awaited){NULL, fetched, width, width, width})
                            : add_write(call, record, word);
    memcpy(payload, &atomic->operand, sizeof atomic->operand);
    if (atomic->op == ISO_ATOMIC_COMPARE_SWAP)
        memcpy(payload + sizeof atomic->operand, &atomic->expected, sizeof atomic->expected);
}

/* The middle of a stream: one more word for a batch that is open, with nothing to decide. Returns
 * the place for the word, or NULL if the general path is needed. */
static inline char *continue_stream(struct call *call, struct iso_wire_record record)
{
    struct iso_net_peer *peer = call->peer;
    if (!iso_net_has_room(peer, sizeof(uint64_t)) || !peer->listed_busy ||
        (call->flags & ISO_NET_UNTRACKED) || !iso_net.config.batching)
        return NULL;
    peer->issued.batch = peer->sent + 1;
    return iso_net_append(peer, record, sizeof(uint64_t));
}

static __attribute__((noinline)) void put_and_finish(struct call call, struct iso_place dest,
                                                     const void *source, size_t bytes)
{
    put(&call, dest, source, bytes);
    finish(&call);
}

void iso_net_put(int pe, struct iso_place dest, const void *source, size_t bytes, unsigned flags)
{
    struct call call = begin(pe, flags);
    struct iso_wire_record record = {ISO_WIRE_PUT, (uint8_t)dest.region, 0, (uint32_t)bytes,
                                     dest.offset};
    char *word = bytes == 8 || bytes == 4 ? continue_stream(&call, record) : NULL;
    if (!word) {
        put_and_finish(call, dest, source, bytes);
        return;
    }
    if (bytes == 8)
        memcpy(word, source, 8);
    else
        memcpy(word, source, 4);
    finish(&call);
}

void iso_net_get(int pe, void *dest, struct iso_place source, size_t bytes, unsigned flags)
{
    struct call call = begin(pe, flags);
    get(&call, dest, source, bytes);
    finish_requests(&call);
}

static __attribute__((noinline)) void update_and_finish(struct call call, struct iso_place word,
                                                        const struct iso_atomic *atomic,
                                                        void *fetched)
{
    update(&call, word, atomic, fetched);
    if (fetched)
        finish_requests(&call);
    else
        finish(&call);
}

void iso_net_atomic(int pe, struct iso_place word, const struct iso_atomic *atomic, void *fetched,
                    unsigned flags)
{
    struct call call = begin(pe, flags);
    struct iso_wire_record record = {ISO_WIRE_ATOMIC, (uint8_t)word.region, (uint16_t)atomic->op,
                                     atomic->width, word.offset};
    char *operand =
        fetched || atomic->op == ISO_ATOMIC_COMPARE_SWAP ? NULL : continue_stream(&call, record);
    if (!operand) {
        update_and_finish(call, word, atomic, fetched);
        return;
    }
    memcpy(operand, &atomic->operand, sizeof atomic->operand);
    finish(&call);
}

void iso_net_put_signal(int pe, struct iso_place dest, const void *source, size_t bytes,
                        struct iso_place word, const struct iso_atomic *signal, unsigned flags)
{
    struct call call = begin(pe, flags);
    if (put(&call, dest, source, bytes))
        iso_net_complete_peer(call.peer);
    update(&call, word, signal, NULL);
    finish(&call);
}

/* How many blocks go in one record; 0 if each is better off as a transfer of its own. */
static size_t blocks_per_record(const struct iso_strides *strides)
{
    return strides->block >= ISO_WIRE_MAX_DATA ? 0 : ISO_WIRE_MAX_DATA / strides->block;
}

void iso_net_put_strided(int pe, struct iso_place dest, const void *source,
                         const struct iso_strides *strides, unsigned flags)
{
    struct call call = begin(pe, flags);
    struct iso_wire_stride far = {strides->dest, strides->block};
    size_t most = blocks_per_record(strides);
    for (size_t done = 0, count; done < strides->count; done += count) {
        struct iso_place to = iso_place_plus(dest, done * strides->dest);
        const char *from = (const char *)source + done * strides->source;
        count = iso_min(iso_max(most, 1), strides->count - done);
        if (count == 1) {
            put(&call, to, from, far.block);
            continue;
        }
        struct iso_wire_record record = {.kind = ISO_WIRE_PUT_STRIDED,
                                         .length = (uint32_t)(count * far.block)};
        char *payload = add_write(&call, record, to);
        memcpy(payload, &far, sizeof far);
        iso_copy_strided(payload + sizeof far, from,
                         &(struct iso_strides){far.block, strides->source, far.block, count});
    }
    finish(&call);
}

void iso_net_get_strided(int pe, void *dest, struct iso_place source,
                         const struct iso_strides *strides, unsigned flags)
{
    struct call call = begin(pe, flags);
    struct iso_wire_stride far = {strides->source, strides->block};
    size_t most = blocks_per_record(strides);
    for (size_t done = 0, count; done < strides->count; done += count) {
        struct iso_place from = iso_place_plus(source, done * strides->source);
        char *to = (char *)dest + done * strides->dest;
        count = iso_min(iso_max(most, 1), strides->count - done);
        if (count == 1) {
            get(&call, to, from, far.block);
            continue;
        }
        uint32_t length = (uint32_t)(count * far.block);
        struct iso_wire_record record = {.kind = ISO_WIRE_GET_STRIDED, .length = length};
        struct iso_awaited awaited = {NULL, to, strides->dest, (uint32_t)far.block, length};
        memcpy(add_request(&call, record, from, awaited), &far, sizeof far);
    }
    finish_requests(&call);
}

void iso_net_fetch_key(struct iso_net_peer *peer, struct iso_place place, struct iso_wire_key *key)
{
    struct call call = {peer, 0, false};
    add_request(&call, (struct iso_wire_record){.kind = ISO_WIRE_KEY, .length = 1}, place,
                (struct iso_awaited){NULL, (char *)key, sizeof *key, sizeof *key, sizeof *key});
    wait_for_replies(peer);
}
