#include "runtime/comm/threads.h"

#include <limits.h>

#include "base/os.h"

bool iso_threads_multiple_requested;

static struct {
    int level;
    bool agreed;
    int excluded;
} threads;

bool iso_threads_agreed(void)
{
    return threads.agreed;
}

int iso_threads_level(void)
{
    return threads.level;
}

void iso_threads_set_level(int level, bool requested)
{
    threads.level = level;
    iso_threads_multiple_requested = threads.agreed = requested;
}

void iso_threads_raise_level(int level, bool requested)
{
    if (level > threads.level)
        threads.level = level;
    if (requested && !iso_threads_multiple_requested)
        iso_threads_multiple_requested = true;
}

void iso_threads_exclude(int count)
{
    __atomic_store_n(&threads.excluded, count, __ATOMIC_RELAXED);
}

int iso_threads_count(void)
{
    int count = iso_foreign_thread_count();
    return count > 0 ? count - __atomic_load_n(&threads.excluded, __ATOMIC_RELAXED) : INT_MAX;
}
