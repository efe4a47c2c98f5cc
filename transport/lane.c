/* A lane's batches: opened small, grown as they fill, and shipped to their streams. */
#include "transport/lane.h"

#include "base/assert.h"
#include "transport/allocate.h"
#include "transport/tuning.h"

static void ship_for_pacing(struct iso_sender *sender, enum iso_counter reason)
{
    iso_lane_ship_all((struct iso_lane *)((char *)sender - offsetof(struct iso_lane, sender)),
                      reason);
}

struct iso_lane *iso_lane_create(struct iso_lanes *lanes)
{
    size_t size = iso_round_up(sizeof(struct iso_lane), 2 * ISO_CACHE_LINE);
    struct iso_lane *lane = aligned_alloc(2 * ISO_CACHE_LINE, size);
    if (!lane)
        return NULL;
    *lane = (struct iso_lane){
        .shares_globals = lanes->routes->shared_regions >> ISO_REGION_GLOBALS & 1,
        .lanes = lanes,
        .sender = {lanes->pacing, &lane->lock, ship_for_pacing},
    };
    iso_completion_init(&lane->completion);
    return lane;
}

void iso_lane_destroy(struct iso_lane *lane)
{
    if (!lane)
        return;
    ISO_ASSERT(lane->sender.open_count == 0 && iso_completion_is_empty(&lane->completion));
    for (unsigned path = 0; path < lane->channel_count; path++)
        free(lane->channels[path].awaited);
    free(lane->channels);
    free(lane->listed);
    free(lane);
}

static void make_channels(struct iso_lane *lane, unsigned least)
{
    unsigned old = lane->channel_count;
    unsigned count = (unsigned)iso_max(least, 2 * (size_t)old);
    /* On lines of their own, as another thread's may lie beside them. */
    size_t bytes = iso_round_up(count * sizeof *lane->channels, 2 * ISO_CACHE_LINE);
    struct iso_channel *channels = iso_net_need(aligned_alloc(2 * ISO_CACHE_LINE, bytes), bytes);
    for (unsigned path = 0; path < count; path++)
        channels[path] = path < old ? lane->channels[path] : (struct iso_channel){0};
    free(lane->channels);
    lane->channels = channels;
    lane->listed = iso_net_reallocate(lane->listed, count * sizeof *lane->listed);
    lane->channel_count = count;
}

struct iso_channel *iso_lane_channel(struct iso_lane *lane, unsigned path,
                                     struct iso_ticket *ticket)
{
    if (path >= lane->channel_count)
        make_channels(lane, path + 1);
    struct iso_channel *channel = &lane->channels[path];
    if (ISO_LIKELY(channel->stream))
        return channel;

    struct iso_engine *engine = lane->lanes->engine;
    const struct iso_routes *routes = lane->lanes->routes;
    struct iso_path to = routes->paths[path];
    struct iso_channel *former = &lane->channels[to.node];
    iso_engine_lock(engine);
    /* Only once: what other threads send to the node from now on is not for this target. */
    if (channel->shipped == 0) {
        if (former->batch)
            iso_lane_ship(lane, former, ISO_LEFT_WAIT, true);
        channel->shipped = former->shipped;
    }
    if (channel->shipped > 0 && former->stream->completed < channel->shipped) {
        *ticket =
            iso_engine_await_batch(engine, ISO_TICKET_COMPLETION, former->stream, channel->shipped);
    } else {
        *channel = (struct iso_channel){.stream = iso_stream_to(&engine->streams, to.receiver),
                                        .receiver = to.receiver,
                                        .is_to_own_node = to.node == routes->own_node};
        if (channel->is_to_own_node)
            __atomic_store_n(&lane->reaches_own_node, true, __ATOMIC_RELAXED);
    }
    iso_engine_unlock(engine);
    return channel->stream ? channel : NULL;
}

bool iso_lane_add_word(struct iso_lane *lane, int pe, struct iso_place place, unsigned kind,
                       size_t width, uint64_t operand, void *answer)
{
    iso_biased_lock(&lane->lock);
    bool appended = !iso_sender_is_due(&lane->sender) &&
                    iso_lane_append_word(lane, lane->lanes->routes->table, pe, place, kind, width,
                                         operand, answer);
    iso_biased_unlock(&lane->lock);
    return appended;
}

struct iso_ticket iso_channel_ticket(struct iso_channel *channel, int pe)
{
    if (ISO_UNLIKELY(!channel->batch->completions)) {
        if (!channel->awaited)
            channel->awaited = iso_net_zeroed(sizeof *channel->awaited);
        channel->batch->completions = &channel->awaited->completed;
        channel->awaited->opened++;
    }
    return (struct iso_ticket){&channel->awaited->completed, channel->awaited->opened,
                               ISO_TICKET_ANSWER, pe};
}

