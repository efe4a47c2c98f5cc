/* Flushes the program's streams while its own threads may be blocked in them. */
#include <stdio.h>
#include <stdio_ext.h>

#include "base/os.h"
#include "runtime/exit/monitor.h"

#define FLUSH_TIME (2 * ISO_SECOND)

/* glibc exports these, but no longer declares them. */
extern FILE *_IO_list_all;
void _IO_list_lock(void);
void _IO_list_unlock(void);

static uint32_t flushed;

/* Returns whether no output is left. fflush(NULL) would stop for ever at a stream that a thread is
 * reading, and keep the list's lock, which exit needs. */
static bool flush_free_streams(void)
{
    bool all = true;
    _IO_list_lock();
    for (FILE *stream = _IO_list_all; stream; stream = stream->_chain) {
        if (ftrylockfile(stream) != 0) {
            all &= __fpending(stream) == 0;
            continue;
        }
        if (__fpending(stream) > 0)
            fflush_unlocked(stream);
        funlockfile(stream);
    }
    _IO_list_unlock();
    return all;
}

static void *flush_all(void *unused)
{
    for (uint64_t end = iso_now() + FLUSH_TIME; !flush_free_streams() && iso_now() < end;)
        iso_nap(100 * ISO_US);
    iso_monitor_raise(&flushed);
    return unused;
}

/* On a thread of its own, since a write to a full pipe may never return. */
void iso_monitor_flush_output(void)
{
    pthread_t thread;
    if (iso_thread_start("flush", flush_all, &thread) != ISO_OK) {
        flush_free_streams();
        return;
    }
    pthread_detach(thread);
    if (!iso_flag(&flushed))
        iso_futex_wait(&flushed, 0, FLUSH_TIME);
}
