/* Compiles only if the library's declarations agree with the real headers, which the test has
 * included before this file. */
#include "../../heap/device/cuda_calls.h"
#include "../../heap/device/hip_calls.h"

#define TEXT(name) #name

/* NOLINTBEGIN(bugprone-macro-parentheses): `parameters` is part of a type */
/* The headers turn the name of an outdated function into its successor's, which is longer. */
#define CHECK_CALL(name, parameters)                                                               \
    _Static_assert(__builtin_types_compatible_p(__typeof__(name), unsigned parameters), #name);    \
    _Static_assert(sizeof #name == sizeof TEXT(name), #name " has a successor");
/* NOLINTEND(bugprone-macro-parentheses) */
#define CHECK_CONSTANT(name, value) _Static_assert((name) == (value), #name);

#ifdef CHECK_CUDA
ISO_CUDA_CALLS(CHECK_CALL)
ISO_CUDA_CONSTANTS(CHECK_CONSTANT)
#endif

#ifdef CHECK_HIP
ISO_HIP_CALLS(CHECK_CALL)
ISO_HIP_CONSTANTS(CHECK_CONSTANT)
_Static_assert(__builtin_types_compatible_p(__typeof__(hipGetErrorName), iso_hip_error_namer),
               "hipGetErrorName");
#endif
