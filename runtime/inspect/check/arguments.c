/* The checker's rules for the memory that a call's arguments name. */
#include "base/log.h"
#include "runtime/comm/symmetric.h"
#include "runtime/inspect/check/rules.h"

static void check_disjoint(const struct iso_extent *a, const struct iso_extent *b)
{
    uintptr_t a_start = (uintptr_t)a->address;
    uintptr_t b_start = (uintptr_t)b->address;
    if (a->bytes > 0 && b->bytes > 0 &&
        (b_start - a_start < a->bytes || a_start - b_start < b->bytes))
        iso_fatal("%s (%zu bytes at %p) and %s (%zu bytes at %p) overlap; use separate memory",
                  a->name, a->bytes, a->address, b->name, b->bytes, b->address);
}

static void check_pattern(const struct iso_pattern *pattern)
{
    if (pattern && pattern->block > 0 && pattern->count > 0)
        iso_pattern_require_strides(pattern, (ptrdiff_t)pattern->block);
}

void iso_check_access(const struct iso_access_event *access)
{
    const struct iso_extent *dest =
        access->kind == ISO_ACCESS_GET ? &access->local : &access->remote;
    const struct iso_extent *source =
        access->kind == ISO_ACCESS_GET ? &access->remote : &access->local;
    check_pattern(access->pattern);
    iso_check_extent(&access->remote);
    iso_check_extent(&access->signal);
    iso_check_extent(&access->local);
    /* Exactly in place is allowed, as a ring of one PE does it. */
    if (access->pe == iso_facts->pe && access->kind != ISO_ACCESS_ATOMIC && !access->pattern &&
        dest->address != source->address)
        check_disjoint(dest, source);
    check_disjoint(dest, &access->signal);
}

static void check_work_array(const struct iso_extent *array)
{
    iso_place_of(array->name, array->address, array->bytes, ISO_WRITE);
    iso_check_extent(array);
}

static void check_psync(const struct iso_extent *extent)
{
    bool is_fortran = extent->bytes < SHMEM_SYNC_SIZE * sizeof(long);
    check_work_array(extent);
    for (int i = 0; extent->bytes > 0 && i < SHMEM_SYNC_SIZE; i++) {
        long value =
            is_fortran ? ((const int *)extent->address)[i] : ((const long *)extent->address)[i];
        if (value != SHMEM_SYNC_VALUE)
            iso_fatal("pSync%c%d%c is %ld; set all SHMEM_SYNC_SIZE elements to SHMEM_SYNC_VALUE "
                      "before the first use",
                      is_fortran ? '(' : '[', i + is_fortran, is_fortran ? ')' : ']', value);
    }
}

static bool must_be_disjoint(const struct iso_collective_event *collective)
{
    bool in_place = collective->dest.address == collective->source.address;
    const struct iso_pattern *pattern = collective->pattern;
    if (pattern) /* strided arrays may interleave without sharing an element */
        return in_place || (pattern->dest_stride == 1 && pattern->source_stride == 1);
    return !in_place || collective->kind == ISO_COLLECT || collective->kind == ISO_FCOLLECT;
}

void iso_check_collective(const struct iso_collective_event *collective)
{
    check_psync(&collective->psync);
    check_pattern(collective->pattern);
    iso_check_extent(&collective->dest);
    iso_check_extent(&collective->source);
    if (must_be_disjoint(collective))
        check_disjoint(&collective->dest, &collective->source);

    struct iso_extent pwrk = collective->pwrk;
    check_work_array(&pwrk);
    pwrk.bytes = iso_min(pwrk.bytes, 1);
    check_disjoint(&pwrk, &collective->psync);
}

/* Of an array with an element for each variable, which may be absent. */
static struct iso_extent array_of(const struct iso_condition *condition, const char *name,
                                  const void *address, size_t width)
{
    return (struct iso_extent){name, address, address ? condition->count * width : 0, width};
}

void iso_check_wait(const struct iso_wait_event *wait)
{
    const struct iso_condition *condition = wait->condition;
    struct iso_extent variables =
        array_of(condition, "ivar", condition->variables, condition->width);
    struct iso_extent values =
        array_of(condition, "cmp_values", condition->values, condition->width);
    struct iso_extent status = array_of(condition, "status", condition->excluded, sizeof(int));
    struct iso_extent indices = array_of(condition, "indices", wait->indices, sizeof(size_t));
    iso_check_extent(&variables);
    if (!condition->one_value)
        iso_check_extent(&values);
    variables.name = "ivars"; /* only the routines on arrays have the other two */
    check_disjoint(&variables, &status);
    check_disjoint(&variables, &indices);
    check_disjoint(&status, &indices);
    iso_check_extent(&indices);
}
