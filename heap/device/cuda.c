/* CUDA. Pages are registered in the device's primary context, which is the one that the CUDA
 * runtime uses. A context of the program's own could be destroyed before the block is freed, and a
 * portable registration serves it too. */
#include <stdint.h>

#include "base/log.h"
#include "heap/device/cuda_calls.h"
#include "heap/device/driver.h"

enum {
    ISO_CUDA_CONSTANTS(ISO_DRIVER_CONSTANT)
};

static struct {
    ISO_CUDA_CALLS(ISO_DRIVER_MEMBER)
} calls;

static enum iso_gpu_result check(const char *call, unsigned error, struct iso_gpu_reason *why)
{
    const char *name;
    if (error == CUDA_SUCCESS)
        return ISO_GPU_DONE;
    if (calls.cuGetErrorName(error, &name) != CUDA_SUCCESS)
        name = "an error";
    return iso_gpu_explain(error == CUDA_ERROR_DEINITIALIZED ? ISO_GPU_ABSENT : ISO_GPU_FAILED, why,
                           "%s gave %s (%u)", call, name, error);
}

#define CALL(name, ...) check(#name, calls.name(__VA_ARGS__), why)

/* For undoing a step, where the caller has no remedy. */
static void warn_if_failed(const char *call, unsigned error)
{
    struct iso_gpu_reason why;
    if (check(call, error, &why) == ISO_GPU_FAILED)
        iso_say("warning: %s", why.text);
}

#define UNDO(name, ...) warn_if_failed(#name, calls.name(__VA_ARGS__))

static enum iso_gpu_result start(int *devices, struct iso_gpu_reason *why)
{
    enum iso_gpu_result result = CALL(cuInit, 0);
    return result == ISO_GPU_DONE ? CALL(cuDeviceGetCount, devices) : result;
}

static void describe(int ordinal, FILE *out)
{
    struct iso_gpu_reason reason;
    struct iso_gpu_reason *why = &reason;
    char name[256];
    int device;
    int registers;
    int atomics;
    if (CALL(cuDeviceGet, &device, ordinal) != ISO_GPU_DONE ||
        CALL(cuDeviceGetName, name, sizeof name, device) != ISO_GPU_DONE ||
        CALL(cuDeviceGetAttribute, &registers, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED,
             device) != ISO_GPU_DONE ||
        CALL(cuDeviceGetAttribute, &atomics, CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED,
             device) != ISO_GPU_DONE)
        fputs(why->text, out);
    else if (!registers)
        fprintf(out, "%s, which cannot register host memory", name);
    else
        fprintf(out, "%s, whose atomics are %satomic with the CPU's", name, atomics ? "" : "not ");
}

static enum iso_gpu_result acquire(struct iso_gpu *gpu, struct iso_gpu_reason *why)
{
    static int latest_device;
    unsigned error = calls.cuCtxGetDevice(&gpu->device);
    if (error == CUDA_ERROR_CONTEXT_IS_DESTROYED) { /* a reset leaves it current, but nameless */
        gpu->device = latest_device;
        error = CUDA_SUCCESS;
    }
    enum iso_gpu_result result = error == CUDA_ERROR_INVALID_CONTEXT
                                     ? CALL(cuDeviceGet, &gpu->device, 0)
                                     : check("cuCtxGetDevice", error, why);
    int registers = 0;
    if (result == ISO_GPU_DONE)
        result = CALL(cuDeviceGetAttribute, &registers, CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED,
                      gpu->device);
    if (result != ISO_GPU_DONE)
        return result;
    if (!registers)
        return iso_gpu_explain(ISO_GPU_ABSENT, why, "CUDA device %d cannot register host memory",
                               gpu->device);
    struct CUctx_st *context = NULL;
    result = CALL(cuDevicePrimaryCtxRetain, &context, gpu->device);
    gpu->context = context;
    latest_device = gpu->device;
    return result;
}

static void release(const struct iso_gpu *gpu)
{
    UNDO(cuDevicePrimaryCtxRelease_v2, gpu->device);
}

static void pop_context(void)
{
    struct CUctx_st *popped;
    UNDO(cuCtxPopCurrent_v2, &popped);
}

/* After a reset, the primary context works again only once it has been retained anew. */
static enum iso_gpu_result revive(const struct iso_gpu *gpu, struct iso_gpu_reason *why)
{
    struct CUctx_st *context;
    enum iso_gpu_result result = CALL(cuDevicePrimaryCtxRetain, &context, gpu->device);
    if (result == ISO_GPU_DONE)
        release(gpu);
    return result;
}

static enum iso_gpu_result add(const struct iso_gpu *gpu, void *first, size_t bytes,
                               char **on_device, struct iso_gpu_reason *why)
{
    enum iso_gpu_result result = CALL(cuCtxPushCurrent_v2, gpu->context);
    if (result != ISO_GPU_DONE)
        return result;
    unsigned flags = CU_MEMHOSTREGISTER_PORTABLE | CU_MEMHOSTREGISTER_DEVICEMAP;
    unsigned error = calls.cuMemHostRegister_v2(first, bytes, flags);
    if (error != CUDA_ERROR_CONTEXT_IS_DESTROYED)
        result = check("cuMemHostRegister_v2", error, why);
    else if ((result = revive(gpu, why)) == ISO_GPU_DONE)
        result = CALL(cuMemHostRegister_v2, first, bytes, flags);
    if (result == ISO_GPU_DONE) {
        unsigned long long address;
        result = CALL(cuMemHostGetDevicePointer_v2, &address, first, 0);
        if (result == ISO_GPU_DONE)
            *on_device = (char *)(uintptr_t)address;
        else
            UNDO(cuMemHostUnregister, first);
    }
    pop_context();
    return result;
}

static enum iso_gpu_result remove_range(const struct iso_gpu *gpu, void *first,
                                        struct iso_gpu_reason *why)
{
    const char *call = "cuCtxPushCurrent_v2";
    unsigned error = calls.cuCtxPushCurrent_v2(gpu->context);
    if (error == CUDA_SUCCESS) {
        call = "cuMemHostUnregister";
        error = calls.cuMemHostUnregister(first);
        pop_context();
    }
    /* Many programs end with cudaDeviceReset, which drops the registration. */
    if (error == CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED || error == CUDA_ERROR_CONTEXT_IS_DESTROYED)
        return ISO_GPU_DONE;
    return check(call, error, why);
}

static bool has(const struct iso_gpu *gpu, void *first)
{
    unsigned long long address;
    if (calls.cuCtxPushCurrent_v2(gpu->context) != CUDA_SUCCESS)
        return false;
    unsigned error = calls.cuMemHostGetDevicePointer_v2(&address, first, 0);
    pop_context();
    return error == CUDA_SUCCESS;
}

static bool knows(const void *address)
{
    unsigned type;
    return calls.cuPointerGetAttribute(&type, CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
                                       (uintptr_t)address) == CUDA_SUCCESS;
}

static const char *const libraries[] = {"libcuda.so.1", NULL};
static const struct iso_driver_symbol symbols[] = {ISO_CUDA_CALLS(ISO_DRIVER_SYMBOL){NULL}};

const struct iso_driver iso_cuda_driver = {
    .name = "CUDA",
    .libraries = libraries,
    .symbols = symbols,
    .start = start,
    .describe = describe,
    .acquire = acquire,
    .release = release,
    .add = add,
    .remove = remove_range,
    .has = has,
    .knows = knows,
};
