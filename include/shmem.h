/* OpenSHMEM 1.6, as Isoheap provides it. The routines' prototypes are in isoheap/routines.h.
 *
 * In an optimised build, scalar puts, gets and atomics are inlined. Define ISOHEAP_NO_INLINE to
 * make every call go to the library. */
#ifndef ISOHEAP_SHMEM_H
#define ISOHEAP_SHMEM_H

#include <stddef.h>
#include <stdint.h>

#include "isoheap/version.h"

#ifdef __cplusplus
#define ISOHEAP_CAST(type, value) reinterpret_cast<type>(value)
#else
#define ISOHEAP_CAST(type, value) ((type)(value))
#endif

#define SHMEM_MAJOR_VERSION 1
#define SHMEM_MINOR_VERSION 6
#define SHMEM_MAX_NAME_LEN 256
#define SHMEM_VENDOR_STRING "Isoheap " ISOHEAP_VERSION

#define SHMEM_THREAD_SINGLE 0
#define SHMEM_THREAD_FUNNELED 1
#define SHMEM_THREAD_SERIALIZED 2
#define SHMEM_THREAD_MULTIPLE 3

#define SHMEM_MALLOC_ATOMICS_REMOTE 1L
#define SHMEM_MALLOC_SIGNAL_REMOTE 2L

#define SHMEM_CMP_EQ 1
#define SHMEM_CMP_NE 2
#define SHMEM_CMP_GT 3
#define SHMEM_CMP_GE 4
#define SHMEM_CMP_LT 5
#define SHMEM_CMP_LE 6

#define SHMEM_SIGNAL_SET 1
#define SHMEM_SIGNAL_ADD 2

typedef struct isoheap_team *shmem_team_t;

#define SHMEM_TEAM_INVALID ISOHEAP_CAST(shmem_team_t, 0)
#define SHMEM_TEAM_WORLD ISOHEAP_CAST(shmem_team_t, 1)
#define SHMEM_TEAM_SHARED ISOHEAP_CAST(shmem_team_t, 2)

typedef struct {
    int num_contexts;
} shmem_team_config_t;

#define SHMEM_TEAM_NUM_CONTEXTS 1L

typedef struct isoheap_ctx *shmem_ctx_t;

#define SHMEM_CTX_INVALID ISOHEAP_CAST(shmem_ctx_t, 0)
#define SHMEM_CTX_DEFAULT ISOHEAP_CAST(shmem_ctx_t, 1)

#define SHMEM_CTX_SERIALIZED 1L
#define SHMEM_CTX_PRIVATE 2L
#define SHMEM_CTX_NOSTORE 4L

typedef struct {
    size_t total_ops;
} shmem_ctx_session_config_t;

#define SHMEM_CTX_SESSION_BATCH 1L
#define SHMEM_CTX_SESSION_TOTAL_OPS 1L

#include "isoheap/deprecated.h"
#include "isoheap/fast_table.h"
#include "isoheap/routines.h"

/* ThreadSanitizer cannot follow fences. */
#if defined(__GNUC__) && defined(__OPTIMIZE__) && !defined(__NO_INLINE__) &&                       \
    !defined(__SANITIZE_THREAD__) && !defined(__CUDACC__) && !defined(ISOHEAP_NO_INLINE)
#include "isoheap/inline.h"
#endif

#include "isoheap/generics.h"

#endif
