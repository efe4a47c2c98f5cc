/* This folder is libisoheap_race, which `oshcc --race` links in place of ThreadSanitizer's runtime.
 * It passes the program's accesses and synchronisation on to the detector. It comes before the C
 * library and OpenMP's, so its functions take the place of theirs, and then call them. */
#ifndef ISO_NEXT_H
#define ISO_NEXT_H

#include <dlfcn.h>
#include <errno.h>

#include "runtime/inspect/race/hooks.h"

#define CALLER __builtin_return_address(0)

static inline void *iso_next(void **found, const char *name)
{
    void *function = __atomic_load_n(found, __ATOMIC_RELAXED);
    if (!function)
        __atomic_store_n(found, function = dlsym(RTLD_NEXT, name), __ATOMIC_RELAXED);
    return function;
}

/* The function that this one has taken the place of. */
#define NEXT(name)                                                                                 \
    __extension__({                                                                                \
        static void *found;                                                                        \
        (__typeof__(&(name)))iso_next(&found, #name);                                              \
    })

static inline void release(const volatile void *object)
{
    isoheap_race_release((uintptr_t)object);
}

static inline void acquire(const volatile void *object)
{
    isoheap_race_acquire((uintptr_t)object);
}

/* Passes on the result of a call that takes a lock, or the like. */
static inline int acquired(int result, const volatile void *object)
{
    if (result == 0 || result == EOWNERDEAD)
        acquire(object);
    return result;
}

#endif
