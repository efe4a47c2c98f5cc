#include "base/assert.h"

#include <stdlib.h>

#include "base/log.h"

void iso_assert_failed(const char *file, int line, const char *condition)
{
    iso_say("%s:%d: assertion failed: %s; this is a bug in Isoheap", file, line, condition);
    abort();
}
