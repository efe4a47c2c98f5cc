/* The engine owns the link and the streams, and one lock for both. That is taken for each batch
 * rather than each operation, after any lane's, and is never held through a wait.
 *
 * Whoever waits polls the link. The rest of the time the progress thread listens to it, and serves
 * peers while the program computes. It must not listen while the program polls, or every arrival
 * would wake it for nothing. So a poller takes the link over, and a timer hands it back. If that
 * turns out to have kept a peer waiting, the next waits hand it back themselves as they end. */
#ifndef ISO_ENGINE_H
#define ISO_ENGINE_H

#include "transport/biased_lock.h"
#include "transport/liveness.h"
#include "transport/wakeup.h"

/* Called at most this long apart while it returns true. */
#define ISO_ENGINE_TICK ((uint64_t)420000)

struct iso_ticker {
    void *owner;
    bool (*tick)(void *owner, uint64_t now);
};

struct iso_engine {
    const void *holder; /* the lock */
    unsigned contenders;
    bool is_reserved; /* for the progress thread, which goes first */

    struct iso_link *link;
    struct iso_streams streams;
    struct iso_liveness liveness;
    struct iso_wakeup wakeup;
    struct iso_ticker ticker;
    bool needs_tick;
    uint64_t next_tick;     /* at the earliest */
    uint64_t last_poll;     /* by one of the program's threads */
    uint64_t poll_interval; /* of the thread, on a link that has no descriptor */
    unsigned eager_waits;   /* that are yet to hand the link back as they end */
    uint64_t activity;      /* changes whenever something happens; read without the lock */

    pthread_t thread;
    bool thread_runs;
    bool thread_must_stop;
    void (*place_thread)(void);
};

void iso_engine_lock_contended(struct iso_engine *engine);

static inline bool iso_engine_try_lock(struct iso_engine *engine)
{
    const void *nobody = NULL;
    return __atomic_compare_exchange_n(&engine->holder, &nobody, &iso_this_thread, false,
                                       __ATOMIC_ACQUIRE, __ATOMIC_RELAXED);
}

static inline void iso_engine_lock(struct iso_engine *engine)
{
    if (ISO_UNLIKELY(__atomic_load_n(&engine->is_reserved, __ATOMIC_RELAXED) ||
                     !iso_engine_try_lock(engine)))
        iso_engine_lock_contended(engine);
}

static inline void iso_engine_unlock(struct iso_engine *engine)
{
    __atomic_store_n(&engine->holder, NULL, __ATOMIC_RELEASE);
}

static inline uint64_t iso_engine_now(const struct iso_engine *engine)
{
    return engine->link->ops->now(engine->link);
}

/* How many batches of peers have been applied. */
static inline uint64_t iso_engine_arrivals(const struct iso_engine *engine)
{
    return __atomic_load_n(&engine->streams.batches_applied, __ATOMIC_RELAXED);
}

/* These need the lock. */

/* Hands the link what is due, and sees to it that somebody will finish the sending. */
void iso_engine_transmit(struct iso_engine *engine);

void iso_engine_request_tick(struct iso_engine *engine);

/* Polls until `is_over`, which is called with the lock. The caller holds no lane's lock. */
void iso_engine_wait(struct iso_engine *engine, bool (*is_over)(void *subject), void *subject);
void iso_engine_wait_for_zero(struct iso_engine *engine, unsigned *count);
void iso_engine_wait_for_batch(struct iso_engine *engine, struct iso_stream *stream,
                               uint64_t number);
void iso_engine_wait_for_scope(struct iso_engine *engine, struct iso_completion *completion,
                               struct iso_scope scope);

/* Takes the lock, and polls until the link has given back what `loans` counts. */
void iso_engine_await_loans(struct iso_engine *engine, unsigned *loans);

/* The program may now stay away, and spin on its own memory. */
void iso_engine_end_polling(struct iso_engine *engine);

/* For progress.c. `serve` returns whether the thread may sleep. */
bool iso_engine_serve(struct iso_engine *engine, bool timer_ran_out);
void iso_engine_note_failure(void *owner, int pe, unsigned generation, const char *cause);

/* These take the lock, unless another thread has or wants it. The caller holds no lane's. */
void iso_engine_poll(struct iso_engine *engine, bool will_go_on);

/* While waits hand the link back as they end, these take it over and hand it back. */
void iso_engine_enter(struct iso_engine *engine);
void iso_engine_leave(struct iso_engine *engine);

/* progress.c; without the lock. */
iso_status iso_engine_start_thread(struct iso_engine *engine, void (*place_thread)(void));
void iso_engine_stop_thread(struct iso_engine *engine);

#endif
