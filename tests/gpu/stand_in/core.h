/* What the two stand-ins share. The drivers' codes agree, and are written out here so that they
 * owe nothing to the library's declarations. */
#ifndef STAND_IN_CORE_H
#define STAND_IN_CORE_H

#include "stand_in.h"

enum {
    SUCCESS = 0,
    INVALID_VALUE = 1,
    OUT_OF_MEMORY = 2,
    NOT_INITIALIZED = 3,
    DEINITIALIZED = 4,
    NO_DEVICE = 100,
    INVALID_DEVICE = 101,
    INVALID_CONTEXT = 201,
    CONTEXT_IS_DESTROYED = 709,
    ALREADY_REGISTERED = 712,
    NOT_REGISTERED = 713,
    NOT_SUPPORTED = 801,
};

#define MOST_DEVICES 8

_Noreturn void core_abort(const char *why);

unsigned core_start(void);

/* NOT_INITIALIZED before core_start and in a forked child, DEINITIALIZED after its exit handler. */
unsigned core_state(void);

/* The same, and counts a call, which may be the one to fail. */
unsigned core_call(void);

int core_devices(void);
bool core_is_device(int device);
const char *core_error_name(unsigned error);
unsigned core_device_name(char *name, int room, int device);

unsigned core_register(void *start, size_t bytes, unsigned flags, int device);
unsigned core_device_address(void **on_device, void *host, unsigned flags);
unsigned core_unregister(void *start);

/* Whether it lies in device memory or a registration, by either of its addresses. */
bool core_knows(const void *address);

#endif