bool iso_lane_add_awaited(struct iso_lane *lane, int pe, struct iso_place word,
                          const struct iso_atomic *atomic, unsigned kind, void *answer,
                          struct iso_ticket *ticket)
{
    if (!iso_biased_enter(&lane->lock))
        return false;
    struct iso_route route = iso_route_to(lane->lanes->routes, pe);
    struct iso_channel *channel = iso_lane_continue(
        lane, route, pe, word, ISO_WIRE_MAX_OVERHEAD + sizeof(struct iso_awaited));
    if (channel) {
        char *at = iso_wire_write_near(channel->cursor, iso_wire_word_kind(kind, atomic->width),
                                       route.rank, word);
        channel->cursor = iso_wire_write_operands(at, atomic);
        iso_channel_await(channel, (struct iso_awaited){{answer}, atomic->width, 0});
        *ticket = iso_channel_ticket(channel, pe);
    }
    iso_biased_leave(&lane->lock);
    return channel;
}

bool iso_lane_asks_enough(const struct iso_lane *lane, const struct iso_channel *channel)
{
    return channel->batch->in_flight > ISO_WINDOW / 4 ||
           channel->batch->answers > iso_lane_answer_window(lane, channel) / 4;
}

bool iso_lane_add_short_get(struct iso_lane *lane, int pe, void *dest, struct iso_place source,
                            size_t bytes)
{
    if (!iso_biased_enter(&lane->lock))
        return false;
    struct iso_route route = iso_route_to(lane->lanes->routes, pe);
    struct iso_channel *channel = iso_lane_continue(
        lane, route, pe, source, ISO_WIRE_MAX_OVERHEAD + sizeof(struct iso_awaited));
    bool is_added = channel && !iso_lane_asks_enough(lane, channel);
    if (is_added) {
        channel->cursor =
            iso_wire_write_range(channel->cursor, ISO_WIRE_GET, route.rank, source, bytes);
        iso_channel_await(channel, (struct iso_awaited){{dest}, (uint32_t)bytes, 0});
        channel->batch->in_flight += (uint32_t)bytes;
        channel->batch->answers += (uint32_t)bytes;
    }
    iso_biased_leave(&lane->lock);
    return is_added;
}

bool iso_lane_add_put_signal(struct iso_lane *lane, int pe, struct iso_place dest,
                             const void *source, size_t bytes, struct iso_place word,
                             const struct iso_atomic *signal)
{
    if (!iso_biased_enter(&lane->lock))
        return false;
    struct iso_route route = iso_route_to(lane->lanes->routes, pe);
    size_t room = 2 * ISO_WIRE_MAX_OVERHEAD + bytes;
    struct iso_channel *channel =
        lane->sender.flags_left == 0 && iso_lane_continue(lane, route, pe, dest, room)
            ? iso_lane_continue(lane, route, pe, word, room)
            : NULL;
    if (channel) {
        char *at =
            bytes == sizeof(uint64_t)
                ? iso_wire_write_near(channel->cursor, iso_wire_word_kind(ISO_WIRE_PUT_WORD, bytes),
                                      route.rank, dest)
                : iso_wire_write_range(channel->cursor, ISO_WIRE_PUT, route.rank, dest, bytes);
        iso_wire_pack_short(at, source, bytes);
        at = iso_wire_write_near(at + bytes,
                                 iso_wire_word_kind(ISO_WIRE_UPDATE + signal->op, signal->width),
                                 route.rank, word);
        channel->cursor = iso_wire_write_operands(at, signal);
    }
    iso_biased_leave(&lane->lock);
    return channel;
}

bool iso_lane_holds_batches(struct iso_lane *lane)
{
    iso_biased_lock(&lane->lock);
    bool holds = lane->sender.open_count > 0;
    iso_biased_unlock(&lane->lock);
    return holds;
}

bool iso_lane_add_put(struct iso_lane *lane, int pe, struct iso_place dest, const void *source,
                      size_t bytes)
{
    ISO_ASSERT(bytes > 0 && bytes <= ISO_WIRE_MAX_DATA);
    iso_biased_lock(&lane->lock);
    struct iso_route route = iso_route_to(lane->lanes->routes, pe);
    struct iso_channel *channel =
        iso_sender_is_due(&lane->sender)
            ? NULL
            : iso_lane_continue(lane, route, pe, dest, ISO_WIRE_MAX_OVERHEAD + bytes);
    if (channel) {
        char *at =
            iso_wire_is_word(bytes)
                ? iso_wire_write_near(channel->cursor, iso_wire_word_kind(ISO_WIRE_PUT_WORD, bytes),
                                      route.rank, dest)
                : iso_wire_write_range(channel->cursor, ISO_WIRE_PUT, route.rank, dest, bytes);
        iso_copy(at, source, bytes);
        channel->cursor = at + bytes;
    }
    iso_biased_unlock(&lane->lock);
    return channel;
}

static size_t filled(const struct iso_channel *channel)
{
    return (size_t)(channel->cursor - channel->batch->body) +
           (size_t)(iso_batch_end(channel->batch) - channel->limit);
}

