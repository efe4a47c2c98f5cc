/* Puts the transport's parts together. */
#include "transport/net.h"

#include <stdlib.h>

#include "base/os.h"
#include "transport/rma.h"

const char *const iso_counter_names[ISO_COUNTERS] = {
    [ISO_LEFT_FULL] = "full",
    [ISO_LEFT_ALONE] = "alone",
    [ISO_LEFT_FLAG] = "flag",
    [ISO_LEFT_WAIT] = "wait",
    [ISO_LEFT_TIMER] = "timer",
    [ISO_LEFT_LIBRARY] = "library",
    [ISO_LEFT_ANSWERS] = "answers",
    [ISO_COUNT_RECORDS] = "records",
    [ISO_COUNT_ACKNOWLEDGEMENTS] = "acknowledgements",
    [ISO_COUNT_RESENDS] = "resends",
    [ISO_COUNT_RECONNECTIONS] = "reconnections",
    [ISO_COUNT_CREDIT_STALLS] = "credit_stalls",
    [ISO_COUNT_LINK_STALLS] = "link_stalls",
    [ISO_COUNT_WAKE_UPS] = "wake_ups",
    [ISO_COUNT_TRANSFERS] = "rma_transfers",
    [ISO_COUNT_REGISTRATIONS] = "registrations",
};

struct iso_net {
    struct iso_engine engine;
    struct iso_node_memory memory;
    struct iso_routes routes;
    struct iso_rma rma;
    struct iso_pacing pacing;
    struct iso_lanes lanes;
    const struct iso_stream *incomplete; /* where a quiet of all lanes has got to */
};

static iso_status assemble(struct iso_net *net, const struct iso_net_config *config)
{
    struct iso_engine *engine = &net->engine;
    struct iso_link *link = engine->link = config->link;
    link->listener = (struct iso_link_listener){&engine->streams, iso_streams_receive,
                                                iso_streams_place, iso_engine_note_failure};
    engine->now = config->now;
    engine->ticker = (struct iso_ticker){&net->pacing, iso_pacing_tick};
    engine->wakeup.deadline = ISO_FOREVER;
    net->memory = config->memory;
    net->pacing.engine = net->rma.engine = engine;
    net->lanes = (struct iso_lanes){engine, &net->pacing, &net->routes,
                                    link->rma ? &net->rma : NULL, config->batching};
    net->rma.registry =
        (struct iso_registry){link, &net->memory, &engine->streams.counters, config->note_pinned};
    iso_keys_open(&net->rma.keys, engine);

    struct iso_streams_config streams = {
        config->n_pes, config->first_number,    link,
        &net->memory,  config->message_handler, link->rma ? &net->rma.registry : NULL};
    struct iso_liveness_config liveness = {config->peer_timeout, config->ring_pe, config->host_of,
                                           config->postpones_loss};
    if (iso_routes_open(&net->routes, config->pe, config->n_pes, config->node_of,
                        config->shared_regions) != ISO_OK ||
        iso_streams_open(&engine->streams, &streams) != ISO_OK ||
        iso_liveness_open(&engine->liveness, &liveness, &engine->streams, &net->routes,
                          config->now()) != ISO_OK)
        return ISO_FAILED;
    if (config->place_thread)
        return iso_engine_start_thread(engine, config->place_thread);
    engine->wakeup.deadline = 0; /* so that the first poll does the timer's work */
    return ISO_OK;
}

iso_status iso_net_open(const struct iso_net_config *config, struct iso_net **made)
{
    struct iso_net *net = calloc(1, sizeof *net);
    if (!net)
        return iso_fail("malloc has no memory for the network");
    if (assemble(net, config) != ISO_OK) {
        iso_net_close(net);
        return ISO_FAILED;
    }
    *made = net;
    return ISO_OK;
}

void iso_net_abandon(struct iso_net *net)
{
    iso_net_expect_silence(net);
    iso_engine_stop_thread(&net->engine);
    iso_engine_lock(&net->engine);
    iso_keys_close(&net->rma.keys);
    net->engine.link->ops->disconnect(net->engine.link);
}

void iso_net_close(struct iso_net *net)
{
    iso_net_abandon(net);
    /* No other thread is left, and a context that was never completed may hold batches. */
    for (struct iso_sender *sender; (sender = LIST_FIRST(&net->pacing.holding));)
        sender->ship_all(sender, ISO_LEFT_WAIT);
    iso_registry_close(&net->rma.registry);
    iso_liveness_close(&net->engine.liveness);
    iso_streams_close(&net->engine.streams);
    iso_routes_close(&net->routes);
    free(net);
}

void iso_net_freeze(struct iso_net *net)
{
    /* If the holder never lets go, it is not doing anything either. */
    __atomic_fetch_add(&net->engine.contenders, 1, __ATOMIC_RELAXED);
    for (int tries = 0; tries < 200 && !iso_engine_try_lock(&net->engine); tries++)
        iso_nap(ISO_MS);
}

struct iso_lane *iso_net_create_lane(struct iso_net *net)
{
    return iso_lane_create(&net->lanes);
}

