/* Stand-ins for the CUDA and HIP drivers: core.c with cuda.c or hip.c, built under the real
 * library's name. They give device addresses that differ from the host's, and refuse what a real
 * driver refuses. They abort on what it would suffer in silence: pages that are unmapped or given
 * back while registered, a kernel's access outside every registration, and leaks at exit.
 *
 * STAND_IN_DEVICES sets the number of devices, 2 by default. With STAND_IN_CANNOT_REGISTER, CUDA's
 * devices lack that ability. This header is what a test program may do beside the driver's calls.
 */
#ifndef STAND_IN_H
#define STAND_IN_H

#include <stdbool.h>
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

struct stand_in {
    long calls; /* that can be made to fail: all but those which only undo or name an error */
    long registrations;
    long resets;
    size_t registered_bytes;
    long references; /* to primary contexts, other than stand_in_set_device's */

    long failing_call; /* the value of `calls` at which one fails */
    size_t pin_limit;
    bool allows_leaks;
    void (*before_unregister)(void);
};

extern struct stand_in stand_in;

/* As cudaSetDevice, cudaMalloc and cudaDeviceReset. */
void stand_in_set_device(int device);
void *stand_in_malloc(size_t bytes);
void stand_in_reset(void);

/* Changes with the thread's current device, its stack of contexts or its last error. */
long stand_in_thread_state(void);

/* What a kernel reaches at these bytes, and the device that was current as they were registered. */
void *stand_in_reach(const void *on_device, size_t bytes);
int stand_in_device_of(const void *on_device);

#ifdef __cplusplus
}
#endif

#endif
