/* The checker's rules for the memory that a call's arguments name. */
#include "base/log.h"
#include "heap/device/gpu.h"
#include "runtime/comm/symmetric.h"
#include "runtime/inspect/check/rules.h"

static void report_overlap(const struct iso_extent *a, const struct iso_extent *b,
                           enum iso_finding_kind kind, enum iso_severity severity)
{
    uintptr_t a_start = (uintptr_t)a->address;
    uintptr_t b_start = (uintptr_t)b->address;
    if (a->bytes > 0 && b->bytes > 0 &&
        (b_start - a_start < a->bytes || a_start - b_start < b->bytes))
        iso_found(kind, severity,
                  "%s (%zu bytes at %p) and %s (%zu bytes at %p) overlap; use separate memory",
                  a->name, a->bytes, a->address, b->name, b->bytes, b->address);
}

static void check_disjoint(const struct iso_extent *a, const struct iso_extent *b)
{
    report_overlap(a, b, ISO_FINDING_OVERLAP, ISO_ERROR);
}

/* Blocks may be read twice, but of two that are written to one place either may stay. */
static void check_pattern(const struct iso_pattern *pattern, size_t repeats)
{
    if (!pattern || pattern->block == 0 || pattern->count == 0)
        return;
    ptrdiff_t least = (ptrdiff_t)pattern->block;
    bool overwrites = pattern->dest_stride < least && pattern->count * repeats > 1;
    if (pattern->dest_stride < least || pattern->source_stride < least)
        iso_found(ISO_FINDING_STRIDE, overwrites ? ISO_ERROR : ISO_WARNING,
                  "the strides are %td (dst) and %td (sst); each must be at least %zu",
                  pattern->dest_stride, pattern->source_stride, pattern->block);
}

/* The CPU makes every copy, and would fault. */
static void check_not_on_gpu(const struct iso_extent *local)
{
    struct iso_place place;
    if (local->bytes > 0 && !iso_locate(local->address, 1, &place) &&
        iso_is_gpu_only(local->address))
        iso_fatal("%s (%p) is GPU memory, which the CPU cannot reach; copy it with cudaMemcpy or "
                  "hipMemcpy, or keep the data in a block with the hint SHMEMX_MALLOC_GPU and pass "
                  "that block's own address",
                  local->name, local->address);
}

void iso_check_access(const struct iso_access_event *access)
{
    const struct iso_extent *dest =
        access->kind == ISO_ACCESS_GET ? &access->local : &access->remote;
    const struct iso_extent *source =
        access->kind == ISO_ACCESS_GET ? &access->remote : &access->local;
    enum iso_severity if_misaligned = access->kind == ISO_ACCESS_ATOMIC ? ISO_ERROR : ISO_WARNING;
    check_pattern(access->pattern, 1);
    iso_check_extent(&access->remote, if_misaligned);
    iso_check_extent(&access->signal, ISO_ERROR);
    iso_check_extent(&access->local, if_misaligned);
    check_not_on_gpu(&access->local);
    /* Exactly in place is allowed, as a ring of one PE does it. */
    if (access->pe == iso_facts->pe && access->kind != ISO_ACCESS_ATOMIC && !access->pattern &&
        dest->address != source->address)
        check_disjoint(dest, source);
    check_disjoint(dest, &access->signal);
}

/* The library never uses them. Returns whether the array can be read. */
static bool check_work_array(const struct iso_extent *array)
{
    struct iso_place place;
    if (array->bytes == 0)
        return false;
    if (iso_locate(array->address, array->bytes, &place))
        return iso_check_unused_extent(array);
    iso_found(ISO_FINDING_WORK_ARRAY, ISO_WARNING,
              "the %zu bytes of %s at %p are not all symmetric; other libraries need them to be",
              array->bytes, array->name, array->address);
    return false;
}

static void check_psync(const struct iso_extent *extent)
{
    bool is_fortran = extent->bytes < SHMEM_SYNC_SIZE * sizeof(long);
    int count = check_work_array(extent) ? SHMEM_SYNC_SIZE : 0;
    for (int i = 0; i < count; i++) {
        long value =
            is_fortran ? ((const int *)extent->address)[i] : ((const long *)extent->address)[i];
        if (value != SHMEM_SYNC_VALUE)
            iso_found(ISO_FINDING_WORK_ARRAY, ISO_WARNING,
                      "pSync%c%d%c is %ld; set all SHMEM_SYNC_SIZE elements to SHMEM_SYNC_VALUE "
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
    enum iso_collective kind = collective->kind;
    bool computes = kind == ISO_REDUCE || kind == ISO_INSCAN || kind == ISO_EXSCAN;
    check_pattern(collective->pattern, (size_t)collective->team->members.size);
    iso_check_extent(&collective->dest, computes ? ISO_ERROR : ISO_WARNING);
    iso_check_extent(&collective->source, computes ? ISO_ERROR : ISO_WARNING);
    if (must_be_disjoint(collective))
        check_disjoint(&collective->dest, &collective->source);

    struct iso_extent pwrk = collective->pwrk;
    check_work_array(&pwrk);
    pwrk.bytes = iso_min(pwrk.bytes, 1);
    report_overlap(&pwrk, &collective->psync, ISO_FINDING_WORK_ARRAY, ISO_WARNING);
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
    iso_check_extent(&variables, ISO_ERROR);
    if (!condition->one_value)
        iso_check_extent(&values, ISO_ERROR);
    variables.name = "ivars"; /* only the routines on arrays have the other two */
    check_disjoint(&variables, &status);
    check_disjoint(&variables, &indices);
    check_disjoint(&status, &indices);
    iso_check_extent(&indices, ISO_ERROR);
}
