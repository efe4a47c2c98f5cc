/* A lane is one context's way into the network: an open batch for each path that it uses, and the
 * count of what it has sent. It has its own lock, which one thread takes with no atomic
 * instruction, so threads on different contexts share nothing until a batch leaves. */
#ifndef ISO_LANE_H
#define ISO_LANE_H

#include "transport/operation.h"
#include "transport/pacing.h"

struct iso_rma;

/* A batch gets its number only as it leaves, so those that tasks wait for are counted apart. */
struct iso_awaited_batches {
    uint64_t opened;
    uint64_t completed;
};

/* A lane's end of one path. */
struct iso_channel {
    _Alignas(ISO_CACHE_LINE) char *cursor; /* for the next record */
    char *limit; /* the last awaited answer; both are NULL with no batch */
    struct iso_batch *batch;
    struct iso_stream *stream;           /* NULL until the lane has used the path */
    struct iso_awaited_batches *awaited; /* NULL until a task has waited for one */
    uint64_t shipped; /* the number of its last batch; before it has a stream, of its node's */
    uint64_t fences;  /* the lane's count when the channel was last known to be complete */
    int receiver;
    unsigned char order; /* that its last batch needed */
    bool is_listed;
    bool is_to_own_node;
};

/* What a PE's lanes share. The engine's lock guards what changes. */
struct iso_lanes {
    struct iso_engine *engine;
    struct iso_pacing *pacing;
    struct iso_routes *routes;
    struct iso_rma *rma; /* or NULL */
    bool batching;
    size_t open_bytes;
};

struct iso_lane {
    struct iso_biased_lock lock;
    unsigned fast_paths; /* 0 sends the next operation down the general path */
    bool shares_globals;
    bool follows_fence;
    struct iso_channel *channels; /* by path; moves when it grows */

    struct iso_lanes *lanes;
    struct iso_sender sender;
    unsigned channel_count;
    unsigned *listed; /* the paths that may have an open batch */
    unsigned listed_count;
    unsigned open_to_own_node;
    unsigned puts_without_rma; /* lone ones, after which it is believed to fence */

    /* These are also used without the lane's lock. */
    bool reaches_own_node;
    uint64_t fences; /* counted only where there is RMA */

    /* The engine's lock guards these. */
    struct iso_completion completion;
    struct iso_sources sources; /* of ISO_NET_RECLAIMED puts */
};

/* NULL if memory ran out. A lane is destroyed after a quiet, or after the network has closed. */
struct iso_lane *iso_lane_create(struct iso_lanes *lanes);
void iso_lane_destroy(struct iso_lane *lane);

/* The middle of a stream: the channel if its open batch has that much room, with nothing to decide.
 * The caller holds the lane's lock. */
static inline struct iso_channel *iso_lane_continue(struct iso_lane *lane, struct iso_route route,
                                                    int pe, struct iso_place place, size_t room)
{
    if (ISO_UNLIKELY(route.path >= lane->fast_paths || !iso_wire_is_near(place)))
        return NULL;
    struct iso_channel *channel = &lane->channels[route.path];
    if (ISO_UNLIKELY((size_t)(channel->limit - channel->cursor) < room))
        return NULL;
    bool is_reached =
        place.region == ISO_REGION_HEAP || lane->shares_globals || channel->receiver == pe;
    return ISO_LIKELY(is_reached) ? channel : NULL;
}

static inline void iso_channel_await(struct iso_channel *channel, struct iso_awaited awaited)
{
    channel->limit -= sizeof awaited;
    *(struct iso_awaited *)channel->limit = awaited;
}

/* Adds a record for one word, if that takes no more than the writing. `kind` has one operand or,
 * as a get, none; `answer` is NULL or where its answer goes. The caller holds the lock. */
static inline __attribute__((always_inline)) bool
iso_lane_append_word(struct iso_lane *lane, const uint32_t *routes, int pe, struct iso_place place,
                     unsigned kind, size_t width, uint64_t operand, void *answer)
{
    struct iso_route route = iso_route_in(routes, pe);
    size_t room = 2 * sizeof(uint64_t) + (answer ? sizeof(struct iso_awaited) : 0);
    struct iso_channel *channel = iso_lane_continue(lane, route, pe, place, room);
    if (!channel)
        return false;
    char *at =
        iso_wire_write_near(channel->cursor, iso_wire_word_kind(kind, width), route.rank, place);
    channel->cursor = kind == ISO_WIRE_GET_WORD ? at : iso_wire_write_word(at, operand, width);
    if (answer)
        iso_channel_await(channel, (struct iso_awaited){{answer}, (uint32_t)width, 0});
    return true;
}

