/* A lane's batches: opened small, grown as they fill, and shipped to their streams. */
#include "transport/lane.h"

#include "base/assert.h"
#include "transport/allocate.h"
#include "transport/engine.h"

/* For the open batches of all lanes. Those of the largest size are a luxury for a few streams. */
#define MAX_OPEN_BYTES (30 * ISO_MIB)
#define MAX_OPEN_BYTES_FOR_LARGEST (4 * ISO_MIB)

struct iso_lane *iso_lane_create(struct iso_lanes *lanes)
{
    size_t size = iso_round_up(sizeof(struct iso_lane), 2 * ISO_CACHE_LINE);
    struct iso_lane *lane = aligned_alloc(2 * ISO_CACHE_LINE, size);
    if (!lane)
        return NULL;
    *lane = (struct iso_lane){
        .shares_globals = lanes->routes->shared_regions >> ISO_REGION_GLOBALS & 1,
        .lanes = lanes,
    };
    iso_completion_init(&lane->completion);
    return lane;
}

void iso_lane_destroy(struct iso_lane *lane)
{
    if (!lane)
        return;
    ISO_ASSERT(lane->open_count == 0 && iso_completion_is_empty(&lane->completion));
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

struct iso_channel *iso_lane_channel(struct iso_lane *lane, unsigned path)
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
    if (former->batch)
        iso_lane_ship(lane, former, true);
    struct iso_stream *stream = former->stream;
    uint64_t last = former->shipped;
    if (stream && stream->completed < last) {
        iso_biased_unlock(&lane->lock);
        iso_engine_wait_for_batch(engine, stream, last);
        iso_engine_unlock(engine);
        iso_biased_lock(&lane->lock);
        channel = NULL;
        iso_engine_lock(engine);
    }
    /* What other threads have sent to the node meanwhile is not for this target. */
    lane->channels[path].stream = iso_stream_to(&engine->streams, to.receiver);
    lane->channels[path].receiver = to.receiver;
    iso_engine_unlock(engine);
    lane->channels[path].is_to_own_node = to.node == routes->own_node;
    if (to.node == routes->own_node)
        __atomic_store_n(&lane->reaches_own_node, true, __ATOMIC_RELAXED);
    return channel;
}

static size_t filled(const struct iso_channel *channel)
{
    return (size_t)(channel->cursor - channel->batch->body) +
           (size_t)(iso_batch_end(channel->batch) - channel->limit);
}

static void count_open(struct iso_lane *lane, const struct iso_channel *channel, bool opens)
{
    struct iso_lanes *lanes = lane->lanes;
    unsigned change = opens ? 1 : -1U;
    lane->open_count += change;
    lane->open_to_own_node += channel->is_to_own_node ? change : 0;
    if (lane->open_count != opens)
        return;
    if (opens)
        LIST_INSERT_HEAD(&lanes->holding, lane, entry);
    else
        LIST_REMOVE(lane, entry);
    lane->held_since = 0;
    __atomic_store_n(&lanes->holding_count, lanes->holding_count + change, __ATOMIC_RELAXED);
}

void iso_lane_ship(struct iso_lane *lane, struct iso_channel *channel, bool tracked)
{
    struct iso_lanes *lanes = lane->lanes;
    struct iso_batch *batch = channel->batch;
    channel->order = (unsigned char)iso_batch_order_for(filled(channel));
    iso_batch_seal(batch, ISO_WIRE_RECORDS, channel->cursor, channel->limit);
    channel->shipped = iso_stream_append(channel->stream, batch);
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

static void ship_those_with(struct iso_lane *lane, size_t least_filled)
{
    unsigned kept = 0;
    for (unsigned i = 0; i < lane->listed_count; i++) {
        struct iso_channel *channel = &lane->channels[lane->listed[i]];
        if (channel->batch && filled(channel) >= least_filled)
            iso_lane_ship(lane, channel, true);
        channel->is_listed = channel->batch != NULL;
        if (channel->is_listed)
            lane->listed[kept++] = lane->listed[i];
    }
    lane->listed_count = kept;
}

void iso_lane_ship_all(struct iso_lane *lane)
{
    __atomic_store_n(&lane->is_due, false, __ATOMIC_RELAXED);
    ship_those_with(lane, 0);
    ISO_ASSERT(lane->open_count == 0);
}

static void ship_the_fullest(struct iso_lane *lane)
{
    size_t total = 0;
    for (unsigned i = 0; i < lane->listed_count; i++)
        if (lane->channels[lane->listed[i]].batch)
            total += filled(&lane->channels[lane->listed[i]]);
    ship_those_with(lane, total / iso_max(lane->open_count, 1));
}

static bool can_afford(const struct iso_lanes *lanes, unsigned order)
{
    return lanes->open_bytes + ((size_t)1 << order) <=
           (order == ISO_BATCH_LARGEST ? MAX_OPEN_BYTES_FOR_LARGEST : MAX_OPEN_BYTES);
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
    if (!iso_stream_claim_credit(channel->stream, order))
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
    channel->batch->weight += old.batch->weight - iso_batch_size(old.batch);
    memcpy(channel->batch->parts, old.batch->parts, sizeof old.batch->parts);
    channel->batch->loans = old.batch->loans;
    lanes->open_bytes -= iso_batch_size(old.batch);
    iso_batch_give_back(&lanes->engine->streams.pool, old.batch);
    return true;
}
