/* Flushes the program's streams while its own threads may be blocked in them. */
#include "base/fortran.h"
#include "base/os.h"
#include "runtime/exit/monitor.h"
#include "runtime/exit/streams.h"

#define FLUSH_TIME (2 * ISO_SECOND)

static uint32_t flushed;

static void *flush_all(void *unused)
{
    iso_streams_flush(FLUSH_TIME);
    iso_monitor_raise(&flushed);
    return unused;
}

/* On a thread of its own, since a write to a full pipe may never return. */
void iso_monitor_flush_output(void)
{
    pthread_t thread;
    uint64_t end = iso_now() + FLUSH_TIME;
    bool started = iso_thread_start_uncounted("flush", flush_all, NULL, &thread) == ISO_OK;
    if (started)
        pthread_detach(thread);
    else
        iso_streams_flush(0);
    iso_flush_fortran_units();
    uint64_t now = iso_now();
    if (started && !iso_flag(&flushed) && now < end)
        iso_futex_wait(&flushed, 0, end - now);
}
