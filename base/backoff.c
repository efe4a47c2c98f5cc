#include "base/backoff.h"

#include <sched.h>

#include "base/arith.h"
#include "base/os.h"

struct iso_backoff_policy iso_backoff_policy = {.yield_for = ISO_MS};
ISO_THREAD_LOCAL uint64_t iso_time_waited;

void iso_backoff_configure(bool crowded, bool networked, bool timed)
{
    /* A poll of the network costs as much as a yield, and the core may be wanted by the progress
     * thread or by the kernel's network code, so such a wait hardly spins. */
    iso_backoff_policy = (struct iso_backoff_policy){
        .spins = crowded     ? 0
                 : networked ? 4
                             : 1000,
        .yield_for = crowded ? 2 * ISO_MS : 50 * ISO_MS,
        .timed = timed,
    };
}

void iso_backoff_rest(struct iso_backoff *backoff)
{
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
    else if (!backoff->sleeping)
        sched_yield();
    else /* Nobody can wake a sleeper, as a put is only a store: oversleep by under 1%. */
        iso_nap(iso_min(idle / 128, ISO_MS));
}

void iso_backoff_account(const struct iso_backoff *backoff)
{
    if (backoff->began)
        iso_time_waited += iso_now() - backoff->began;
}
