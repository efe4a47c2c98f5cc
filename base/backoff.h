/* How every wait passes its time: spin, then yield the core, then sleep. */
#ifndef ISO_BACKOFF_H
#define ISO_BACKOFF_H

#include <stdbool.h>
#include <stdint.h>

#include "base/compiler.h"

struct iso_backoff_policy {
    unsigned spins; /* before the first yield */
    unsigned polls_per_yield;
    uint64_t yield_for;         /* before the first sleep */
    uint64_t spin_when_napping; /* before each nap that stands in for a yield */
    unsigned nap_factor;
    bool timed; /* add each wait to iso_time_waited */
};

extern struct iso_backoff_policy iso_backoff_policy ISO_HIDDEN;
extern ISO_THREAD_LOCAL uint64_t iso_time_waited ISO_HIDDEN;

/* Starts zeroed. */
struct iso_backoff {
    unsigned spins;
    unsigned polls_left; /* before the next yield */
    bool sleeping;
    uint64_t began;      /* 0 while it only spins, unless timed */
    uint64_t idle_since; /* 0 until the next yield */
    uint64_t accounted;  /* up to when it is in iso_time_waited; 0 for none of it */
    uint64_t waited;     /* since `began`, as of the latest step */
};

/* `pes_per_cpu` is the node's, rounded up. */
void iso_backoff_configure(unsigned pes_per_cpu, bool networked, bool timed);

/* How long a wait sleeps when nothing has happened for that long. */
uint64_t iso_backoff_nap(uint64_t idle);

void iso_backoff_step_slowly(struct iso_backoff *backoff);
void iso_backoff_account(const struct iso_backoff *backoff);
void iso_backoff_skip(struct iso_backoff *backoff);

static inline void iso_cpu_relax(void)
{
#if defined(__x86_64__)
    __builtin_ia32_pause();
#elif defined(__aarch64__)
    /* The hint serves a core's other threads. Most cores have none and ignore it, so isb pauses. */
    __asm__ volatile("yield\n\tisb" ::: "memory");
#endif
}

static inline void iso_backoff_step(struct iso_backoff *backoff)
{
    if (ISO_LIKELY(backoff->spins < iso_backoff_policy.spins && !iso_backoff_policy.timed)) {
        backoff->spins++;
        iso_cpu_relax();
    } else {
        iso_backoff_step_slowly(backoff);
    }
}

/* Something happened, so more is likely soon: stay awake. */
static inline void iso_backoff_reset(struct iso_backoff *backoff)
{
    backoff->sleeping = false;
    backoff->idle_since = 0;
}

/* These bracket other work in the middle of a wait, which does not count as waiting. */
static inline void iso_backoff_pause(struct iso_backoff *backoff)
{
    if (ISO_UNLIKELY(iso_backoff_policy.timed)) {
        iso_backoff_account(backoff);
        iso_backoff_skip(backoff);
    }
}

static inline void iso_backoff_resume(struct iso_backoff *backoff)
{
    if (ISO_UNLIKELY(iso_backoff_policy.timed))
        iso_backoff_skip(backoff);
}

static inline void iso_backoff_end(const struct iso_backoff *backoff)
{
    if (ISO_UNLIKELY(iso_backoff_policy.timed))
        iso_backoff_account(backoff);
}

#endif
