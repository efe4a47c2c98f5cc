/* Puts the transport's parts together. */
#include "transport/net.h"

#include <stdlib.h>

#include "base/os.h"
#include "transport/pacing.h"
#include "transport/rma.h"

struct iso_net {
    struct iso_engine engine;
    struct iso_node_memory memory;
    struct iso_routes routes;
    struct iso_rma rma;
    struct iso_lanes lanes;
    const struct iso_courier *courier;
};

static void receive(void *engine, const void *message, size_t bytes)
{
    iso_streams_receive(&((struct iso_engine *)engine)->streams, message, bytes);
}

static bool tick(void *owner, uint64_t now)
{
    struct iso_net *net = owner;
    bool holds_parcels = net->courier && net->courier->tick(now);
    return iso_pacing_tick(&net->lanes, now) || holds_parcels;
}

static iso_status assemble(struct iso_net *net, const struct iso_net_config *config)
{
    struct iso_engine *engine = &net->engine;
    struct iso_link *link = engine->link = config->link;
    link->listener = (struct iso_link_listener){engine, receive, iso_engine_note_failure};
    engine->ticker = (struct iso_ticker){net, tick};
    net->courier = config->courier;
    engine->wakeup.deadline = ISO_FOREVER;
    net->memory = config->memory;
    net->lanes = (struct iso_lanes){
        .engine = engine,
        .routes = &net->routes,
        .rma = link->has_rdma || !config->batching ? &net->rma : NULL,
        .batching = config->batching,
    };
    iso_rma_open(&net->rma, engine);

    struct iso_streams_config streams = {config->pe,           config->n_pes, config->token,
                                         config->first_number, link,          &net->memory,
                                         config->courier};
    struct iso_liveness_config liveness = {config->peer_timeout, config->ring_pe, config->host_of};
    if (iso_routes_open(&net->routes, config->pe, config->n_pes, config->node_of,
                        config->shared_regions) != ISO_OK ||
        iso_streams_open(&engine->streams, &streams) != ISO_OK ||
        iso_liveness_open(&engine->liveness, &liveness, &engine->streams, &net->routes,
                          iso_engine_now(engine)) != ISO_OK)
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
    while (!LIST_EMPTY(&net->lanes.holding))
        iso_lane_ship_all(LIST_FIRST(&net->lanes.holding));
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

void iso_net_complete_all(struct iso_net *net)
{
    struct iso_engine *engine = &net->engine;
    iso_engine_lock(engine);
    for (int tries = 0; tries < 20 && !iso_pacing_ship_every_lane(&net->lanes); tries++) {
        iso_engine_unlock(engine);
        iso_nap(ISO_MS);
        iso_engine_lock(engine);
    }
    for (struct iso_stream *stream = engine->streams.all; stream; stream = stream->next)
        iso_stream_ask(stream, stream->tracked);
    for (struct iso_stream *stream = engine->streams.all; stream; stream = stream->next) {
        iso_engine_wait_for_batch(engine, stream, stream->tracked);
        iso_engine_wait_for_zero(engine, &stream->transfers);
    }
    iso_engine_unlock(engine);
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
    bool is_moving = net->lanes.holding_count > 0 || iso_streams_are_delivering(&engine->streams);
    iso_engine_unlock(engine);
    return is_moving;
}

void iso_net_expect_wait(struct iso_net *net)
{
    iso_engine_enter(&net->engine);
}

void iso_net_begin_wait(struct iso_net *net)
{
    iso_pacing_note_wait(false);
    iso_pacing_flush(&net->lanes, false);
    if (net->courier)
        net->courier->flush(false);
}

void iso_net_poll(struct iso_net *net)
{
    iso_engine_poll(&net->engine, true);
}

void iso_net_end_wait(struct iso_net *net)
{
    iso_engine_leave(&net->engine);
}

void iso_net_test(struct iso_net *net)
{
    iso_pacing_flush(&net->lanes, true);
    if (net->courier)
        net->courier->flush(true);
    iso_engine_poll(&net->engine, false);
}

uint64_t iso_net_activity(const struct iso_net *net)
{
    return __atomic_load_n(&net->engine.activity, __ATOMIC_RELAXED);
}

struct iso_net_counts iso_net_count(struct iso_net *net)
{
    iso_engine_lock(&net->engine);
    struct iso_net_counts counts = {.peak_batch_bytes = net->engine.streams.pool.peak_bytes};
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

int iso_net_counterpart(const struct iso_net *net, int pe)
{
    return net->routes.paths[iso_routes_node_of(&net->routes, pe)].receiver;
}

void iso_net_add_parcel(struct iso_net *net, int pe, const void *parcel, size_t bytes)
{
    struct iso_streams *streams = &net->engine.streams;
    struct iso_batch *batch = iso_batch_take(&streams->pool, iso_batch_order_for(bytes));
    iso_batch_seal(batch, ISO_WIRE_PARCEL, iso_wire_write(batch->body, parcel, bytes),
                   iso_batch_end(batch));
    iso_stream_append(iso_stream_to(streams, pe), batch);
}

void iso_net_send_parcels(struct iso_net *net)
{
    iso_engine_transmit(&net->engine);
}

void iso_net_request_ticks(struct iso_net *net)
{
    iso_engine_lock(&net->engine);
    iso_engine_request_tick(&net->engine);
    iso_engine_unlock(&net->engine);
}