/* The same for the lane's usual thread, which is spared a call. The table of routes is the
 * caller's to find, as a chain of loads before the record's address is most of what this costs. */
static inline __attribute__((always_inline)) bool
iso_lane_try_word(struct iso_lane *lane, const uint32_t *routes, int pe, struct iso_place place,
                  unsigned kind, size_t width, uint64_t operand, void *answer)
{
    if (!iso_biased_enter(&lane->lock))
        return false;
    bool appended = iso_lane_append_word(lane, routes, pe, place, kind, width, operand, answer);
    iso_biased_leave(&lane->lock);
    return appended;
}

/* The same for a short put. */
static inline __attribute__((always_inline)) bool
iso_lane_try_short_put(struct iso_lane *lane, const uint32_t *routes, int pe, struct iso_place dest,
                       const void *source, size_t bytes)
{
    if (!iso_biased_enter(&lane->lock))
        return false;
    struct iso_route route = iso_route_in(routes, pe);
    struct iso_channel *channel =
        iso_lane_continue(lane, route, pe, dest, ISO_WIRE_MAX_OVERHEAD + bytes);
    if (channel) {
        char *at = iso_wire_write_word(
            iso_wire_write_near(channel->cursor, ISO_WIRE_PUT, route.rank, dest), bytes, 4);
        channel->cursor = at + bytes;
        iso_wire_pack_short(at, source, bytes);
    }
    iso_biased_leave(&lane->lock);
    return channel;
}

/* Whether a batch of requests, which is small, asks for enough answers. Several share a window. */
bool iso_lane_asks_enough(const struct iso_lane *lane, const struct iso_channel *channel);

/* For the lane's usual thread: a short get, and a short put or a word with a signal that need not
 * leave at once. */
bool iso_lane_add_short_get(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                            size_t bytes);
bool iso_lane_add_put_signal(struct iso_lane *lane, int pe, struct iso_place dest,
                             const void *source, size_t bytes, struct iso_place word,
                             const struct iso_atomic *signal);

/* For any thread, which these lock the lane for: the same, and a put that is copied. */
bool iso_lane_add_word(struct iso_lane *lane, int pe, struct iso_place place, unsigned kind,
                       size_t width, uint64_t operand, void *answer);
bool iso_lane_add_put(struct iso_lane *lane, int pe, struct iso_place dest, const void *source,
                      size_t bytes);

/* For the lane's usual thread: a fetching atomic, or with ISO_WIRE_GET_WORD a plain fetch, and a
 * ticket for its answer. */
bool iso_lane_add_awaited(struct iso_lane *lane, int pe, struct iso_place word,
                          const struct iso_atomic *atomic, unsigned kind, void *answer,
                          struct iso_ticket *ticket);

bool iso_lane_holds_batches(struct iso_lane *lane);

/* The rest is for the transport's own files, which hold the lane's lock. */

/* The path's channel, with a stream. NULL, with a ticket, until what was sent to a detached target
 * by its node's path is complete. */
struct iso_channel *iso_lane_channel(struct iso_lane *lane, unsigned path,
                                     struct iso_ticket *ticket);

/* For the answers to the channel's open batch, whenever that leaves. */
struct iso_ticket iso_channel_ticket(struct iso_channel *channel, int pe);

static inline unsigned iso_lane_answer_window(const struct iso_lane *lane,
                                              const struct iso_channel *channel)
{
    return lane->lanes->routes->paths[channel - lane->channels].answer_window;
}

/* These need the engine's lock too, and leave the transmitting to the caller. */

/* Gives a channel with no batch one that has that much room. False if there is no credit. */
bool iso_lane_open_batch(struct iso_lane *lane, struct iso_channel *channel, size_t room,
                         bool is_alone);

/* False if the batch should rather leave. */
bool iso_lane_grow_batch(struct iso_lane *lane, struct iso_channel *channel, size_t room);

/* No quiet waits for a batch that is not `tracked`. */
void iso_lane_ship(struct iso_lane *lane, struct iso_channel *channel, enum iso_counter reason,
                   bool tracked);
void iso_lane_ship_all(struct iso_lane *lane, enum iso_counter reason);

#endif
