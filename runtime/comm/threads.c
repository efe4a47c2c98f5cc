#include "runtime/comm/threads.h"

#include <limits.h>

#include "base/os.h"

bool iso_threads_multiple_requested;

static struct {
    int level;
    bool agreed;
    int excluded;
    unsigned exclusions; /* how often that has been set */
} threads;

bool iso_threads_agreed(void)
{
    return threads.agreed;
}

int iso_threads_level(void)
{
    return __atomic_load_n(&threads.level, __ATOMIC_RELAXED);
}

void iso_threads_set_level(int level, bool requested)
{
    threads.level = level;
    iso_threads_multiple_requested = threads.agreed = requested;
}

void iso_threads_raise_level(int level, bool requested)
{
    if (level > iso_threads_level())
        __atomic_store_n(&threads.level, level, __ATOMIC_RELAXED);
    if (requested && !iso_threads_multiple_requested)
        iso_threads_multiple_requested = true;
}

void iso_threads_exclude(int count)
{
    __atomic_store_n(&threads.excluded, count, __ATOMIC_SEQ_CST);
    __atomic_fetch_add(&threads.exclusions, 1, __ATOMIC_SEQ_CST);
}

int iso_threads_count(void)
{
    /* The threads that are excluded must be there throughout the counting. */
    for (;;) {
        unsigned exclusions = __atomic_load_n(&threads.exclusions, __ATOMIC_SEQ_CST);
        int excluded = __atomic_load_n(&threads.excluded, __ATOMIC_SEQ_CST);
        int count = iso_foreign_thread_count();
        if (exclusions == __atomic_load_n(&threads.exclusions, __ATOMIC_SEQ_CST))
            return count > 0 ? count - excluded : INT_MAX;
    }
}
