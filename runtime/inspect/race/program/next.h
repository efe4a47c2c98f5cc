/* This folder is libisoheap_race, which `oshcc --race` links in place of ThreadSanitizer's runtime.
 * It passes the program's accesses and synchronisation on to the detector. It comes before the C
 * library and OpenMP's, so its functions take the place of theirs, and then call them. */
#ifndef ISO_NEXT_H
#define ISO_NEXT_H

#include <dlfcn.h>
#include <errno.h>

#include "runtime/inspect/race/hooks.h"

#define CALLER __builtin_return_address(0)

struct iso_next {
    _Alignas(16) void *found;
    const char *name;
};

static inline void *iso_next(struct iso_next *next)
{
    void *function = __atomic_load_n(&next->found, __ATOMIC_RELAXED);
    if (!function)
        __atomic_store_n(&next->found, function = dlsym(RTLD_NEXT, next->name), __ATOMIC_RELAXED);
    return function;
}

/* The function that this one has taken the place of. next.c finds all that it can in advance. */
#define NEXT(name) NEXT_NAMED(name, #name)
#define NEXT_NAMED(function, symbol)                                                               \
    __extension__({                                                                                \
        static struct iso_next slot __attribute__((section("isoheap_next"))) = {NULL, symbol};     \
        (__typeof__(&(function)))iso_next(&slot);                                                  \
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
