/* The transport's lock, and waiting without it. */
#include "base/os.h"
#include "transport/state.h"

ISO_THREAD_LOCAL char iso_net_thread_mark;

void iso_net_lock_contended(void)
{
    struct iso_backoff backoff = {0};
    __atomic_fetch_add(&iso_net.contenders, 1, __ATOMIC_RELAXED); /* pollers give way */
    while (!iso_net_try_lock())
        iso_backoff_step(&backoff);
    __atomic_fetch_sub(&iso_net.contenders, 1, __ATOMIC_RELAXED);
}

void iso_net_freeze(void)
{
    /* If the holder never lets go, it is not doing anything either. */
    __atomic_fetch_add(&iso_net.contenders, 1, __ATOMIC_RELAXED);
    for (int tries = 0; tries < 200 && !iso_net_try_lock(); tries++)
        iso_nap(ISO_MS);
}

bool iso_net_is_held_here(void)
{
    return ISO_PEEK(iso_net.holder) == &iso_net_thread_mark;
}

void iso_net_wait_step(struct iso_backoff *backoff)
{
    if (iso_net_progress_for_thread()) {
        iso_backoff_reset(backoff);
        if (!ISO_PEEK(iso_net.contenders))
            return;
    }
    iso_net_unlock();
    iso_backoff_step(backoff);
    iso_net_lock();
}

void iso_net_poll(void)
{
    if (ISO_PEEK(iso_net.contenders) || !iso_net_try_lock())
        return;
    iso_net_progress_for_thread();
    iso_net_unlock();
}

void iso_net_glance(void)
{
    if (ISO_PEEK(iso_net.issued_since_glance))
        ISO_POKE(iso_net.issued_since_glance, false);
    else if (ISO_PEEK(iso_net.open_batches))
        iso_net_flush();
    iso_net_poll();
}

uint64_t iso_net_activity(void)
{
    return ISO_PEEK(iso_net.activity);
}
