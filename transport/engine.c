#include "transport/engine.h"

#include "base/assert.h"
#include "base/backoff.h"
#include "base/os.h"
#include "transport/tuning.h"

static bool is_wanted(const struct iso_engine *engine)
{
    return __atomic_load_n(&engine->contenders, __ATOMIC_RELAXED) ||
           __atomic_load_n(&engine->is_reserved, __ATOMIC_RELAXED);
}

static inline bool is_locked_here(const struct iso_engine *engine)
{
    return __atomic_load_n(&engine->holder, __ATOMIC_RELAXED) == &iso_this_thread;
}

void iso_engine_lock_contended(struct iso_engine *engine)
{
    struct iso_backoff backoff = {0};
    ISO_ASSERT(!is_locked_here(engine));
    __atomic_fetch_add(&engine->contenders, 1, __ATOMIC_RELAXED); /* pollers give way */
    while (__atomic_load_n(&engine->is_reserved, __ATOMIC_RELAXED) || !iso_engine_try_lock(engine))
        iso_backoff_step(&backoff);
    __atomic_fetch_sub(&engine->contenders, 1, __ATOMIC_RELAXED);
}

static bool is_being_polled(const struct iso_engine *engine, uint64_t now)
{
    return !engine->wakeup.is_listening && engine->last_poll &&
           now < engine->last_poll + ISO_STILL_POLLING;
}

/* A link may try again with no event. */
static bool is_sending(const struct iso_engine *engine)
{
    return engine->streams.sends > 0 || engine->streams.transfers > 0 || engine->streams.refused;
}

/* When the thread must next run, if nothing arrives. */
static uint64_t deadline_from(const struct iso_engine *engine, uint64_t now)
{
    uint64_t wait = ISO_FOREVER - now;
    if (engine->needs_tick || is_sending(engine))
        wait = ISO_TICK;
    else if (!engine->wakeup.is_listening)
        wait = 2 * ISO_TICK;
    if (engine->link->descriptor < 0 && !is_being_polled(engine, now))
        wait = iso_min(wait, iso_max(engine->poll_interval, ISO_SHORTEST_POLL_INTERVAL));
    if (engine->link->limits.misses_events)
        wait = iso_min(wait, ISO_LONGEST_POLL_INTERVAL);
    return iso_min(now + wait, iso_liveness_deadline(&engine->liveness));
}

static void bring_timer_forward(struct iso_engine *engine, uint64_t now)
{
    uint64_t deadline = deadline_from(engine, now);
    if (deadline < engine->wakeup.deadline)
        iso_wakeup_set_timer(&engine->wakeup, now, deadline);
}

static void do_timed_work(struct iso_engine *engine, uint64_t now)
{
    if (engine->needs_tick && now >= engine->next_tick) {
        engine->next_tick = now + ISO_TICK - ISO_EARLY_TICK;
        engine->needs_tick = engine->ticker.tick(engine->ticker.owner, now);
    }
    iso_liveness_check(&engine->liveness, now);
    iso_streams_retry(&engine->streams);
    uint64_t deadline = deadline_from(engine, now);
    if (engine->needs_tick)
        deadline = iso_min(deadline, engine->next_tick + ISO_EARLY_TICK);
    if (deadline != engine->wakeup.deadline || deadline <= now)
        iso_wakeup_set_timer(&engine->wakeup, now, deadline);
}

void iso_engine_transmit(struct iso_engine *engine)
{
    ISO_ASSERT(is_locked_here(engine));
    iso_streams_transmit(&engine->streams);
    if (is_sending(engine))
        bring_timer_forward(engine, engine->now());
}

void iso_engine_request_tick(struct iso_engine *engine)
{
    ISO_ASSERT(is_locked_here(engine));
    if (engine->needs_tick)
        return;
    uint64_t now = engine->now();
    engine->needs_tick = true;
    engine->next_tick = now;
    bring_timer_forward(engine, now);
}

