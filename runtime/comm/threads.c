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
    threads.excluded = count;
}

int iso_threads_count(void)
{
    int count = iso_thread_count();
    return count > 0 ? count - threads.excluded : INT_MAX;
}
