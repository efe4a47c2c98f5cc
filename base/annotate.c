#include "base/annotate.h"

static int excusing;

static void on_malloc(const volatile void *block, size_t bytes)
{
    (void)bytes;
    if (__atomic_load_n(&excusing, __ATOMIC_RELAXED))
        __lsan_ignore_object((const void *)block);
}

static void on_free(const volatile void *block)
{
    (void)block;
}

void iso_annotate_excuse_leaks(bool excused)
{
    static bool hooked;
    if (!hooked && __lsan_ignore_object && __sanitizer_install_malloc_and_free_hooks)
        hooked = __sanitizer_install_malloc_and_free_hooks(on_malloc, on_free) != 0;
    __atomic_fetch_add(&excusing, excused ? 1 : -1, __ATOMIC_RELAXED);
}
