/* What a GPU driver must do: one implementation for CUDA, and one for HIP. Private to this folder;
 * gpu.h states the promises that these functions share with its own. */
#ifndef ISO_DRIVER_H
#define ISO_DRIVER_H

#include "heap/device/gpu.h"

struct iso_driver_symbol {
    const char *name;
    void *slot; /* a function pointer */
};

/* For the lists in cuda_calls.h and hip_calls.h. A driver keeps its functions in `calls`. */
/* NOLINTBEGIN(bugprone-macro-parentheses): these are declarations */
#define ISO_DRIVER_MEMBER(name, parameters) unsigned(*name) parameters;
#define ISO_DRIVER_SYMBOL(name, parameters) {#name, (void *)&calls.name},
#define ISO_DRIVER_CONSTANT(name, value) name = value,
/* NOLINTEND(bugprone-macro-parentheses) */

struct iso_driver {
    const char *name;
    const char *const *libraries;            /* newest first, up to NULL */
    const struct iso_driver_symbol *symbols; /* up to a NULL name; bound before any call below */

    enum iso_gpu_result (*start)(int *devices, struct iso_gpu_reason *why);
    void (*describe)(int device, FILE *out);
    enum iso_gpu_result (*acquire)(struct iso_gpu *gpu, struct iso_gpu_reason *why);
    void (*release)(const struct iso_gpu *gpu); /* optional */
    enum iso_gpu_result (*add)(const struct iso_gpu *gpu, void *start, size_t bytes,
                               char **on_device, struct iso_gpu_reason *why);
    enum iso_gpu_result (*remove)(const struct iso_gpu *gpu, void *start,
                                  struct iso_gpu_reason *why);
    bool (*has)(const struct iso_gpu *gpu, void *start);
    bool (*knows)(const void *address); /* needs no start */
};

extern const struct iso_driver iso_cuda_driver ISO_HIDDEN;
extern const struct iso_driver iso_hip_driver ISO_HIDDEN;

/* Words `why`, and returns `result`. */
enum iso_gpu_result iso_gpu_explain(enum iso_gpu_result result, struct iso_gpu_reason *why,
                                    const char *format, ...) ISO_PRINTF(3, 4);

#endif
