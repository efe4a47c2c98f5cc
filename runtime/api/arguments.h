/* The checks on a call and its arguments. Each returns what the layers below want, or ends the job
 * with a message. `name` is the argument's name in the standard. */
#ifndef ISO_ARGUMENTS_H
#define ISO_ARGUMENTS_H

#include "runtime/coll/team.h"
#include "runtime/comm/context.h"
#include "runtime/comm/symmetric.h"

_Noreturn void iso_bad_pe(const struct iso_members *members, int pe) ISO_COLD;
_Noreturn void iso_bad_context(shmem_ctx_t ctx) ISO_COLD;
_Noreturn void iso_bad_team(shmem_team_t team) ISO_COLD;
_Noreturn void iso_bad_program(const char *name, int pe) ISO_COLD;
_Noreturn void iso_bad_alignment(const char *name, const void *word, size_t width) ISO_COLD;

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

static inline struct iso_context *iso_arg_context(shmem_ctx_t handle)
{
    struct iso_context *context = iso_context_find(handle);
    if (ISO_UNLIKELY(!context))
        iso_bad_context(handle);
    return context;
}

/* Returns the number in the world. */
static inline int iso_arg_pe(const struct iso_members *members, int pe)
{
    if (ISO_UNLIKELY((unsigned)pe >= (unsigned)members->size))
        iso_bad_pe(members, pe);
    return iso_member(members, pe);
}

static inline void iso_arg_reachable(const char *name, struct iso_place place, int pe)
{
    if (ISO_UNLIKELY(place.region >= ISO_REGION_GLOBALS && !iso_runs_my_program(pe)))
        iso_bad_program(name, pe);
}

/* Or the CPU that applies the atomic would fault, and that may be another node's. */
static inline void iso_arg_atomic_word(const char *name, const void *word, size_t width)
{
    if (ISO_UNLIKELY(!iso_atomic_can_reach(word, width)))
        iso_bad_alignment(name, word, width);
}

/* Any memory of the caller's. */
static inline void iso_arg_local(const char *name, const void *address, size_t bytes)
{
    if (bytes > 0)
        iso_arg_pointer(name, address);
}

#endif
