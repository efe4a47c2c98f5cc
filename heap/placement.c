#include "heap/placement.h"

#include "base/arith.h"
#include "base/os.h"
#include "heap/address_space.h"

#define KERNEL_ATTEMPTS 8

struct proposal {
    uintptr_t address;
    iso_status status;
    int unused; /* in place of padding, which would be sent uninitialised */
};

static size_t alignment_for(const struct iso_placement *placement)
{
    return iso_max(ISO_GIB, placement->unit);
}

static size_t bytes_below(const struct iso_placement *placement)
{
    return (size_t)placement->slice * placement->stride;
}

static size_t window_size(const struct iso_placement *placement)
{
    return (size_t)placement->slices * placement->stride;
}

static iso_status reserve_around(const struct iso_placement *placement, uintptr_t address)
{
    if (address <= bytes_below(placement))
        return ISO_TAKEN;
    return iso_space_reserve(address - bytes_below(placement), window_size(placement));
}

static size_t widest_window(const struct iso_placement *placement)
{
    return iso_max(window_size(placement),
                   iso_saturating_mul((size_t)placement->most_slices, placement->stride));
}

static iso_status reserve_anywhere(const struct iso_placement *placement, size_t headroom,
                                   uintptr_t *address)
{
    uintptr_t start;
    size_t size = window_size(placement);
    size_t skew = bytes_below(placement);
    size_t alignment = alignment_for(placement);
    /* Headroom and aligning take spare address space for a moment, which a limit may not allow. */
    if (iso_space_reserve_anywhere(size, skew, alignment, headroom, &start) != ISO_OK &&
        iso_space_reserve_anywhere(size, skew, alignment, 0, &start) != ISO_OK &&
        iso_space_reserve_anywhere(size, skew, placement->unit, 0, &start) != ISO_OK)
        return ISO_FAILED;
    *address = start + skew;
    return ISO_OK;
}

static iso_status reserve_random(const struct iso_placement *placement, unsigned attempt,
                                 uintptr_t *address)
{
    uintptr_t low;
    uintptr_t high;
    size_t alignment = alignment_for(placement);
    iso_space_unused_range(&low, &high);
    size_t widest = widest_window(placement);
    if (widest > high)
        return ISO_TAKEN;
    low = iso_round_up(low + widest, alignment);
    if (high < low + widest)
        return ISO_TAKEN;
    size_t slots = (high - widest - low) / alignment + 1;

    uint64_t seed = placement->seed;
    if (!placement->seeded && iso_random(&seed) != ISO_OK)
        return ISO_FAILED;
    iso_status status = ISO_TAKEN;
    for (unsigned draw = 0; draw < placement->draws && status == ISO_TAKEN; draw++) {
        uint64_t random = iso_mix(iso_mix(seed) + ((uint64_t)attempt << 32) + draw);
        *address = low + random % slots * alignment;
        status = reserve_around(placement, *address);
    }
    return status;
}

static struct proposal propose(const struct iso_placement *placement, unsigned attempt)
{
    struct proposal proposal = {0, ISO_TAKEN};
    if (attempt < placement->attempts - iso_min(KERNEL_ATTEMPTS, placement->attempts / 4))
        proposal.status = reserve_random(placement, attempt, &proposal.address);
    /* The kernel would put the window just below this PE's libraries, and other PEs' windows reach
     * further up. Varying the headroom also keeps it from repeating its choice. */
    size_t headroom = iso_saturating_mul(widest_window(placement), 1U << attempt % KERNEL_ATTEMPTS);
    if (proposal.status == ISO_TAKEN)
        proposal.status = reserve_anywhere(placement, headroom, &proposal.address);
    return proposal;
}

/* Votes on a reservation, and drops it unless all PEs have theirs. */
static iso_status vote_on_reservation(const struct iso_group *group,
                                      const struct iso_placement *placement, iso_status mine,
                                      uintptr_t address, iso_status *undone)
{
    iso_status outcome = group->vote(group, mine);
    if (outcome != ISO_OK && mine == ISO_OK)
        *undone = iso_space_release(address - bytes_below(placement), window_size(placement));
    return outcome;
}

iso_status iso_place_window(const struct iso_group *group, const struct iso_placement *placement,
                            struct iso_window *window)
{
    iso_status outcome = ISO_TAKEN;
    iso_status undone = ISO_OK; /* a failure to undo is reported in the next vote */
    uintptr_t address = 0;

    for (unsigned attempt = 0; attempt < placement->attempts && outcome == ISO_TAKEN; attempt++) {
        /* In turn, since a crowded PE may be the only one that finds a place for all. */
        int proposer = (int)(attempt % (unsigned)group->size);
        struct proposal proposal = {0, ISO_FAILED};
        if (group->pe == proposer && undone == ISO_OK)
            proposal = propose(placement, attempt);
        group->broadcast(group, proposer, &proposal, sizeof proposal);
        address = proposal.address;

        iso_status mine = undone;
        if (group->pe == proposer)
            mine = proposal.status;
        else if (mine == ISO_OK)
            mine = proposal.status == ISO_OK ? reserve_around(placement, address) : ISO_TAKEN;
        outcome = vote_on_reservation(group, placement, mine, address, &undone);
    }

    bool common = outcome == ISO_OK;
    if (outcome == ISO_TAKEN) {
        iso_status mine = undone == ISO_OK ? reserve_anywhere(placement, 0, &address) : undone;
        outcome = vote_on_reservation(group, placement, mine, address, &undone);
    }
    if (outcome == ISO_OK)
        *window = (struct iso_window){address - bytes_below(placement), window_size(placement),
                                      address, common};
    return outcome;
}
