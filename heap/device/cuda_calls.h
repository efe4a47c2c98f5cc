/* The part of CUDA's driver interface that is used, so that building needs no cuda.h.
 * tests/gpu/declarations.c compares it with that header. Every call returns a CUresult. */
#ifndef ISO_CUDA_CALLS_H
#define ISO_CUDA_CALLS_H

#include <stddef.h>

struct CUctx_st;

/* Where there is a _v2, the plain name is an older interface. */
#define ISO_CUDA_CALLS(X)                                                                          \
    X(cuInit, (unsigned flags))                                                                    \
    X(cuGetErrorName, (unsigned error, const char **name))                                         \
    X(cuDeviceGetCount, (int *count))                                                              \
    X(cuDeviceGet, (int *device, int ordinal))                                                     \
    X(cuDeviceGetName, (char *name, int room, int device))                                         \
    X(cuDeviceGetAttribute, (int *value, unsigned attribute, int device))                          \
    X(cuDevicePrimaryCtxRetain, (struct CUctx_st * *context, int device))                          \
    X(cuDevicePrimaryCtxRelease_v2, (int device))                                                  \
    X(cuCtxGetDevice, (int *device))                                                               \
    X(cuCtxPushCurrent_v2, (struct CUctx_st * context))                                            \
    X(cuCtxPopCurrent_v2, (struct CUctx_st * *context))                                            \
    X(cuMemHostRegister_v2, (void *start, size_t bytes, unsigned flags))                           \
    X(cuMemHostGetDevicePointer_v2, (unsigned long long *address, void *start, unsigned flags))    \
    X(cuMemHostUnregister, (void *start))                                                          \
    X(cuPointerGetAttribute, (void *value, unsigned attribute, unsigned long long address))

#define ISO_CUDA_CONSTANTS(X)                                                                      \
    X(CUDA_SUCCESS, 0)                                                                             \
    X(CUDA_ERROR_DEINITIALIZED, 4)                                                                 \
    X(CUDA_ERROR_INVALID_CONTEXT, 201)                                                             \
    X(CUDA_ERROR_CONTEXT_IS_DESTROYED, 709)                                                        \
    X(CUDA_ERROR_HOST_MEMORY_NOT_REGISTERED, 713)                                                  \
    X(CU_DEVICE_ATTRIBUTE_HOST_NATIVE_ATOMIC_SUPPORTED, 86)                                        \
    X(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 99)                                             \
    X(CU_MEMHOSTREGISTER_PORTABLE, 1)                                                              \
    X(CU_MEMHOSTREGISTER_DEVICEMAP, 2)                                                             \
    X(CU_POINTER_ATTRIBUTE_MEMORY_TYPE, 2)

#endif
