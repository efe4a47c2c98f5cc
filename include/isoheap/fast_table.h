/* What inlined operations know of the job. It is not for programs to use, but it is compiled into
 * them: a change to the layout needs a new soversion in meson.build.
 *
 * The table is all zeros, so that every call goes to the library, before init, after finalize,
 * under the checker or the profiler, and when a tool defines one of the routines. */
#ifndef ISOHEAP_FAST_TABLE_H
#define ISOHEAP_FAST_TABLE_H

#include <stddef.h>
#include <stdint.h>

#ifdef __GNUC__
#define ISOHEAP_EXPORT __attribute__((__visibility__("default")))
#define ISOHEAP_EXTENSION __extension__
#define ISOHEAP_NORETURN __attribute__((__noreturn__))
#else
#define ISOHEAP_EXPORT
#define ISOHEAP_EXTENSION
#define ISOHEAP_NORETURN
#endif

#ifdef __cplusplus
extern "C" {
#endif

/* Where a PE's memory is mapped here; NULL where it is not. */
struct isoheap_peer {
    char *heap;
    char *globals;
};

struct isoheap_range {
    uintptr_t start;
    size_t limits[4]; /* an object of 2^i bytes is inside if its offset is below limits[i] */
};

struct isoheap_fast_table {
    const struct isoheap_peer *peers;
    int n_pes;
    int my_pe;
    struct isoheap_range heap;
    struct isoheap_range globals;
    int all_mapped; /* so fence and quiet concern only the CPU */
};

extern ISOHEAP_EXPORT struct isoheap_fast_table isoheap_fast;

/* The handles of live contexts that number PEs as the world does, each at its remainder. */
#define ISOHEAP_INLINE_CONTEXTS 512
extern ISOHEAP_EXPORT uintptr_t isoheap_contexts[ISOHEAP_INLINE_CONTEXTS];

/* 0 outside the body of shmemx_forall. Inside, it counts fetching atomics down to 1, and then the
 * library makes them, which lets other iterations run in case this one spins. */
#ifdef __GNUC__
extern ISOHEAP_EXPORT __thread unsigned isoheap_atomics_left
    __attribute__((__tls_model__("initial-exec")));
#endif

#ifdef __cplusplus
}
#endif

#endif
