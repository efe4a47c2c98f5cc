/* A workaround: UCX divides by zero as it compares protocols, which would raise SIGFPE in a program
 * that has turned on floating-point traps. So they are masked around each call, along with
 * diverting its log. It can go when the oldest UCX that is supported no longer does that. */
#ifndef ISO_UCX_CALL_H
#define ISO_UCX_CALL_H

#include <fenv.h>

#include "transport/ucx/log.h"

struct iso_ucx_call {
    struct iso_ucx_log *outer_log;
    bool has_traps;
    fenv_t environment;
};

static inline void iso_ucx_enter(struct iso_ucx_log *log, struct iso_ucx_call *call)
{
    call->outer_log = iso_ucx_log_divert(log);
    call->has_traps = fegetexcept() > 0 && feholdexcept(&call->environment) == 0;
}

static inline void iso_ucx_leave(const struct iso_ucx_call *call)
{
    if (call->has_traps)
        fesetenv(&call->environment);
    iso_ucx_log_divert(call->outer_log);
}

#endif