static void count_open(struct iso_lane *lane, const struct iso_channel *channel, bool opens)
{
    if (channel->is_to_own_node)
        lane->open_to_own_node += opens ? 1 : -1U;
    iso_sender_count_open(&lane->sender, opens);
}

void iso_lane_ship(struct iso_lane *lane, struct iso_channel *channel, enum iso_counter reason,
                   bool tracked)
{
    struct iso_lanes *lanes = lane->lanes;
    struct iso_batch *batch = channel->batch;
    channel->order = (unsigned char)iso_batch_order_for(filled(channel));
    iso_batch_seal(batch, ISO_WIRE_RECORDS, channel->cursor, channel->limit);
    channel->shipped = iso_stream_append(channel->stream, batch, reason);
    channel->batch = NULL;
    channel->cursor = channel->limit = NULL;
    lanes->open_bytes -= iso_batch_size(batch);
    count_open(lane, channel, false);
    if (!tracked)
        return;
    channel->stream->tracked = channel->shipped;
    /* A store to a neighbour's heap could overtake a batch on its way to its private globals. */
    batch->pending.unordered = channel->is_to_own_node;
    iso_completion_add(&lane->completion, &batch->pending);
}

static void ship_those_with(struct iso_lane *lane, size_t least_filled, enum iso_counter reason)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < lane->listed_count; i++) {
        struct iso_channel *channel = &lane->channels[lane->listed[i]];
        if (channel->batch && filled(channel) >= least_filled)
            iso_lane_ship(lane, channel, reason, true);
        channel->is_listed = channel->batch != NULL;
        if (channel->is_listed)
            lane->listed[kept++] = lane->listed[i];
    }
    lane->listed_count = kept;
}

void iso_lane_ship_all(struct iso_lane *lane, enum iso_counter reason)
{
    ship_those_with(lane, 0, reason);
    ISO_ASSERT(lane->sender.open_count == 0);
}

static void ship_the_fullest(struct iso_lane *lane)
{
    size_t total = 0;
    for (unsigned i = 0; i < lane->listed_count; i++)
        if (lane->channels[lane->listed[i]].batch)
            total += filled(&lane->channels[lane->listed[i]]);
    ship_those_with(lane, total / iso_max(lane->sender.open_count, 1), ISO_LEFT_FULL);
}

static bool can_afford(const struct iso_lanes *lanes, unsigned order)
{
    return lanes->open_bytes + ((size_t)1 << order) <=
           (order == ISO_BATCH_LARGEST ? ISO_MOST_OPEN_FOR_LARGEST : ISO_MOST_OPEN);
}

static void install(struct iso_lanes *lanes, struct iso_channel *channel, unsigned order)
{
    channel->batch = iso_batch_take(&lanes->engine->streams.pool, order);
    channel->cursor = channel->batch->body;
    channel->limit = iso_batch_end(channel->batch);
    lanes->open_bytes += iso_batch_size(channel->batch);
}

bool iso_lane_open_batch(struct iso_lane *lane, struct iso_channel *channel, size_t room,
                         bool is_alone)
{
    ISO_ASSERT(!channel->batch && channel->stream);
    unsigned least = iso_batch_order_for(room);
    unsigned order = is_alone ? least : (unsigned)iso_max(least, channel->order);
    if (!iso_stream_claim_credit(channel->stream, order, iso_lane_answer_window(lane, channel)))
        return false;
    if (!can_afford(lane->lanes, least))
        ship_the_fullest(lane);
    while (order > least && !can_afford(lane->lanes, order))
        order--;
    install(lane->lanes, channel, order);
    count_open(lane, channel, true);
    if (!channel->is_listed)
        lane->listed[lane->listed_count++] = (unsigned)(channel - lane->channels);
    channel->is_listed = true;
    return true;
}

bool iso_lane_grow_batch(struct iso_lane *lane, struct iso_channel *channel, size_t room)
{
    struct iso_lanes *lanes = lane->lanes;
    struct iso_channel old = *channel;
    unsigned order =
        (unsigned)iso_max(iso_batch_order_for(filled(&old) + room), old.batch->order + 1U);
    if (order > ISO_BATCH_LARGEST || !can_afford(lanes, order))
        return false;
    install(lanes, channel, order);
    size_t awaited = (size_t)(iso_batch_end(old.batch) - old.limit);
    channel->cursor =
        iso_wire_write(channel->cursor, old.batch->body, (size_t)(old.cursor - old.batch->body));
    channel->limit = memcpy(channel->limit - awaited, old.limit, awaited);
    channel->batch->in_flight += old.batch->in_flight - (uint32_t)iso_batch_size(old.batch);
    channel->batch->completions = old.batch->completions;
    channel->batch->asks = old.batch->asks;
    channel->batch->answers = old.batch->answers;
    memcpy(channel->batch->parts, old.batch->parts, sizeof old.batch->parts);
    channel->batch->sources = old.batch->sources;
    lanes->open_bytes -= iso_batch_size(old.batch);
    iso_batch_give_back(&lanes->engine->streams.pool, old.batch);
    return true;
}
