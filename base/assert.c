#include "base/assert.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

/* Needs nothing else of the library, so that any one module can be linked alone with it. */
void iso_assert_failed(const char *file, int line, const char *condition)
{
    dprintf(STDERR_FILENO, "isoheap: %s:%d: assertion failed: %s; this is a bug in Isoheap\n", file,
            line, condition);
    abort();
}
