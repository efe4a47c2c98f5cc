/* The engine owns the link and the streams, and one lock for both. That is taken for each batch
 * rather than each operation, after any sender's, and is never held through a wait.
 *
 * Whoever waits polls the link. The rest of the time the progress thread listens to it, and serves
 * peers while the program computes. It must not listen while the program polls, or every arrival
 * would wake it for nothing. So a poller takes the link over, and a timer hands it back. If that
 * turns out to have kept a peer waiting, the next waits hand it back themselves as they end. */
#ifndef ISO_ENGINE_H
#define ISO_ENGINE_H

#include <errno.h>

#include "base/annotate.h"
#include "base/cancellation.h"
#include "transport/biased_lock.h"
#include "transport/liveness.h"
#include "transport/ticket.h"
#include "transport/wakeup.h"

/* Called at most ISO_TICK apart while it returns true. */
struct iso_ticker {
    void *owner;
    bool (*tick)(void *owner, uint64_t now);
};

struct iso_engine {
    const void *holder; /* the lock */
    int cancellation;   /* these two are the holder's own, which a link's calls must not touch */
    int error;
    unsigned contenders;
    bool is_reserved; /* for the progress thread, which goes first */

    uint64_t (*now)(void);
    struct iso_link *link;
    struct iso_streams streams;
    struct iso_liveness liveness;
    struct iso_wakeup wakeup;
    struct iso_ticker ticker;
    bool needs_tick;
    uint64_t next_tick;     /* at the earliest */
    uint64_t last_poll;     /* by one of the program's threads */
    uint64_t poll_interval; /* of the thread, on a link that has no descriptor */
    unsigned hand_backs;    /* waits that are yet to hand the link back as they end */

    pthread_t thread;
    bool thread_runs;
    bool thread_must_stop;
    void (*place_thread)(void);
};

void iso_engine_lock_contended(struct iso_engine *engine);

static inline bool iso_engine_try_lock(struct iso_engine *engine)
{
    const void *nobody = NULL;
    if (!__atomic_compare_exchange_n(&engine->holder, &nobody, &iso_this_thread, false,
                                     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return false;
    iso_annotate_acquire(engine);
    engine->cancellation = iso_cancellation_disable();
    engine->error = errno;
    return true;
}

static inline void iso_engine_lock(struct iso_engine *engine)
{
    if (ISO_UNLIKELY(__atomic_load_n(&engine->is_reserved, __ATOMIC_RELAXED) ||
                     !iso_engine_try_lock(engine)))
        iso_engine_lock_contended(engine);
}

static inline void iso_engine_unlock(struct iso_engine *engine)
{
    errno = engine->error;
    iso_cancellation_restore(&engine->cancellation);
    iso_annotate_release(engine);
    __atomic_store_n(&engine->holder, NULL, __ATOMIC_RELEASE);
}

/* These need the lock. */

/* Hands the link what is due, and sees to it that somebody will finish the sending. */
void iso_engine_transmit(struct iso_engine *engine);

void iso_engine_request_tick(struct iso_engine *engine);

/* The caller is about to wait, so what arrives from now on need not wake the progress thread. */
void iso_engine_take_over(struct iso_engine *engine);

/* The program may now stay away, and spin on its own memory. */
void iso_engine_hand_back(struct iso_engine *engine);

/* A ticket that is due once anything more has happened. */
struct iso_ticket iso_engine_next_event(struct iso_engine *engine, enum iso_ticket_kind kind,
                                        int pe);

/* One for the completion of that batch, which this asks for. */
struct iso_ticket iso_engine_await_batch(struct iso_engine *engine, enum iso_ticket_kind kind,
                                         struct iso_stream *stream, uint64_t number);

/* For progress.c. Returns whether the thread may sleep. */
bool iso_engine_serve(struct iso_engine *engine, bool timer_ran_out);

/* The link's listener, whose owner is the streams. */
void iso_engine_note_failure(void *streams, int pe, const char *cause);

/* This takes the lock, unless another thread has or wants it. */
void iso_engine_poll(struct iso_engine *engine, bool will_go_on);

/* Whether waits hand the link back as they end. Needs no lock. */
static inline bool iso_engine_hands_back(const struct iso_engine *engine)
{
    return __atomic_load_n(&engine->hand_backs, __ATOMIC_RELAXED) > 0;
}

/* progress.c; without the lock. */
iso_status iso_engine_start_thread(struct iso_engine *engine, void (*place_thread)(void));
void iso_engine_stop_thread(struct iso_engine *engine);

#endif
