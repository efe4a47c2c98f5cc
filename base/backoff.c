#include "base/backoff.h"

#include <sched.h>

#include "base/arith.h"
#include "base/os.h"

/* Too quick for another task to have run. */
#define UNWANTED_YIELD ISO_US

/* A yield that takes this long went to a task that only computes, for a whole time slice. */
#define SLOW_YIELD (700 * ISO_US)

/* After this long, one yield finds out whether that task is still there, for under 1% of the time.
 */
#define LONGEST_NAPPING (100 * ISO_MS)

/* More take longer naps, or their waking would fill the CPU. */
#define SLEEPERS_PER_CPU 4

/* The progress thread or the kernel's network code may want the core, but should seldom find a
 * message waiting for a yield to return. So this many polls follow one that nobody wanted. */
#define POLLS_PER_YIELD 16

struct iso_backoff_policy iso_backoff_policy = {.yield_for = ISO_MS, .nap_factor = 1};
ISO_THREAD_LOCAL uint64_t iso_time_waited;

void iso_backoff_configure(unsigned pes_per_cpu, bool networked, bool timed)
{
    bool oversubscribed = pes_per_cpu > 1;
    iso_backoff_policy = (struct iso_backoff_policy){
        .spins = oversubscribed || networked ? 0 : 1000,
        .polls_per_yield = networked && !oversubscribed ? POLLS_PER_YIELD : 0,
        .yield_for = oversubscribed ? 2 * ISO_MS : 50 * ISO_MS,
        .spin_when_napping = networked ? 40 * ISO_US : 2 * ISO_US,
        .nap_factor = (unsigned)iso_max(pes_per_cpu / SLEEPERS_PER_CPU, 1),
        .timed = timed,
    };
}

/* A yield to a task that only computes loses a whole time slice, while a sleeper gets the core back
 * when it wakes. So after a slow yield, nap instead for a while, which doubles as long as yields
 * stay slow. Threads share this without a lock, as any value of it is harmless. */
static struct {
    uint64_t until;
    uint64_t length;
} napping;

/* Returns whether it yielded, and found that nobody wanted the core. */
static bool yield_or_sleep(uint64_t now, uint64_t idle)
{
    uint64_t until = __atomic_load_n(&napping.until, __ATOMIC_RELAXED);
    if (now < until) {
        if (idle > iso_backoff_policy.spin_when_napping)
            iso_nap(ISO_US); /* which the timer's slack makes about 50 */
        return false;
    }
    sched_yield();
    uint64_t after = iso_now();
    if (after - now < SLOW_YIELD)
        return after - now < UNWANTED_YIELD;
    uint64_t length = __atomic_load_n(&napping.length, __ATOMIC_RELAXED);
    length = now - until < length ? iso_min(2 * length, LONGEST_NAPPING) : SLOW_YIELD;
    __atomic_store_n(&napping.length, length, __ATOMIC_RELAXED);
    __atomic_store_n(&napping.until, after + length, __ATOMIC_RELAXED);
    return false;
}

/* Nobody can wake a sleeper, as a put is only a store. So it oversleeps by about 1%. */
uint64_t iso_backoff_nap(uint64_t idle)
{
    return iso_min(iso_min(idle / 128, ISO_MS) * iso_backoff_policy.nap_factor, idle / 4);
}

void iso_backoff_step_slowly(struct iso_backoff *backoff)
{
    if (backoff->polls_left > 0) {
        backoff->polls_left--;
        return;
    }
    uint64_t now = iso_now();
    if (!backoff->began)
        backoff->began = now;
    if (!backoff->idle_since)
        backoff->idle_since = now;
    backoff->waited = now - backoff->began;

    uint64_t idle = now - backoff->idle_since;
    backoff->sleeping = idle > iso_backoff_policy.yield_for;
    if (backoff->spins < iso_backoff_policy.spins)
        backoff->spins++;
    else if (backoff->sleeping)
        iso_nap(iso_backoff_nap(idle));
    else if (yield_or_sleep(now, idle))
        backoff->polls_left = iso_backoff_policy.polls_per_yield;
}

void iso_backoff_account(const struct iso_backoff *backoff)
{
    if (backoff->began)
        iso_time_waited += iso_now() - iso_max(backoff->began, backoff->accounted);
}

void iso_backoff_skip(struct iso_backoff *backoff)
{
    backoff->accounted = iso_now();
}
