#include "transport/engine.h"

#include "base/assert.h"
#include "base/backoff.h"
#include "base/os.h"

#define TICK ISO_ENGINE_TICK

/* A poller does the timer's work this early and puts it off, as waking the thread takes the core.
 */
#define EARLY (TICK / 4)

/* A program that polled this lately is taken to be waiting still. */
#define STILL_POLLING (100 * ISO_US)

/* Handing the link back takes two system calls; this many cost about one wait for the timer. */
#define EAGER_WAITS 512

#define SHORTEST_POLL_INTERVAL (20 * ISO_US)
#define LONGEST_POLL_INTERVAL ISO_MS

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
           now < engine->last_poll + STILL_POLLING;
}

/* When the thread must next run, if nothing arrives. */
static uint64_t deadline_from(const struct iso_engine *engine, uint64_t now)
{
    uint64_t wait = ISO_FOREVER - now;
    if (engine->needs_tick || engine->streams.sends > 0 ||
        engine->streams.transfers > 0) /* a link may retry with no event */
        wait = TICK;
    else if (!engine->wakeup.is_listening)
        wait = 2 * TICK;
    if (engine->link->descriptor < 0 && !is_being_polled(engine, now))
        wait = iso_min(wait, iso_max(engine->poll_interval, SHORTEST_POLL_INTERVAL));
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
        engine->next_tick = now + TICK - EARLY;
        engine->needs_tick = engine->ticker.tick(engine->ticker.owner, now);
    }
    iso_liveness_check(&engine->liveness, now);
    iso_streams_transmit(&engine->streams);
    uint64_t deadline = deadline_from(engine, now);
    if (engine->needs_tick)
        deadline = iso_min(deadline, engine->next_tick + EARLY);
    if (deadline != engine->wakeup.deadline || deadline <= now)
        iso_wakeup_set_timer(&engine->wakeup, now, deadline);
}

void iso_engine_transmit(struct iso_engine *engine)
{
    ISO_ASSERT(is_locked_here(engine));
    iso_streams_transmit(&engine->streams);
    if (engine->streams.sends > 0 || engine->streams.transfers > 0)
        bring_timer_forward(engine, iso_engine_now(engine));
}

void iso_engine_request_tick(struct iso_engine *engine)
{
    ISO_ASSERT(is_locked_here(engine));
    if (engine->needs_tick)
        return;
    uint64_t now = iso_engine_now(engine);
    engine->needs_tick = true;
    engine->next_tick = now;
    bring_timer_forward(engine, now);
}

void iso_engine_note_failure(void *owner, int pe, unsigned generation, const char *cause)
{
    struct iso_engine *engine = owner;
    uint64_t now = iso_engine_now(engine);
    iso_liveness_note_failure(&engine->liveness, pe, generation, cause, now);
    bring_timer_forward(engine, now);
}

static bool poll_link(struct iso_engine *engine)
{
    ISO_ASSERT(is_locked_here(engine));
    bool happened = engine->link->ops->poll(engine->link);
    if (engine->streams.due)
        iso_engine_transmit(engine);
    if (happened)
        __atomic_store_n(&engine->activity, engine->activity + 1, __ATOMIC_RELAXED);
    return happened;
}

static uint64_t take_over(struct iso_engine *engine)
{
    uint64_t now = engine->last_poll = iso_engine_now(engine);
    if (engine->wakeup.is_listening) {
        iso_wakeup_listen(&engine->wakeup, false);
        bring_timer_forward(engine, now);
    }
    return now;
}

static bool take_over_and_poll(struct iso_engine *engine)
{
    uint64_t now = take_over(engine);
    if (now + EARLY >= engine->wakeup.deadline)
        do_timed_work(engine, now);
    return poll_link(engine);
}

/* Fails if the link has more to do first. */
static bool try_to_listen(struct iso_engine *engine)
{
    if (engine->link->descriptor < 0 || !engine->link->ops->arm(engine->link))
        return false;
    iso_wakeup_listen(&engine->wakeup, true);
    return true;
}

void iso_engine_end_polling(struct iso_engine *engine)
{
    if (engine->eager_waits == 0 || engine->wakeup.is_listening)
        return;
    __atomic_store_n(&engine->eager_waits, engine->eager_waits - 1, __ATOMIC_RELAXED);
    if (try_to_listen(engine))
        return;
    poll_link(engine);
    if (try_to_listen(engine))
        return;
    uint64_t now = iso_engine_now(engine);
    engine->last_poll = 0;
    iso_wakeup_set_timer(&engine->wakeup, now, now + SHORTEST_POLL_INTERVAL);
}

