/* The checks on a call and its arguments. Each returns what the layers below want, or ends the job
 * with a message. `name` is the argument's name in the standard. */
#ifndef ISO_ARGUMENTS_H
#define ISO_ARGUMENTS_H

#include "runtime/coll/team.h"
#include "runtime/comm/context.h"
#include "runtime/inspect/check/check.h"

enum iso_access {
    ISO_READ,
    ISO_WRITE
};

/* The strides of a call, in elements. */
struct iso_pattern {
    size_t width;
    ptrdiff_t dest_stride;
    ptrdiff_t source_stride;
    size_t block;
    size_t count;
};

void iso_call_begin_slowly(bool any_thread);
void iso_call_end_slowly(bool any_thread);

/* These bracket every call that needs the library to be initialized. */
static inline void iso_call_begin(void)
{
    if (ISO_UNLIKELY(iso_job.gate != ISO_GATE_OPEN))
        iso_call_begin_slowly(false);
}

static inline void iso_call_end(void)
{
    if (ISO_UNLIKELY(iso_job.gate == ISO_GATE_WATCHED))
        iso_call_end_slowly(false);
}

/* The same for calls that only ask, which the checker allows from any thread at any level. */
static inline void iso_query_begin(void)
{
    if (ISO_UNLIKELY(iso_job.gate != ISO_GATE_OPEN))
        iso_call_begin_slowly(true);
}

static inline void iso_query_end(void)
{
    if (ISO_UNLIKELY(iso_job.gate == ISO_GATE_WATCHED))
        iso_call_end_slowly(true);
}

_Noreturn void iso_bad_pointer(const char *name) ISO_COLD;
_Noreturn void iso_bad_pe(const struct iso_members *members, int pe) ISO_COLD;
_Noreturn void iso_bad_context(shmem_ctx_t ctx) ISO_COLD;
_Noreturn void iso_bad_team(shmem_team_t team) ISO_COLD;
_Noreturn void iso_bad_program(const char *name, int pe) ISO_COLD;

/* As iso_locate, for the executable's read-only data. */
bool iso_locate_constant(const void *address, size_t bytes, struct iso_place *place);

/* Accepts a constant that is only read; anything else ends the job. */
struct iso_place iso_arg_outside_regions(const char *name, const void *address, size_t bytes,
                                         enum iso_access access);

static inline void iso_arg_pointer(const char *name, const void *pointer)
{
    if (ISO_UNLIKELY(!pointer))
        iso_bad_pointer(name);
}

static inline struct iso_team *iso_arg_team(shmem_team_t handle)
{
    struct iso_team *team = iso_team_find(handle);
    if (ISO_UNLIKELY(!team))
        iso_bad_team(handle);
    return team;
}

/* For the routines that define a result for SHMEM_TEAM_INVALID, which gives NULL. */
static inline struct iso_team *iso_arg_team_or_none(shmem_team_t handle)
{
    return handle == SHMEM_TEAM_INVALID ? NULL : iso_arg_team(handle);
}

/* Paired with iso_arg_context_done. */
static inline struct iso_context *iso_arg_context(shmem_ctx_t handle)
{
    struct iso_context *context = iso_context_find(handle);
    if (ISO_UNLIKELY(!context))
        iso_bad_context(handle);
    if (ISO_UNLIKELY(iso_job.checking) && context->options)
        iso_check_context_enter(context);
    return context;
}

static inline void iso_arg_context_done(struct iso_context *context)
{
    if (ISO_UNLIKELY(iso_job.checking) && context->options)
        iso_check_context_leave(context);
}

/* Returns the number in the world. */
static inline int iso_arg_pe(const struct iso_members *members, int pe)
{
    if (ISO_UNLIKELY((unsigned)pe >= (unsigned)members->size))
        iso_bad_pe(members, pe);
    return iso_member(members, pe);
}

/* An extent of no bytes may be anywhere. */
static inline struct iso_place iso_arg_symmetric(const char *name, const void *address,
                                                 size_t bytes, size_t width, enum iso_access access)
{
    struct iso_place place = {0, ISO_REGION_ARENA};
    if (bytes == 0)
        return place;
    if (ISO_UNLIKELY(!iso_locate(address, bytes, &place)))
        place = iso_arg_outside_regions(name, address, bytes, access);
    if (ISO_UNLIKELY(iso_job.checking))
        iso_check_extent(name, address, bytes, width);
    return place;
}

static inline void iso_arg_reachable(const char *name, struct iso_place place, int pe)
{
    if (ISO_UNLIKELY(place.region >= ISO_REGION_GLOBALS && !iso_runs_my_program(pe)))
        iso_bad_program(name, pe);
}

/* Any memory of the caller's. */
static inline void iso_arg_local(const char *name, const void *address, size_t bytes, size_t width)
{
    if (bytes == 0)
        return;
    iso_arg_pointer(name, address);
    if (ISO_UNLIKELY(iso_job.checking))
        iso_check_extent(name, address, bytes, width);
}

/* In bytes. `repeats` such patterns follow each other, and the two extents cover them all. */
struct iso_strides iso_arg_pattern(const struct iso_pattern *pattern, size_t repeats,
                                   size_t *dest_extent, size_t *source_extent);

#endif
