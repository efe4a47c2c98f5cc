/* The data collectives, on checked arguments. Short data travels with one exchange, or waits in a
 * stage. For long data an exchange comes first, so that nobody reads or writes a PE that has not
 * arrived; neighbours then copy from each other's arrays in place, and leaders carry the data
 * between nodes. */
#ifndef ISO_COLLECTIVES_H
#define ISO_COLLECTIVES_H

#include "runtime/coll/kernels.h"
#include "runtime/coll/slot.h"
#include "runtime/coll/steps.h"

/* These three may have a plan. */
void iso_broadcast(struct iso_operands *call, size_t bytes, int root, bool to_root_too);
void iso_reduce(struct iso_operands *call, size_t count, enum iso_kernel_id kernel);
void iso_alltoall(struct iso_operands *call, const struct iso_strides *strides);

/* `offsets` has each member's place in dest and then the total, or is NULL if all give `bytes`. */
void iso_gather_all(struct iso_operands *call, size_t bytes, const size_t *offsets);

/* Collective: fills in such offsets. */
void iso_gather_offsets(struct iso_team *team, size_t bytes, size_t *offsets);

/* Collective: learns where in its source each member has a piece for this PE, and how long that is.
 * The two places are the members' tables of those. */
void iso_alltoallv_survey(struct iso_team *team, uint32_t arrays, struct iso_place source_offsets,
                          struct iso_place source_sizes, size_t *offsets, size_t *sizes);

/* Fetches the pieces that the survey found. */
void iso_alltoallv(const struct iso_operands *operands, const size_t *dest_offsets,
                   const size_t *offsets, const size_t *sizes);

void iso_scan(struct iso_operands *call, size_t count, enum iso_kernel_id kernel, bool inclusive);

/* The rest is for the algorithms. */

static inline void iso_label(struct iso_operands *call, enum iso_collective kind, uint64_t amount,
                             uint32_t detail)
{
    call->tag = (struct iso_tag){iso_routine, kind, call->tag.arrays, detail, amount};
}

static inline void iso_leader_wait(const struct iso_operands *call, unsigned round)
{
    iso_pair_wait(call, iso_partner(call->team, round), round);
}

/* Whether a member of this node that took its share of the data from each neighbour would mostly
 * wait for cache lines. */
static inline bool iso_shares_are_short(const struct iso_team *team, size_t bytes)
{
    return bytes / (size_t)team->local_size < 8 * ISO_CACHE_LINE;
}

/* The part of `count` elements that falls to one of `parts`: whole cache lines, where it can be. */
struct iso_share {
    size_t first;
    size_t count;
};

static inline struct iso_share iso_share_of(size_t count, size_t width, int part, int parts)
{
    size_t each = iso_round_up((count + (size_t)parts - 1) / (size_t)parts, ISO_CACHE_LINE / width);
    size_t first = iso_min(each * (size_t)part, count);
    return (struct iso_share){first, iso_min(each, count - first)};
}

/* Once the leader's dest is complete, gives it to its neighbours. */
void iso_copy_from_leader(const struct iso_operands *call, size_t bytes);

#endif
