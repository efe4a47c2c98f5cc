#include "base/default_stack.h"

#include "base/arith.h"
#include "base/os.h"

/* Returns the previous one, or 0. With a `size` of 0, changes nothing. */
static size_t exchange_default_stack(size_t size)
{
    pthread_attr_t attributes;
    size_t previous = 0;
    if (pthread_getattr_default_np(&attributes) != 0)
        return 0;
    if (pthread_attr_getstacksize(&attributes, &previous) != 0 ||
        (size > 0 && (pthread_attr_setstacksize(&attributes, size) != 0 ||
                      pthread_setattr_default_np(&attributes) != 0)))
        previous = 0;
    pthread_attr_destroy(&attributes);
    return previous;
}

size_t iso_default_stack_adjust(void)
{
    size_t needed = iso_thread_stack_size();
    size_t usual = exchange_default_stack(0);
    return usual < needed || usual > needed + 256 * ISO_MIB ? exchange_default_stack(needed) : 0;
}

void iso_default_stack_restore(size_t previous)
{
    exchange_default_stack(previous);
}
