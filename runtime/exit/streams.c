#include "runtime/exit/streams.h"

#include <stdio.h>
#include <stdio_ext.h>

#include "base/os.h"

/* glibc exports these, but no longer declares them. */
extern FILE *_IO_list_all;
void _IO_list_lock(void);
void _IO_list_unlock(void);

static bool try_flush(void)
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

bool iso_streams_flush(uint64_t patience)
{
    for (uint64_t end = iso_now() + patience; !try_flush(); iso_nap(100 * ISO_US))
        if (iso_now() >= end)
            return false;
    return true;
}
