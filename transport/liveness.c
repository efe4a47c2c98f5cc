#include "transport/liveness.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/os.h"
#include "transport/allocate.h"
#include "transport/tuning.h"

#define A_CENTURY (ISO_SECOND * 3600 * 24 * 36500)

iso_status iso_liveness_open(struct iso_liveness *liveness,
                             const struct iso_liveness_config *config, struct iso_streams *streams,
                             const struct iso_routes *routes, uint64_t now)
{
    /* Only the rounds find what such a link has lost. */
    uint64_t timeout = !config->timeout && streams->config.link->limits.misses_losses
                           ? A_CENTURY
                           : config->timeout;
    uint64_t period = iso_min(timeout / ISO_ROUNDS_PER_TIMEOUT, ISO_LONGEST_ROUND);
    *liveness = (struct iso_liveness){*config,
                                      streams,
                                      routes,
                                      period,
                                      .next_round = period ? now + period : ISO_FOREVER,
                                      .next_retry = ISO_FOREVER};
    liveness->config.timeout = timeout;
    liveness->node_heard = calloc(routes->nodes, sizeof *liveness->node_heard);
    return liveness->node_heard ? ISO_OK
                                : iso_fail("malloc has no memory for %u nodes", routes->nodes);
}

void iso_liveness_close(struct iso_liveness *liveness)
{
    free(liveness->node_heard);
    liveness->node_heard = NULL;
}

static bool expects_silence(const struct iso_liveness *liveness)
{
    return __atomic_load_n(&liveness->expects_silence, __ATOMIC_RELAXED);
}

static _Noreturn void lose(const struct iso_liveness *liveness, const struct iso_stream *stream,
                           const char *why)
{
    char host[256];
    liveness->config.host_of(stream->pe, host, sizeof host);
    struct iso_link *link = liveness->streams->config.link;
    struct iso_text tried = {0};
    if (link->ops->locate)
        link->ops->locate(link, stream->pe, &tried);
    const char *failure = stream->failure;
    if (failure && tried.length && strstr(failure, tried.chars))
        tried.chars[0] = '\0';
    iso_fatal_network("lost PE %d on %s: %s%s%s%s%s", stream->pe, host, why,
                      tried.chars[0] ? "; tried " : "", tried.chars,
                      failure ? "; the last error was " : "", failure ? failure : "");
}

void iso_liveness_lose_data(const struct iso_liveness *liveness, int pe)
{
    if (!expects_silence(liveness))
        lose(liveness, iso_stream_to(liveness->streams, pe),
             "the connection broke during a transfer by RMA; the PE has died, or the "
             "network has failed");
}

void iso_liveness_note_failure(struct iso_liveness *liveness, int pe, const char *cause,
                               uint64_t now)
{
    struct iso_stream *stream = iso_stream_to(liveness->streams, pe);
    if (expects_silence(liveness)) {
        stream->has_failed = true;
        return;
    }
    iso_debug("the connection to PE %d has failed: %s", pe, cause);
    free(stream->failure);
    stream->failure = strdup(cause);
    stream->has_failed = true;
    liveness->next_retry =
        iso_min(liveness->next_retry, now + (stream->is_heard ? 0 : ISO_RETRY_AFTER));
}

static unsigned rounds_in(const struct iso_liveness *liveness, uint64_t time)
{
    return (unsigned)((time + liveness->period - 1) / liveness->period);
}

static void probe(struct iso_liveness *liveness, struct iso_stream *stream)
{
    uint64_t timeout = liveness->config.timeout;
    unsigned limit = (unsigned)(timeout / liveness->period);
    uint64_t node_silence =
        liveness->round - liveness->node_heard[iso_routes_node_of(liveness->routes, stream->pe)];
    /* A peer that cannot be connected to is lost even if its neighbours speak. */
    if (++stream->silent_rounds >= limit && (node_silence + 1 >= limit || stream->failure) &&
        !(liveness->config.postpones_loss && liveness->config.postpones_loss(stream->pe))) {
        char why[200];
        snprintf(why, sizeof why,
                 "no answer within ISOHEAP_PEER_TIMEOUT=%" PRIu64 " seconds; its host or the "
                 "network has failed, or a debugger has stopped it (0 waits for ever)",
                 timeout / ISO_SECOND);
        lose(liveness, stream, why);
    }
    unsigned patience = rounds_in(liveness, iso_min(timeout / 2, ISO_LONGEST_SILENCE));
    if (stream->silent_rounds >= patience &&
        (stream->silent_rounds - patience) % rounds_in(liveness, ISO_TIME_TO_CONNECT) == 0)
        iso_stream_reconnect(stream, stream->generation + 1);
    stream->must_ask = true;
    iso_stream_make_due(stream);
}

/* A peer that answers, but not about the batches that it was sent, has missed one. In case it is
 * only slow, they are sent again less and less often. */
static void resend_if_stalled(struct iso_stream *stream)
{
    if (stream->acknowledged == stream->sent || stream->acknowledged != stream->stalled_at)
        stream->stalled_rounds = 0;
    else if (++stream->stalled_rounds >= ISO_STALLED_ROUNDS &&
             iso_is_power_of_two(stream->stalled_rounds))
        iso_stream_reconnect(stream, stream->generation + 1);
    stream->stalled_at = stream->acknowledged;
}

static void run_round(struct iso_liveness *liveness)
{
    struct iso_streams *streams = liveness->streams;
    struct iso_link *link = streams->config.link;
    int ring_pe = liveness->config.ring_pe;
    if (ring_pe >= 0)
        iso_stream_to(streams, ring_pe);
    liveness->round++;
    for (struct iso_stream *stream = streams->all; stream; stream = stream->next) {
        bool is_moving = link->ops->is_moving && link->ops->is_moving(link, stream->pe);
        if (stream->messages == 0 && !is_moving)
            continue;
        stream->messages = stream->silent_rounds = 0;
        if (link->limits.misses_losses)
            resend_if_stalled(stream);
        liveness->node_heard[iso_routes_node_of(liveness->routes, stream->pe)] = liveness->round;
        free(stream->failure);
        stream->failure = NULL;
    }
    for (struct iso_stream *stream = streams->all; stream; stream = stream->next) {
        if (stream->oldest || stream->transfers > 0 || stream->awaits_room || stream->pe == ring_pe)
            probe(liveness, stream);
        else
            stream->silent_rounds = 0;
        if (link->ops->close_replaced && iso_stream_is_held_by_old_connection(stream))
            link->ops->close_replaced(link, stream->pe);
        /* Even unasked: on a slow link, the peer's question may be queued behind its data. */
        if (stream->told < stream->received)
            iso_stream_make_due(stream);
    }
}

uint64_t iso_liveness_deadline(const struct iso_liveness *liveness)
{
    return iso_min(liveness->next_round, liveness->next_retry);
}

void iso_liveness_check(struct iso_liveness *liveness, uint64_t now)
{
    if (now >= liveness->next_retry) {
        liveness->next_retry = ISO_FOREVER;
        for (struct iso_stream *stream = liveness->streams->all; stream; stream = stream->next)
            if (stream->has_failed && !expects_silence(liveness))
                iso_stream_reconnect(stream, stream->generation + 1);
    }
    if (now >= liveness->next_round) {
        liveness->next_round = now + liveness->period;
        if (__atomic_load_n(&liveness->expects_answers, __ATOMIC_RELAXED) &&
            !expects_silence(liveness))
            run_round(liveness);
    }
}