void iso_engine_note_failure(void *streams, int pe, const char *cause)
{
    struct iso_engine *engine =
        (struct iso_engine *)((char *)streams - offsetof(struct iso_engine, streams));
    uint64_t now = engine->now();
    iso_liveness_note_failure(&engine->liveness, pe, cause, now);
    bring_timer_forward(engine, now);
}

static bool poll_link(struct iso_engine *engine)
{
    ISO_ASSERT(is_locked_here(engine));
    bool happened = engine->link->ops->poll(engine->link);
    if (happened) {
        iso_streams_note_event(&engine->streams);
        iso_streams_retry(&engine->streams);
    }
    iso_engine_transmit(engine);
    return happened;
}

void iso_engine_take_over(struct iso_engine *engine)
{
    engine->last_poll = engine->now();
    if (engine->wakeup.is_listening) {
        iso_wakeup_listen(&engine->wakeup, false);
        bring_timer_forward(engine, engine->last_poll);
    }
}

/* Fails if the link has more to do first. */
static bool try_to_listen(struct iso_engine *engine)
{
    if (engine->link->descriptor < 0 || !engine->link->ops->arm(engine->link))
        return false;
    iso_wakeup_listen(&engine->wakeup, true);
    return true;
}

void iso_engine_hand_back(struct iso_engine *engine)
{
    if (engine->hand_backs == 0 || engine->wakeup.is_listening)
        return;
    __atomic_store_n(&engine->hand_backs, engine->hand_backs - 1, __ATOMIC_RELAXED);
    if (try_to_listen(engine))
        return;
    poll_link(engine);
    if (try_to_listen(engine))
        return;
    uint64_t now = engine->now();
    engine->last_poll = 0;
    iso_wakeup_set_timer(&engine->wakeup, now, now + ISO_SHORTEST_POLL_INTERVAL);
}

bool iso_engine_serve(struct iso_engine *engine, bool timer_ran_out)
{
    uint64_t now = engine->now();
    bool may_sleep = true;
    if (!is_being_polled(engine, now)) {
        uint64_t arrivals = engine->streams.arrivals;
        bool happened = poll_link(engine);
        bool was_away_long =
            engine->last_poll && now >= engine->last_poll + ISO_TICK - ISO_EARLY_TICK;
        if (was_away_long && !engine->wakeup.is_listening && engine->streams.arrivals != arrivals)
            __atomic_store_n(&engine->hand_backs, ISO_HAND_BACKS, __ATOMIC_RELAXED);
        engine->poll_interval =
            happened ? 0 : iso_min(2 * engine->poll_interval + ISO_US, ISO_LONGEST_POLL_INTERVAL);
        may_sleep = engine->link->descriptor < 0 ? !happened : try_to_listen(engine);
    }
    if (timer_ran_out || now >= engine->wakeup.deadline)
        do_timed_work(engine, now);
    return may_sleep;
}

void iso_engine_poll(struct iso_engine *engine, bool will_go_on)
{
    if (is_wanted(engine) || !iso_engine_try_lock(engine))
        return;
    if (will_go_on || engine->hand_backs == 0 || !engine->wakeup.is_listening) {
        iso_engine_take_over(engine);
        if (engine->last_poll + ISO_EARLY_TICK >= engine->wakeup.deadline)
            do_timed_work(engine, engine->last_poll);
    }
    poll_link(engine);
    if (!will_go_on)
        iso_engine_hand_back(engine);
    iso_engine_unlock(engine);
}

struct iso_ticket iso_engine_next_event(struct iso_engine *engine, enum iso_ticket_kind kind,
                                        int pe)
{
    ISO_ASSERT(is_locked_here(engine));
    struct iso_ticket ticket = {&engine->streams.events, engine->streams.events + 1, kind, pe};
    iso_engine_transmit(engine);
    return ticket;
}

struct iso_ticket iso_engine_await_batch(struct iso_engine *engine, enum iso_ticket_kind kind,
                                         struct iso_stream *stream, uint64_t number)
{
    iso_stream_ask(stream, number);
    if (engine->wakeup.is_listening)
        iso_engine_take_over(engine);
    iso_engine_transmit(engine);
    return (struct iso_ticket){&stream->completed, number, kind, stream->pe};
}
