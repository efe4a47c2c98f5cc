#include "runtime/job/outcome.h"

#include "heap/globals.h"
#include "runtime/comm/facts.h"
#include "runtime/job/memory.h"
#include "runtime/job/network.h"

/* Each is true of some PE. */
enum {
    LACKS_HEAP = 1,
    FAILED_LATER = 2,
    SHARES_HEAP = 4,
    KEEPS_HEAP = 8,
    SHARES_GLOBALS = 16,
    KEEPS_GLOBALS = 32,
    HAS_COMMON_ADDRESS = 64, /* with the PEs that it placed its heap with */
    HAS_OWN_ADDRESS = 128,
};

struct outcome {
    uint64_t flags;
    uintptr_t lowest_address;
    uintptr_t highest_address;
    struct iso_network_findings network;
};

static void merge(void *into, const void *from)
{
    struct outcome *all = into;
    const struct outcome *other = from;
    all->flags |= other->flags;
    all->lowest_address = iso_min(all->lowest_address, other->lowest_address);
    all->highest_address = iso_max(all->highest_address, other->highest_address);
    iso_network_merge(&all->network, &other->network);
}

static struct outcome own_outcome(iso_status heap, iso_status rest)
{
    struct outcome mine = {iso_globals_are_shared() ? SHARES_GLOBALS : KEEPS_GLOBALS};
    if (heap != ISO_OK) {
        mine.flags |= LACKS_HEAP;
        return mine;
    }
    const struct iso_window *window = &iso_memory_heap()->window;
    mine.lowest_address = mine.highest_address = window->own;
    mine.flags |= (window->common ? HAS_COMMON_ADDRESS : HAS_OWN_ADDRESS) |
                  (iso_facts->shares_heap ? SHARES_HEAP : KEEPS_HEAP);
    if (rest != ISO_OK)
        mine.flags |= FAILED_LATER;
    else if (iso_facts->networked)
        mine.network = iso_network_find();
    return mine;
}

static bool has_both(const struct outcome *all, unsigned one, unsigned other)
{
    return (all->flags & one) && (all->flags & other);
}

iso_status iso_outcome_compare(struct iso_boot *boot, iso_status heap, iso_status rest)
{
    struct outcome all = own_outcome(heap, rest);
    iso_boot_reduce(boot, &all, sizeof all, merge);
    if (has_both(&all, SHARES_GLOBALS, KEEPS_GLOBALS)) {
        iso_globals_stop_sharing();
        return ISO_TAKEN;
    }
    if ((all.flags & LACKS_HEAP) || has_both(&all, SHARES_HEAP, KEEPS_HEAP) ||
        ((all.flags & HAS_COMMON_ADDRESS) && all.lowest_address != all.highest_address))
        return ISO_TAKEN;
    return all.flags & FAILED_LATER ? boot->group.vote(&boot->group, rest)
                                    : iso_network_judge(&all.network);
}
