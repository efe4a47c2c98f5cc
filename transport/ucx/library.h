/* UCX's functions, loaded when a job first needs them: that costs milliseconds, which a job on one
 * node is spared. Left to itself, UCX would also take over the program's signals and patch the C
 * library's mmap, mremap and madvise as it loads. */
#ifndef ISO_UCX_LIBRARY_H
#define ISO_UCX_LIBRARY_H

#include <stdarg.h>
#include <stdbool.h>
#include <ucp/api/ucp.h>
#define asm __asm__ /* which UCX 1.22's header needs, and ISO C lacks */
#include <ucs/debug/log_def.h>
#undef asm

#include "base/status.h"

#define ISO_UCX_FUNCTIONS(X)                                                                       \
    X(ucp_am_send_nbx)                                                                             \
    X(ucp_cleanup)                                                                                 \
    X(ucp_config_modify)                                                                           \
    X(ucp_config_read)                                                                             \
    X(ucp_config_release)                                                                          \
    X(ucp_context_print_info)                                                                      \
    X(ucp_ep_close_nbx)                                                                            \
    X(ucp_ep_create)                                                                               \
    X(ucp_ep_flush_nbx)                                                                            \
    X(ucp_ep_print_info)                                                                           \
    X(ucp_ep_rkey_unpack)                                                                          \
    X(ucp_get_nbx)                                                                                 \
    X(ucp_get_version)                                                                             \
    X(ucp_get_version_string)                                                                      \
    X(ucp_init_version)                                                                            \
    X(ucp_mem_map)                                                                                 \
    X(ucp_mem_unmap)                                                                               \
    X(ucp_put_nbx)                                                                                 \
    X(ucp_request_check_status)                                                                    \
    X(ucp_request_free)                                                                            \
    X(ucp_rkey_buffer_release)                                                                     \
    X(ucp_rkey_destroy)                                                                            \
    X(ucp_rkey_pack)                                                                               \
    X(ucp_worker_arm)                                                                              \
    X(ucp_worker_create)                                                                           \
    X(ucp_worker_destroy)                                                                          \
    X(ucp_worker_get_address)                                                                      \
    X(ucp_worker_get_efd)                                                                          \
    X(ucp_worker_progress)                                                                         \
    X(ucp_worker_release_address)                                                                  \
    X(ucp_worker_set_am_recv_handler)                                                              \
    X(ucs_log_push_handler)                                                                        \
    X(ucs_status_string)

#define ISO_UCX_POINTER(name) __typeof__ (&(name))(name);

struct iso_ucx {
    ISO_UCX_FUNCTIONS(ISO_UCX_POINTER)
};

extern struct iso_ucx iso_ucx ISO_HIDDEN;

/* It stays loaded. */
iso_status iso_ucx_load(void);

/* Of the one that is loaded, as major * 1000 + minor. */
unsigned iso_ucx_version_number(void);

#endif
