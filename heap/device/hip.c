/* HIP. It has no contexts to speak of: each thread has a current device, and a last error. */
#include "base/log.h"
#include "heap/device/driver.h"
#include "heap/device/hip_calls.h"

enum {
    ISO_HIP_CONSTANTS(ISO_DRIVER_CONSTANT)
};

static struct {
    ISO_HIP_CALLS(ISO_DRIVER_MEMBER)
    iso_hip_error_namer *hipGetErrorName;
} calls;

/* Or the program would find the error after its next launch, and blame its kernel. */
static unsigned cleared(unsigned error)
{
    if (error != hipSuccess)
        calls.hipGetLastError();
    return error;
}

static enum iso_gpu_result check(const char *call, unsigned error, struct iso_gpu_reason *why)
{
    if (error == hipSuccess)
        return ISO_GPU_DONE;
    return iso_gpu_explain(ISO_GPU_FAILED, why, "%s gave %s (%u)", call,
                           calls.hipGetErrorName(error), error);
}

#define CALL(name, ...) check(#name, cleared(calls.name(__VA_ARGS__)), why)

static enum iso_gpu_result start(int *devices, struct iso_gpu_reason *why)
{
    return CALL(hipGetDeviceCount, devices);
}

static void describe(int device, FILE *out)
{
    struct iso_gpu_reason reason;
    struct iso_gpu_reason *why = &reason;
    char name[256];
    fputs(CALL(hipDeviceGetName, name, sizeof name, device) == ISO_GPU_DONE ? name : why->text,
          out);
}

static enum iso_gpu_result acquire(struct iso_gpu *gpu, struct iso_gpu_reason *why)
{
    return CALL(hipGetDevice, &gpu->device);
}

static enum iso_gpu_result enter(const struct iso_gpu *gpu, int *previous,
                                 struct iso_gpu_reason *why)
{
    enum iso_gpu_result result = CALL(hipGetDevice, previous);
    return result == ISO_GPU_DONE && *previous != gpu->device ? CALL(hipSetDevice, gpu->device)
                                                              : result;
}

static void leave(const struct iso_gpu *gpu, int previous, void *to_unregister)
{
    struct iso_gpu_reason reason;
    struct iso_gpu_reason *why = &reason;
    if (to_unregister && CALL(hipHostUnregister, to_unregister) != ISO_GPU_DONE)
        iso_say("warning: %s", why->text);
    if (previous != gpu->device && CALL(hipSetDevice, previous) != ISO_GPU_DONE)
        iso_say("warning: %s", why->text);
}

static enum iso_gpu_result add(const struct iso_gpu *gpu, void *first, size_t bytes,
                               char **on_device, struct iso_gpu_reason *why)
{
    int previous;
    if (enter(gpu, &previous, why) != ISO_GPU_DONE)
        return ISO_GPU_FAILED;
    void *address = NULL;
    bool is_registered = CALL(hipHostRegister, first, bytes,
                              hipHostRegisterPortable | hipHostRegisterMapped) == ISO_GPU_DONE;
    bool is_done =
        is_registered && CALL(hipHostGetDevicePointer, &address, first, 0) == ISO_GPU_DONE;
    leave(gpu, previous, is_registered && !is_done ? first : NULL);
    if (!is_done)
        return ISO_GPU_FAILED;
    *on_device = address;
    return ISO_GPU_DONE;
}

static enum iso_gpu_result remove_range(const struct iso_gpu *gpu, void *first,
                                        struct iso_gpu_reason *why)
{
    int previous;
    if (enter(gpu, &previous, why) != ISO_GPU_DONE)
        return ISO_GPU_FAILED;
    unsigned error = cleared(calls.hipHostUnregister(first));
    leave(gpu, previous, NULL);
    if (error == hipErrorHostMemoryNotRegistered) /* as after hipDeviceReset */
        return ISO_GPU_DONE;
    return check("hipHostUnregister", error, why);
}

static bool has(const struct iso_gpu *gpu, void *first)
{
    struct iso_gpu_reason unused;
    int previous;
    void *address;
    if (enter(gpu, &previous, &unused) != ISO_GPU_DONE)
        return false;
    unsigned error = cleared(calls.hipHostGetDevicePointer(&address, first, 0));
    leave(gpu, previous, NULL);
    return error == hipSuccess;
}

/* Not by the pointer's attributes, whose values differ between releases. */
static bool knows(const void *address)
{
    void *first;
    size_t bytes;
    return cleared(calls.hipMemGetAddressRange(&first, &bytes, (void *)address)) == hipSuccess;
}

static const char *const libraries[] = {"libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5",
                                        NULL};
static const struct iso_driver_symbol symbols[] = {ISO_HIP_CALLS(ISO_DRIVER_SYMBOL)
                                                       ISO_DRIVER_SYMBOL(hipGetErrorName, ){NULL}};

const struct iso_driver iso_hip_driver = {
    .name = "HIP",
    .libraries = libraries,
    .symbols = symbols,
    .start = start,
    .describe = describe,
    .acquire = acquire,
    .add = add,
    .remove = remove_range,
    .has = has,
    .knows = knows,
};