bool iso_engine_serve(struct iso_engine *engine, bool timer_ran_out)
{
    uint64_t now = iso_engine_now(engine);
    bool may_sleep = true;
    if (!is_being_polled(engine, now)) {
        uint64_t applied = engine->streams.batches_applied;
        bool happened = poll_link(engine);
        bool was_away_long = engine->last_poll && now >= engine->last_poll + TICK - EARLY;
        if (was_away_long && !engine->wakeup.is_listening &&
            engine->streams.batches_applied != applied)
            __atomic_store_n(&engine->eager_waits, EAGER_WAITS, __ATOMIC_RELAXED);
        engine->poll_interval =
            happened ? 0 : iso_min(2 * engine->poll_interval + ISO_US, LONGEST_POLL_INTERVAL);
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
    if (will_go_on || engine->eager_waits == 0 || !engine->wakeup.is_listening)
        take_over_and_poll(engine);
    else
        poll_link(engine);
    if (!will_go_on)
        iso_engine_end_polling(engine);
    iso_engine_unlock(engine);
}

void iso_engine_enter(struct iso_engine *engine)
{
    if (__atomic_load_n(&engine->eager_waits, __ATOMIC_RELAXED) == 0)
        return;
    iso_engine_lock(engine);
    take_over(engine);
    iso_engine_unlock(engine);
}

void iso_engine_leave(struct iso_engine *engine)
{
    if (__atomic_load_n(&engine->eager_waits, __ATOMIC_RELAXED) == 0)
        return;
    iso_engine_lock(engine);
    iso_engine_end_polling(engine);
    iso_engine_unlock(engine);
}

void iso_engine_wait(struct iso_engine *engine, bool (*is_over)(void *subject), void *subject)
{
    struct iso_backoff backoff = {0};
    while (!is_over(subject)) {
        iso_engine_transmit(engine);
        /* A sleeper leaves the link with the progress thread, which answers peers sooner. */
        bool happened = backoff.sleeping && engine->thread_runs ? poll_link(engine)
                                                                : take_over_and_poll(engine);
        if (happened)
            iso_backoff_reset(&backoff);
        if (happened && !is_wanted(engine))
            continue;
        iso_engine_unlock(engine);
        iso_backoff_step(&backoff);
        iso_engine_lock(engine);
    }
    iso_backoff_end(&backoff);
}

static bool is_zero(void *count)
{
    return *(const unsigned *)count == 0;
}

void iso_engine_wait_for_zero(struct iso_engine *engine, unsigned *count)
{
    iso_engine_wait(engine, is_zero, count);
}

void iso_engine_await_loans(struct iso_engine *engine, unsigned *loans)
{
    iso_engine_lock(engine);
    iso_engine_wait_for_zero(engine, loans);
    iso_engine_end_polling(engine);
    iso_engine_unlock(engine);
}

struct batch_wait {
    const struct iso_stream *stream;
    uint64_t number;
};

static bool batch_is_complete(void *subject)
{
    const struct batch_wait *wait = subject;
    return wait->stream->completed >= wait->number;
}

void iso_engine_wait_for_batch(struct iso_engine *engine, struct iso_stream *stream,
                               uint64_t number)
{
    iso_stream_ask(stream, number);
    if (engine->wakeup.is_listening) /* or an arrival during the send would wake the thread */
        take_over(engine);
    iso_engine_transmit(engine);
    iso_engine_wait(engine, batch_is_complete, &(struct batch_wait){stream, number});
}

struct scope_wait {
    const struct iso_completion *completion;
    struct iso_scope scope;
};

static bool scope_is_complete(void *subject)
{
    const struct scope_wait *wait = subject;
    return !iso_completion_next(wait->completion, &wait->scope, NULL);
}

void iso_engine_wait_for_scope(struct iso_engine *engine, struct iso_completion *completion,
                               struct iso_scope scope)
{
    scope.issued = completion->issued;
    for (const struct iso_pending *pending = NULL;
         (pending = iso_completion_next(completion, &scope, pending));)
        if (pending->stream)
            iso_stream_ask(pending->stream, pending->number);
    iso_engine_transmit(engine);
    iso_engine_wait(engine, scope_is_complete, &(struct scope_wait){completion, scope});
}
