/* Contexts, sessions, fence and quiet. */
#include "base/log.h"
#include "runtime/api/api.h"
#include "runtime/comm/rma.h"

/* These routines do nothing for SHMEM_CTX_INVALID, which gives NULL. */
static inline struct iso_context *begin(shmem_ctx_t ctx)
{
    iso_call_begin();
    return ctx == SHMEM_CTX_INVALID ? NULL : iso_arg_context(ctx);
}

static inline void end(struct iso_context *context)
{
    if (context)
        iso_arg_context_done(context);
    iso_call_end();
}

static inline void end_ordering(struct iso_context *context)
{
    if (context && ISO_UNLIKELY(iso_job.checking))
        __atomic_fetch_add(&context->orderings, 1, __ATOMIC_RELAXED);
    end(context);
}

int iso_api_ctx_create(shmem_team_t handle, long options, shmem_ctx_t *ctx)
{
    iso_call_begin();
    iso_arg_pointer("ctx", ctx);
    const struct iso_team *team = iso_arg_team_or_none(handle);
    if (iso_job.checking &&
        (options & ~(SHMEM_CTX_SERIALIZED | SHMEM_CTX_PRIVATE | SHMEM_CTX_NOSTORE)))
        iso_fatal("options is %#lx; combine only SHMEM_CTX_SERIALIZED, SHMEM_CTX_PRIVATE and "
                  "SHMEM_CTX_NOSTORE",
                  (unsigned long)options);
    *ctx = team ? iso_context_create(handle, &team->members, options) : SHMEM_CTX_INVALID;
    iso_call_end();
    return *ctx == SHMEM_CTX_INVALID;
}

void iso_api_ctx_destroy(shmem_ctx_t ctx)
{
    struct iso_context *context = begin(ctx);
    if (ctx == SHMEM_CTX_DEFAULT)
        iso_fatal("SHMEM_CTX_DEFAULT cannot be destroyed; destroy only contexts that you created");
    if (context) {
        iso_arg_context_done(context);
        iso_context_destroy(context);
    }
    iso_call_end();
}

int iso_api_ctx_team(shmem_ctx_t ctx, shmem_team_t *team)
{
    struct iso_context *context = begin(ctx);
    iso_arg_pointer("team", team);
    *team = context ? context->team : SHMEM_TEAM_INVALID;
    end(context);
    return !context;
}

void iso_api_session(shmem_ctx_t ctx, bool start, long options)
{
    struct iso_context *context = begin(ctx);
    if (context && start && (options & SHMEM_CTX_SESSION_BATCH)) {
        context->flags = ISO_NET_MORE;
    } else if (context && !start && context->flags) {
        context->flags = 0;
        if (iso_job.networked)
            iso_net_flush();
    }
    end(context);
}

void iso_api_fence(shmem_ctx_t ctx)
{
    struct iso_context *context = begin(ctx);
    if (context)
        iso_fence();
    end_ordering(context);
}

void iso_api_quiet(shmem_ctx_t ctx)
{
    struct iso_context *context = begin(ctx);
    if (context)
        iso_quiet();
    end_ordering(context);
}

void iso_api_pe_quiet(shmem_ctx_t ctx, const int *pes, size_t count)
{
    struct iso_context *context = begin(ctx);
    if (context && count > 0) {
        iso_arg_pointer("target_pes", pes);
        for (size_t i = 0; i < count; i++)
            iso_complete(iso_arg_pe(&context->members, pes[i]));
        iso_full_fence();
    }
    end_ordering(context);
}
