#include "runtime/api/arguments.h"

#include "base/log.h"
#include "heap/image.h"
#include "runtime/inspect/address.h"
#include "runtime/inspect/profile/profile.h"
#include "runtime/job/memory.h"

void iso_call_begin_slowly(bool any_thread)
{
    if (iso_job.gate == ISO_GATE_NOT_YET)
        iso_fatal("called before shmem_init; initialize the library first");
    if (iso_job.gate == ISO_GATE_FAILED)
        iso_fatal("called after shmem_init_thread failed; check what it returns");
    if (iso_job.gate == ISO_GATE_FINISHED)
        iso_fatal("called after shmem_finalize; move the call before it, or call shmem_init again");
    if (iso_job.checking && !any_thread)
        iso_check_thread_enter();
    iso_profile_begin();
}

void iso_call_end_slowly(bool any_thread)
{
    iso_profile_end();
    if (iso_job.checking && !any_thread)
        iso_check_thread_leave();
}

void iso_bad_pointer(const char *name)
{
    iso_fatal("%s is NULL; pass the address of an object", name);
}

void iso_bad_pe(const struct iso_members *members, int pe)
{
    iso_fatal("PE %d is out of range; the %s has %d PEs, numbered 0 to %d", pe,
              members->size == iso_job.n_pes ? "job" : "team in use", members->size,
              members->size - 1);
}

void iso_bad_context(shmem_ctx_t ctx)
{
    if (ctx == SHMEM_CTX_INVALID)
        iso_fatal("the context is SHMEM_CTX_INVALID; check that creating it returned 0");
    iso_fatal("invalid context %p: it was destroyed, alone or with its team, or never created; "
              "pass a live one",
              (void *)ctx);
}

void iso_bad_team(shmem_team_t team)
{
    if (team == SHMEM_TEAM_INVALID)
        iso_fatal("the team is SHMEM_TEAM_INVALID; a PE that a split left out must skip the call");
    iso_fatal("invalid team %p: it was destroyed, or never created; pass a live one", (void *)team);
}

void iso_bad_program(const char *name, int pe)
{
    iso_fatal("%s is a global or static variable, which is not symmetric on PE %d because that "
              "runs another executable; use shmem_malloc",
              name, pe);
}

static _Noreturn void leaves_region(const char *name, const void *address, size_t bytes,
                                    struct iso_place start)
{
    if (bytes > PTRDIFF_MAX)
        iso_fatal("the size of %s (%p) overflows; check for a negative or uninitialized count or "
                  "stride",
                  name, address);
    iso_fatal("the %zu bytes of %s at %p run past the end of %s by %zu; check the count", bytes,
              name, address,
              start.region == ISO_REGION_HEAP ? "the symmetric heap" : "the global variables",
              bytes - (iso_job.regions[start.region].size - start.offset));
}

bool iso_locate_constant(const void *address, size_t bytes, struct iso_place *place)
{
    const struct iso_region *relocated = &iso_job.regions[ISO_REGION_RELOCATED];
    size_t offset = (uintptr_t)address - (uintptr_t)relocated->base;
    if (!iso_image_is_constant(address, bytes))
        return false;
    *place = iso_fits(offset, bytes, relocated->size)
                 ? (struct iso_place){offset, ISO_REGION_RELOCATED}
                 : (struct iso_place){(uintptr_t)address, ISO_REGION_CONSTANT};
    return true;
}

struct iso_place iso_arg_outside_regions(const char *name, const void *address, size_t bytes,
                                         enum iso_access access)
{
    struct iso_place start;
    iso_arg_pointer(name, address);
    if (access == ISO_READ && iso_locate_constant(address, bytes, &start))
        return start;
    if (iso_locate(address, 1, &start))
        leaves_region(name, address, bytes, start);
    iso_fatal("%s (%p) is not symmetric: it is %s; use memory from shmem_malloc, or a global or "
              "static variable of the executable",
              name, address, iso_address_kind(address, iso_memory_window()));
}

static size_t extent_of(const struct iso_strides *strides, size_t stride, size_t repeats)
{
    size_t count = iso_saturating_mul(strides->count, repeats);
    if (count == 0 || strides->block == 0)
        return 0;
    return iso_saturating_add(iso_saturating_mul(count - 1, stride), strides->block);
}

struct iso_strides iso_arg_pattern(const struct iso_pattern *pattern, size_t repeats,
                                   size_t *dest_extent, size_t *source_extent)
{
    /* Blocks that overlap are undefined, but harmless enough to leave to the checker. */
    ptrdiff_t least = iso_job.checking ? (ptrdiff_t)pattern->block : 0;
    bool strides_matter = pattern->block > 0 &&
                          iso_saturating_mul(pattern->count, repeats) > (iso_job.checking ? 0 : 1);
    if (strides_matter && (pattern->dest_stride < least || pattern->source_stride < least))
        iso_fatal("the strides are %td (dst) and %td (sst); each must be at least %zu",
                  pattern->dest_stride, pattern->source_stride, pattern->block);

    struct iso_strides strides = {
        iso_saturating_mul((size_t)pattern->dest_stride, pattern->width),
        iso_saturating_mul((size_t)pattern->source_stride, pattern->width),
        iso_saturating_mul(pattern->block, pattern->width),
        pattern->count,
    };
    *dest_extent = extent_of(&strides, strides.dest, repeats);
    *source_extent = extent_of(&strides, strides.source, repeats);
    return strides;
}
