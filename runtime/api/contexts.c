/* Contexts, sessions, fence and quiet. */
#include "base/log.h"
#include "runtime/api/api.h"

/* These routines do nothing for SHMEM_CTX_INVALID. For that, this ends the call and gives NULL. */
static inline struct iso_context *begin(shmem_ctx_t ctx)
{
    iso_call_begin();
    if (ISO_LIKELY(ctx != SHMEM_CTX_INVALID))
        return iso_arg_context(ctx);
    iso_call_end();
    return NULL;
}

static inline void announce(struct iso_event *event, enum iso_context_action action,
                            const struct iso_context *context, long options)
{
    if (iso_events_on()) {
        event->kind = ISO_EVENT_CONTEXT;
        event->context = (struct iso_context_event){action, context, options};
        iso_event_before(event);
    }
}

int iso_api_ctx_create(shmem_team_t handle, long options, shmem_ctx_t *ctx)
{
    iso_call_begin();
    iso_arg_pointer("ctx", ctx);
    const struct iso_team *team = iso_arg_team_or_none(handle);
    struct iso_event event;
    announce(&event, ISO_CONTEXT_CREATE, NULL, options);
    *ctx = team ? iso_context_create(handle, &team->members, options) : SHMEM_CTX_INVALID;
    event.context.context = iso_context_find(*ctx);
    iso_call_end_with(&event);
    return *ctx == SHMEM_CTX_INVALID;
}

void iso_api_ctx_destroy(shmem_ctx_t ctx)
{
    struct iso_context *context = begin(ctx);
    if (!context)
        return;
    if (ctx == SHMEM_CTX_DEFAULT)
        iso_fatal("SHMEM_CTX_DEFAULT cannot be destroyed; destroy only contexts that you created");
    struct iso_event event;
    announce(&event, ISO_CONTEXT_DESTROY, context, 0);
    iso_context_destroy(context);
    event.context.context = NULL;
    iso_call_end_with(&event);
}

int iso_api_ctx_team(shmem_ctx_t ctx, shmem_team_t *team)
{
    const struct iso_context *context = begin(ctx);
    iso_arg_pointer("team", team);
    *team = SHMEM_TEAM_INVALID;
    if (!context)
        return 1;
    struct iso_event event;
    announce(&event, ISO_CONTEXT_USE, context, 0);
    *team = context->team;
    iso_call_end_with(&event);
    return 0;
}

void iso_api_session(shmem_ctx_t ctx, bool start, long options)
{
    struct iso_context *context = begin(ctx);
    if (!context)
        return;
    struct iso_event event;
    announce(&event, ISO_CONTEXT_USE, context, 0);
    if (!start)
        iso_context_end_batch(context);
    else if (options & SHMEM_CTX_SESSION_BATCH)
        iso_context_start_batch(context);
    iso_call_end_with(&event);
}

static inline void announce_order(struct iso_event *event, enum iso_order_kind kind,
                                  const struct iso_context *context, const int *pes, size_t count)
{
    if (iso_events_on()) {
        event->kind = ISO_EVENT_ORDER;
        event->order = (struct iso_order_event){kind, context, pes, count};
        iso_event_before(event);
    }
}

void iso_api_fence(shmem_ctx_t ctx)
{
    struct iso_context *context = begin(ctx);
    if (!context)
        return;
    struct iso_event event;
    announce_order(&event, ISO_ORDER_FENCE, context, NULL, 0);
    iso_late_issue(context, ISO_LATE_FENCE);
    iso_fence(context);
    iso_call_end_with(&event);
}

void iso_api_quiet(shmem_ctx_t ctx)
{
    struct iso_context *context = begin(ctx);
    if (!context)
        return;
    struct iso_event event;
    announce_order(&event, ISO_ORDER_QUIET, context, NULL, 0);
    iso_quiet(context);
    iso_call_end_with(&event);
}

void iso_api_pe_quiet(shmem_ctx_t ctx, const int *pes, size_t count)
{
    struct iso_context *context = begin(ctx);
    if (!context)
        return;
    iso_arg_local("target_pes", pes, count);
    for (size_t i = 0; i < count; i++)
        iso_arg_pe(&context->members, pes[i]);
    struct iso_event event;
    announce_order(&event, ISO_ORDER_PE_QUIET, context, pes, count);
    for (size_t i = 0; i < count; i++)
        iso_complete_pe(context, iso_member(&context->members, pes[i]));
    if (count > 0)
        iso_full_fence();
    iso_call_end_with(&event);
}
