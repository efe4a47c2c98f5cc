/* A lock that its usual holder takes with plain loads and stores. The first thread to take it many
 * times running becomes its *owner*. Any other thread must first revoke that bias, and pays for
 * the barrier that the owner skips, with membarrier(2). The lock is then a spin lock until the
 * owner has had another long run. Where the kernel lacks that call, it always is. */
#ifndef ISO_BIASED_LOCK_H
#define ISO_BIASED_LOCK_H

#include <stdbool.h>

#include "base/compiler.h"

/* Its address names the calling thread. */
extern ISO_THREAD_LOCAL char iso_this_thread ISO_HIDDEN;

/* The states. Each of two observers has a bit that says "taken since you last asked". */
enum iso_lock_use {
    ISO_USE_SINCE_TICK = 1,
    ISO_USE_SINCE_TEST = 2,
    ISO_USE_RECENT = ISO_USE_SINCE_TICK | ISO_USE_SINCE_TEST,
    ISO_USE_INSIDE = 4,
};

/* Starts zeroed. */
struct iso_biased_lock {
    const void *biased_to;
    unsigned char owner_use; /* only the owner makes it ISO_USE_INSIDE */
    unsigned char other_use;
    bool is_shared; /* several threads have used it */
    unsigned run;
    const void *holder; /* of the spin lock, which guards the rest */
    const void *owner;
    const void *last_user;
};

static inline void iso_biased_leave(struct iso_biased_lock *lock)
{
    __atomic_store_n(&lock->owner_use, ISO_USE_RECENT, __ATOMIC_RELEASE);
}

/* Succeeds only for the owner, while it has the bias. */
static inline bool iso_biased_enter(struct iso_biased_lock *lock)
{
    if (ISO_UNLIKELY(__atomic_load_n(&lock->biased_to, __ATOMIC_RELAXED) != &iso_this_thread))
        return false;
    __atomic_store_n(&lock->owner_use, ISO_USE_INSIDE, __ATOMIC_RELAXED);
    __atomic_signal_fence(__ATOMIC_SEQ_CST); /* a revoker makes this a real fence */
    if (ISO_LIKELY(__atomic_load_n(&lock->biased_to, __ATOMIC_RELAXED)))
        return true;
    iso_biased_leave(lock);
    return false;
}

/* For any thread that uses what the lock guards. */
void iso_biased_lock(struct iso_biased_lock *lock);
void iso_biased_unlock(struct iso_biased_lock *lock);

/* For a thread that only tidies up, which never waits and does not count as a user. */
bool iso_biased_try_borrow(struct iso_biased_lock *lock);
void iso_biased_give_back(struct iso_biased_lock *lock);

/* These need no lock. */
bool iso_biased_was_used(struct iso_biased_lock *lock, enum iso_lock_use since);
bool iso_biased_is_used_here(const struct iso_biased_lock *lock);
bool iso_biased_is_held_here(const struct iso_biased_lock *lock);

#endif
