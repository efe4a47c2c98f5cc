#include "runtime/job/fast_table.h"

#include "base/log.h"
#include "runtime/comm/facts.h"
#include "runtime/job/loaded_objects.h"

struct isoheap_fast_table isoheap_fast;

static void set_limits(struct isoheap_range *range, size_t size)
{
    for (size_t i = 0; i < ISO_COUNT(range->limits); i++) {
        size_t width = (size_t)1 << i;
        /* Other threads may be reading it. */
        __atomic_store_n(&range->limits[i], size >= width ? size - width + 1 : 0, __ATOMIC_RELAXED);
    }
}

static void cover(struct isoheap_range *range, struct iso_region region)
{
    range->start = (uintptr_t)region.base;
    set_limits(range, region.size);
}

void iso_fast_table_fill(void)
{
    if (iso_tool_is_linked() || iso_tool_is_loaded()) {
        iso_debug("a tool defines some routines, so inlined calls go to the library");
        return;
    }
    isoheap_fast = (struct isoheap_fast_table){
        .peers = iso_facts->peers,
        .n_pes = iso_facts->n_pes,
        .my_pe = iso_facts->pe,
        .all_mapped = !iso_facts->networked,
    };
    cover(&isoheap_fast.globals, iso_facts->regions[ISO_REGION_GLOBALS]);
    iso_fast_table_grow();
}

void iso_fast_table_grow(void)
{
    if (isoheap_fast.n_pes > 0)
        cover(&isoheap_fast.heap, iso_facts->regions[ISO_REGION_HEAP]);
}

void iso_fast_table_suspend(bool suspended)
{
    if (isoheap_fast.n_pes == 0)
        return;
    const struct iso_region *regions = iso_facts->regions;
    set_limits(&isoheap_fast.globals, suspended ? 0 : regions[ISO_REGION_GLOBALS].size);
    size_t size;
    do { /* the heap may be growing */
        size = __atomic_load_n(&regions[ISO_REGION_HEAP].size, __ATOMIC_RELAXED);
        set_limits(&isoheap_fast.heap, suspended ? 0 : size);
        iso_full_fence();
    } while (size != __atomic_load_n(&regions[ISO_REGION_HEAP].size, __ATOMIC_RELAXED));
}

void iso_fast_table_empty(void)
{
    isoheap_fast = (struct isoheap_fast_table){0};
}
