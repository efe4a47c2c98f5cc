/* libcuda.so.1. A context is its device's primary one, and each thread has a stack of them. */
#include <stdint.h>
#include <stdlib.h>

#include "core.h"

#define MOST_PUSHED 4

static struct CUctx_st {
    long references;
    long resets; /* that there had been when it was last retained; after another it is dead */
} contexts[MOST_DEVICES];

static _Thread_local struct CUctx_st *stack[MOST_PUSHED];
static _Thread_local int depth;

static int current_device(void)
{
    return (int)(stack[depth - 1] - contexts);
}

static unsigned call_in_context(void)
{
    unsigned error = core_call();
    if (error || depth == 0)
        return error ? error : INVALID_CONTEXT;
    return stack[depth - 1]->resets == stand_in.resets ? SUCCESS : CONTEXT_IS_DESTROYED;
}

static unsigned call_on(int device)
{
    unsigned error = core_call();
    return error || core_is_device(device) ? error : INVALID_DEVICE;
}

static bool can_register(void)
{
    return !getenv("STAND_IN_CANNOT_REGISTER");
}

unsigned cuInit(unsigned flags)
{
    return flags ? INVALID_VALUE : core_start();
}

unsigned cuGetErrorName(unsigned error, const char **name)
{
    *name = core_error_name(error);
    return *name ? SUCCESS : INVALID_VALUE;
}

unsigned cuDeviceGetCount(int *count)
{
    *count = core_devices();
    return core_call();
}

unsigned cuDeviceGet(int *device, int ordinal)
{
    *device = ordinal;
    return call_on(ordinal);
}

unsigned cuDeviceGetName(char *name, int room, int device)
{
    unsigned error = core_call();
    return error ? error : core_device_name(name, room, device);
}

/* Device 1 has host-native atomics. */
unsigned cuDeviceGetAttribute(int *value, unsigned attribute, int device)
{
    *value = attribute == 99 ? can_register() : device == 1;
    return attribute == 99 || attribute == 86 ? call_on(device) : INVALID_VALUE;
}

unsigned cuDevicePrimaryCtxRetain(struct CUctx_st **context, int device)
{
    unsigned error = call_on(device);
    if (error)
        return error;
    *context = &contexts[device];
    contexts[device].resets = stand_in.resets;
    __atomic_fetch_add(&contexts[device].references, 1, __ATOMIC_RELAXED);
    __atomic_fetch_add(&stand_in.references, 1, __ATOMIC_RELAXED);
    return SUCCESS;
}

unsigned cuDevicePrimaryCtxRelease_v2(int device)
{
    if (core_state())
        return core_state();
    if (!core_is_device(device) ||
        __atomic_sub_fetch(&stand_in.references, 1, __ATOMIC_RELAXED) < 0 ||
        __atomic_sub_fetch(&contexts[device].references, 1, __ATOMIC_RELAXED) < 0)
        core_abort("a context was released more often than it was retained");
    return SUCCESS;
}

unsigned cuCtxGetDevice(int *device)
{
    unsigned error = call_in_context();
    if (!error)
        *device = current_device();
    return error;
}

unsigned cuCtxPushCurrent_v2(struct CUctx_st *context)
{
    unsigned error = core_call();
    if (error)
        return error;
    if (!context || __atomic_load_n(&context->references, __ATOMIC_RELAXED) == 0)
        return INVALID_CONTEXT;
    if (depth == MOST_PUSHED)
        core_abort("contexts are pushed and never popped");
    stack[depth++] = context;
    return SUCCESS;
}

unsigned cuCtxPopCurrent_v2(struct CUctx_st **context)
{
    if (depth == 0)
        return INVALID_CONTEXT;
    *context = stack[--depth];
    return core_state();
}

unsigned cuMemHostRegister_v2(void *start, size_t bytes, unsigned flags)
{
    unsigned error = call_in_context();
    if (error)
        return error;
    return can_register() ? core_register(start, bytes, flags, current_device()) : NOT_SUPPORTED;
}

unsigned cuMemHostGetDevicePointer_v2(unsigned long long *address, void *host, unsigned flags)
{
    void *on_device = NULL;
    unsigned error = call_in_context();
    if (!error)
        error = core_device_address(&on_device, host, flags);
    *address = (uintptr_t)on_device;
    return error;
}

unsigned cuMemHostUnregister(void *start)
{
    unsigned error = call_in_context();
    return error ? error : core_unregister(start);
}

unsigned cuPointerGetAttribute(void *value, unsigned attribute, unsigned long long address)
{
    if (core_state())
        return core_state();
    if (attribute != 2 || !core_knows((void *)address))
        return INVALID_VALUE;
    *(unsigned *)value = 2;
    return SUCCESS;
}

void stand_in_set_device(int device)
{
    if (core_start() != SUCCESS || !core_is_device(device))
        core_abort("no such device");
    __atomic_fetch_add(&contexts[device].references, 1, __ATOMIC_RELAXED);
    contexts[device].resets = stand_in.resets;
    depth += depth == 0;
    stack[depth - 1] = &contexts[device];
}

long stand_in_thread_state(void)
{
    return depth == 0 ? 0 : depth * MOST_DEVICES + current_device();
}
