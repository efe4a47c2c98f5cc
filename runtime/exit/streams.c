#include "runtime/exit/streams.h"

#include <stdio.h>
#include <stdio_ext.h>

/* glibc exports these, but no longer declares them. */
extern FILE *_IO_list_all;
void _IO_list_lock(void);
void _IO_list_unlock(void);

bool iso_streams_try_flush(void)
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
