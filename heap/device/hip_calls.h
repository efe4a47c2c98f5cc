/* The part of HIP's runtime interface that is used, so that building needs none of its headers.
 * tests/gpu/declarations.c compares it with them. Every call listed returns a hipError_t. */
#ifndef ISO_HIP_CALLS_H
#define ISO_HIP_CALLS_H

#include <stddef.h>

#define ISO_HIP_CALLS(X)                                                                           \
    X(hipGetLastError, (void))                                                                     \
    X(hipGetDeviceCount, (int *count))                                                             \
    X(hipGetDevice, (int *device))                                                                 \
    X(hipSetDevice, (int device))                                                                  \
    X(hipDeviceGetName, (char *name, int room, int device))                                        \
    X(hipHostRegister, (void *start, size_t bytes, unsigned flags))                                \
    X(hipHostGetDevicePointer, (void **address, void *start, unsigned flags))                      \
    X(hipHostUnregister, (void *start))                                                            \
    X(hipMemGetAddressRange, (void **start, size_t *bytes, void *address))

typedef const char *iso_hip_error_namer(unsigned error); /* hipGetErrorName */

#define ISO_HIP_CONSTANTS(X)                                                                       \
    X(hipSuccess, 0)                                                                               \
    X(hipErrorHostMemoryNotRegistered, 713)                                                        \
    X(hipHostRegisterPortable, 1)                                                                  \
    X(hipHostRegisterMapped, 2)

#endif
