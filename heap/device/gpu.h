/* Makes host memory visible to a GPU. The driver is loaded when a GPU is first asked for, and
 * stays.
 *
 * Any thread may call these, so they word a failure in `why` rather than with iso_fail. Each leaves
 * the thread's current device and context as they were. */
#ifndef ISO_GPU_H
#define ISO_GPU_H

#include <stdbool.h>
#include <stdio.h>

#include "base/compiler.h"

enum iso_gpu_result {
    ISO_GPU_DONE,
    ISO_GPU_ABSENT, /* there is no usable GPU, or the process is exiting and its driver may be gone
                     */
    ISO_GPU_FAILED,
};

struct iso_gpu_reason {
    char text[400];
};

struct iso_gpu {
    const struct iso_driver *driver;
    int device;
    void *context;
};

/* The calling thread's current device, or the first if it has none. */
enum iso_gpu_result iso_gpu_acquire(struct iso_gpu *gpu, struct iso_gpu_reason *why);
void iso_gpu_release(const struct iso_gpu *gpu);

/* Pins whole pages, none of which is registered yet. A failure leaves nothing registered. */
enum iso_gpu_result iso_gpu_register(const struct iso_gpu *gpu, void *start, size_t bytes,
                                     char **on_device, struct iso_gpu_reason *why);

/* Whether a registration still holds: resetting the device ends it. */
bool iso_gpu_is_registered(const struct iso_gpu *gpu, void *start);

/* Unless this gives ISO_GPU_DONE, the device may still hold the pages. */
enum iso_gpu_result iso_gpu_unregister(const struct iso_gpu *gpu, void *start,
                                       struct iso_gpu_reason *why);

/* Whether the address belongs to a GPU and the CPU cannot read it, as with one from cudaMalloc.
 * Loads no driver. It takes a system call, except on a page that was asked about lately. */
bool iso_is_gpu_only(const void *address);

/* For isoheap-info: each driver, and its devices or why it has none. */
void iso_gpu_print_drivers(FILE *out);

#endif