const uint32_t *iso_net_route_table(const struct iso_net *net)
{
    return net->routes.table;
}

void iso_net_resize_region(struct iso_net *net, unsigned region, size_t size)
{
    iso_engine_lock(&net->engine);
    net->memory.sizes[region] = size;
    iso_engine_unlock(&net->engine);
}

void iso_net_lock_link(struct iso_net *net)
{
    iso_engine_lock(&net->engine);
}

void iso_net_unlock_link(struct iso_net *net)
{
    iso_engine_unlock(&net->engine);
}

bool iso_net_ship_all(struct iso_net *net)
{
    struct iso_engine *engine = &net->engine;
    iso_engine_lock(engine);
    bool is_all = iso_pacing_ship_all(&net->pacing);
    net->incomplete = engine->streams.all;
    for (struct iso_stream *stream = engine->streams.all; stream; stream = stream->next)
        iso_stream_ask(stream, stream->closing = stream->tracked);
    iso_engine_transmit(engine);
    iso_engine_unlock(engine);
    return is_all;
}

bool iso_net_is_complete(struct iso_net *net)
{
    iso_engine_lock(&net->engine);
    const struct iso_stream *stream = net->incomplete;
    while (stream && stream->completed >= stream->closing && stream->transfers == 0)
        stream = stream->next;
    net->incomplete = stream;
    iso_engine_unlock(&net->engine);
    return !stream;
}

void iso_net_expect_answers(struct iso_net *net)
{
    __atomic_store_n(&net->engine.liveness.expects_answers, true, __ATOMIC_RELAXED);
}

void iso_net_expect_silence(struct iso_net *net)
{
    __atomic_store_n(&net->engine.liveness.expects_silence, true, __ATOMIC_RELAXED);
}

bool iso_net_is_held_here(const struct iso_net *net, const struct iso_lane *lane)
{
    return __atomic_load_n(&net->engine.holder, __ATOMIC_RELAXED) == &iso_this_thread ||
           iso_biased_is_held_here(&lane->lock);
}

bool iso_net_is_moving(struct iso_net *net)
{
    struct iso_engine *engine = &net->engine;
    iso_engine_lock(engine);
    bool is_moving = net->pacing.holding_count > 0 || iso_streams_are_delivering(&engine->streams);
    iso_engine_transmit(engine);
    iso_engine_unlock(engine);
    return is_moving;
}

void iso_net_flush(struct iso_net *net, bool if_idle)
{
    iso_pacing_flush(&net->pacing, if_idle);
}

void iso_net_poll(struct iso_net *net, bool will_go_on)
{
    iso_engine_poll(&net->engine, will_go_on);
}

void iso_net_expect_wait(struct iso_net *net)
{
    if (!iso_engine_hands_back(&net->engine))
        return;
    iso_engine_lock(&net->engine);
    iso_engine_take_over(&net->engine);
    iso_engine_unlock(&net->engine);
}

void iso_net_end_wait(struct iso_net *net)
{
    if (!iso_engine_hands_back(&net->engine))
        return;
    iso_engine_lock(&net->engine);
    iso_engine_hand_back(&net->engine);
    iso_engine_unlock(&net->engine);
}

uint64_t iso_net_events(const struct iso_net *net)
{
    return __atomic_load_n(&net->engine.streams.events, __ATOMIC_RELAXED);
}

struct iso_net_counts iso_net_count(struct iso_net *net)
{
    iso_engine_lock(&net->engine);
    struct iso_net_counts counts = {net->engine.streams.counters,
                                    .peak_batch_bytes = net->engine.streams.pool.peak_bytes};
    size_t most = 0;
    for (const struct iso_stream *stream = net->engine.streams.all; stream; stream = stream->next) {
        size_t incomplete = stream->transfers;
        for (const struct iso_batch *batch = stream->oldest; batch; batch = batch->next)
            incomplete += batch->pending.completion != NULL;
        counts.streams++;
        counts.incomplete += incomplete;
        counts.incomplete_peers += incomplete > 0;
        counts.busiest_pe = incomplete > most ? stream->pe : counts.busiest_pe;
        most = iso_max(most, incomplete);
    }
    iso_engine_unlock(&net->engine);
    return counts;
}

struct iso_pacing *iso_net_pacing(struct iso_net *net)
{
    return &net->pacing;
}

int iso_net_counterpart(const struct iso_net *net, int pe)
{
    return iso_routes_counterpart(&net->routes, pe);
}

void iso_net_ship_messages(struct iso_net *net, int pe, const void *messages, size_t bytes,
                           enum iso_counter reason)
{
    struct iso_streams *streams = &net->engine.streams;
    struct iso_batch *batch = iso_batch_take(&streams->pool, iso_batch_order_for(bytes));
    iso_batch_seal(batch, ISO_WIRE_MESSAGES, iso_wire_write(batch->body, messages, bytes),
                   iso_batch_end(batch));
    iso_stream_append(iso_stream_to(streams, pe), batch, reason);
}

void iso_net_count_stall(struct iso_net *net)
{
    iso_streams_count(&net->engine.streams, ISO_COUNT_CREDIT_STALLS);
}
