/* Isoheap's extensions to OpenSHMEM. The routines' prototypes are in isoheap/extensions.h. */
#ifndef ISOHEAP_SHMEMX_H
#define ISOHEAP_SHMEMX_H

#include "shmem.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A hint for shmem_malloc_with_hints: GPU kernels will use the block. shmemx_device_ptr(dest, pe)
 * then gives the address at which they reach a PE's copy, or NULL if they cannot. */
#define SHMEMX_MALLOC_GPU 256L

/* For shmemx_init_with: processes that can already exchange bytes. `allgather` puts the `bytes` at
 * `mine` of each, in the order of `pe`, into `all` of every one, and returns 0 on success. */
typedef struct {
    int pe;
    int n_pes;
    int (*allgather)(const void *mine, void *all, size_t bytes, void *arg);
    void *arg;
} shmemx_boot_t;

/* For shmemx_heap_info. Sizes are bytes, for one PE. Blocks count as rounded up to 64 bytes. */
typedef struct {
    size_t capacity;
    size_t in_use;
    size_t high_water;   /* the most that was ever in use */
    size_t largest_free; /* the largest block that shmem_malloc could return now */
    size_t page_size;    /* of the largest pages in the heap now */
    size_t huge_bytes;   /* how much of the heap the library has put on huge pages */
    const char *segment; /* "memfd", "posix", "sysv", "file" or "ucx" */
} shmemx_heap_info_t;

/* Active messages. `source` is numbered in the handle's team. `message` is 8-byte aligned, and
 * lasts until the handler returns. */
typedef void (*shmemx_am_handler_t)(const void *message, size_t bytes, int source, void *arg);
typedef struct isoheap_am *shmemx_am_t;

#define SHMEMX_AM_INVALID ISOHEAP_CAST(shmemx_am_t, 0)
#define SHMEMX_AM_MAX_SIZE 4096

/* One iteration of shmemx_forall. The macro is for programs that can do without. */
#define SHMEMX_FORALL 1
typedef void (*shmemx_body_t)(size_t i, void *arg);

/* A non-blocking collective that has been started, until a test or a wait has seen it finish. */
typedef struct isoheap_request *shmemx_req_h;

#define SHMEMX_REQ_INVALID ISOHEAP_CAST(shmemx_req_h, 0)

#ifdef __cplusplus
}
#endif

#include "isoheap/extensions.h"

#if defined(__cplusplus) && __cplusplus >= 201103L
#include "isoheap/forall.hpp"
#endif

#endif
