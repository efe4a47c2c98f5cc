#include "transport/biased_lock.h"

#include <linux/membarrier.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/annotate.h"
#include "base/assert.h"
#include "base/backoff.h"
#include "base/log.h"
#include "transport/tuning.h"

ISO_THREAD_LOCAL char iso_this_thread;

static bool has_membarrier;

/* Registering takes microseconds while a process has one thread, and later many milliseconds. */
__attribute__((constructor)) static void register_for_membarrier(void)
{
    has_membarrier = syscall(SYS_membarrier, MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED, 0, 0) == 0;
}

static bool try_spin_lock(struct iso_biased_lock *lock)
{
    const void *nobody = NULL;
    if (__atomic_load_n(&lock->holder, __ATOMIC_RELAXED) ||
        !__atomic_compare_exchange_n(&lock->holder, &nobody, &iso_this_thread, false,
                                     __ATOMIC_ACQUIRE, __ATOMIC_RELAXED))
        return false;
    iso_annotate_acquire(lock);
    return true;
}

void iso_biased_give_back(struct iso_biased_lock *lock)
{
    ISO_ASSERT(__atomic_load_n(&lock->holder, __ATOMIC_RELAXED) == &iso_this_thread);
    iso_annotate_release(lock);
    __atomic_store_n(&lock->holder, NULL, __ATOMIC_RELEASE);
}

/* Afterwards the owner is either seen to be inside, or will see that it has no bias. */
static void revoke_bias(struct iso_biased_lock *lock)
{
    if (!lock->biased_to || lock->biased_to == &iso_this_thread)
        return;
    __atomic_store_n(&lock->biased_to, NULL, __ATOMIC_RELAXED);
    lock->run = 0;
    if (syscall(SYS_membarrier, MEMBARRIER_CMD_PRIVATE_EXPEDITED, 0, 0) != 0)
        iso_fatal_network("membarrier: %m");
}

static bool owner_is_inside(const struct iso_biased_lock *lock)
{
    return __atomic_load_n(&lock->owner_use, __ATOMIC_ACQUIRE) == ISO_USE_INSIDE;
}

bool iso_biased_try_borrow(struct iso_biased_lock *lock)
{
    if (!try_spin_lock(lock))
        return false;
    revoke_bias(lock);
    if (!owner_is_inside(lock))
        return true;
    iso_biased_give_back(lock);
    return false;
}

void iso_biased_lock(struct iso_biased_lock *lock)
{
    if (iso_biased_enter(lock))
        return;
    struct iso_backoff backoff = {0};
    while (!try_spin_lock(lock))
        iso_backoff_step(&backoff);
    revoke_bias(lock);
    while (owner_is_inside(lock))
        iso_backoff_step(&backoff);
    if (lock->last_user != &iso_this_thread) {
        __atomic_store_n(&lock->is_shared, lock->last_user != NULL, __ATOMIC_RELAXED);
        __atomic_store_n(&lock->last_user, &iso_this_thread, __ATOMIC_RELAXED);
        lock->run = 0;
    }
}

void iso_biased_unlock(struct iso_biased_lock *lock)
{
    if (__atomic_load_n(&lock->holder, __ATOMIC_RELAXED) != &iso_this_thread) {
        iso_biased_leave(lock);
        return;
    }
    /* The owner never changes: an old one may be about to write `owner_use`. */
    if (++lock->run == ISO_RUN_FOR_BIAS && has_membarrier && !iso_locks_need_annotations() &&
        (!lock->owner || lock->owner == &iso_this_thread)) {
        lock->owner = &iso_this_thread;
        __atomic_store_n(&lock->biased_to, &iso_this_thread, __ATOMIC_RELAXED);
    }
    __atomic_store_n(&lock->other_use, ISO_USE_RECENT, __ATOMIC_RELAXED);
    iso_biased_give_back(lock);
}

static bool take_mark(unsigned char *use, unsigned char mark)
{
    unsigned char seen = __atomic_load_n(use, __ATOMIC_RELAXED);
    if (seen & mark) /* if this fails, it has just been used again */
        __atomic_compare_exchange_n(use, &(unsigned char){seen}, seen & ~mark, false,
                                    __ATOMIC_RELAXED, __ATOMIC_RELAXED);
    return seen & (mark | ISO_USE_INSIDE);
}

bool iso_biased_was_used(struct iso_biased_lock *lock, enum iso_lock_use since)
{
    bool by_owner = take_mark(&lock->owner_use, since);
    return take_mark(&lock->other_use, since) || by_owner;
}

bool iso_biased_is_used_here(const struct iso_biased_lock *lock)
{
    return __atomic_load_n(&lock->is_shared, __ATOMIC_RELAXED) ||
           __atomic_load_n(&lock->last_user, __ATOMIC_RELAXED) == &iso_this_thread;
}

bool iso_biased_is_held_here(const struct iso_biased_lock *lock)
{
    return __atomic_load_n(&lock->holder, __ATOMIC_RELAXED) == &iso_this_thread ||
           (owner_is_inside(lock) && lock->owner == &iso_this_thread);
}
