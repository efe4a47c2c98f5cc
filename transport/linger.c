#include "transport/linger.h"

#include "base/os.h"
#include "transport/engine.h"

/* Beside a longer absence, a wake-up costs little. */
#define LONGEST_LINGER (400 * ISO_US)

/* A thread that calls again this soon after its answer had nothing else to do. */
#define PROMPT (5 * ISO_US)

#define MOST_DOUBT 1024

/* After this many turns, one without lingering shows whether the thread would still stay away. */
#define LONGEST_RUN 256

enum outcome {
    DID_NOT_LINGER,
    ANSWERED,
    TIMED_OUT
};

static ISO_THREAD_LOCAL struct {
    struct {
        bool is_open; /* and has had no wait */
        unsigned steps;
        uint64_t arrivals; /* the engine's count when it began */
        uint64_t left;     /* when its last step returned */
        enum outcome outcome;
    } turn;
    struct {
        unsigned steps;
        uint64_t arrivals; /* the fewest in a turn */
        uint64_t absence;
        unsigned repeats;
    } pattern;
    unsigned doubt; /* the repeats after which it lingers, less one */
} thread;

static void learn(uint64_t arrivals, uint64_t absence)
{
    if (thread.turn.outcome == ANSWERED && absence < PROMPT) {
        thread.doubt -= thread.doubt > 0;
        if (++thread.pattern.repeats > thread.doubt + LONGEST_RUN)
            thread.pattern.repeats = thread.doubt;
    } else if (thread.turn.outcome != DID_NOT_LINGER) {
        thread.doubt = (unsigned)iso_min(2 * thread.doubt + 1, MOST_DOUBT);
        thread.pattern.steps = thread.pattern.repeats = 0;
    } else if (arrivals > 0 && thread.turn.steps == thread.pattern.steps) {
        thread.pattern.arrivals = iso_min(thread.pattern.arrivals, arrivals);
        thread.pattern.absence = absence;
        thread.pattern.repeats++;
    } else {
        thread.pattern.steps = arrivals > 0 ? thread.turn.steps : 0;
        thread.pattern.arrivals = arrivals;
        thread.pattern.repeats = 0;
    }
}

void iso_linger_begin_turn(const struct iso_engine *engine)
{
    uint64_t arrivals = iso_engine_arrivals(engine);
    if (thread.turn.is_open && thread.turn.steps > 0)
        learn(arrivals - thread.turn.arrivals, iso_engine_now(engine) - thread.turn.left);
    else
        thread.pattern.steps = thread.pattern.repeats = 0;
    thread.turn.is_open = true;
    thread.turn.steps = 0;
    thread.turn.arrivals = arrivals;
    thread.turn.outcome = DID_NOT_LINGER;
}

void iso_linger_note_wait(void)
{
    thread.turn.is_open = false;
}

struct linger {
    const struct iso_engine *engine;
    uint64_t deadline;
};

static bool is_answered(const struct iso_engine *engine)
{
    return iso_engine_arrivals(engine) - thread.turn.arrivals >= thread.pattern.arrivals;
}

static bool is_over(void *subject)
{
    const struct linger *linger = subject;
    return is_answered(linger->engine) || iso_engine_now(linger->engine) >= linger->deadline;
}

void iso_linger_after_step(struct iso_engine *engine)
{
    if (!thread.turn.is_open)
        return;
    thread.turn.left = iso_engine_now(engine);
    uint64_t longest = 2 * thread.pattern.absence;
    if (++thread.turn.steps != thread.pattern.steps || thread.pattern.repeats <= thread.doubt ||
        longest < PROMPT || longest > LONGEST_LINGER || is_answered(engine))
        return;
    iso_engine_lock(engine);
    iso_engine_wait(engine, is_over, &(struct linger){engine, thread.turn.left + longest});
    thread.turn.outcome = is_answered(engine) ? ANSWERED : TIMED_OUT;
    iso_engine_end_polling(engine);
    iso_engine_unlock(engine);
    thread.turn.left = iso_engine_now(engine);
}
