/* libamdhip64. It starts at the first call, and each thread has a current device and a last error.
 */
#include "core.h"

static _Thread_local int current;
static _Thread_local unsigned last_error;

static unsigned noted(unsigned error)
{
    if (error)
        last_error = error;
    return error;
}

static unsigned call(void)
{
    unsigned error = core_start();
    if (error == DEINITIALIZED)
        core_abort("HIP was called after its exit handlers had run");
    return noted(error ? error : core_call());
}

unsigned hipGetLastError(void)
{
    unsigned error = last_error;
    last_error = SUCCESS;
    return error;
}

const char *hipGetErrorName(unsigned error)
{
    return core_error_name(error) ? core_error_name(error) : "UNKNOWN";
}

unsigned hipGetDeviceCount(int *count)
{
    *count = core_devices();
    return call();
}

unsigned hipGetDevice(int *device)
{
    *device = current;
    return call();
}

unsigned hipSetDevice(int device)
{
    unsigned error = core_is_device(device) ? call() : noted(INVALID_DEVICE);
    if (!error)
        current = device;
    return error;
}

unsigned hipDeviceGetName(char *name, int room, int device)
{
    unsigned error = call();
    return error ? error : noted(core_device_name(name, room, device));
}

unsigned hipHostRegister(void *start, size_t bytes, unsigned flags)
{
    unsigned error = call();
    return error ? error : noted(core_register(start, bytes, flags, current));
}

unsigned hipHostGetDevicePointer(void **on_device, void *host, unsigned flags)
{
    unsigned error = call();
    return error ? error : noted(core_device_address(on_device, host, flags));
}

unsigned hipHostUnregister(void *start)
{
    unsigned error = call();
    return error ? error : noted(core_unregister(start));
}

/* Gives only a byte of the range. */
unsigned hipMemGetAddressRange(void **start, size_t *bytes, void *address)
{
    unsigned error = call();
    *start = address;
    *bytes = 1;
    return error || core_knows(address) ? error : noted(INVALID_VALUE);
}

void stand_in_set_device(int device)
{
    if (hipSetDevice(device) != SUCCESS)
        core_abort("no such device");
}

long stand_in_thread_state(void)
{
    return (long)last_error * MOST_DEVICES + current;
}
