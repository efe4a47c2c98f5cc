/* An all-to-all in which each pair has a size of its own. Only a receiver knows where a piece goes,
 * so it fetches: first what each member has for it, and then the pieces. */
#include "runtime/coll/collectives.h"
#include "runtime/comm/rma.h"

#define FETCH (ISO_RMA_MORE | ISO_RMA_NONBLOCKING)

static struct iso_tag tag_with(uint32_t arrays)
{
    return (struct iso_tag){.kind = ISO_ALLTOALL, .detail = ISO_SIZES_VARY, .arrays = arrays};
}

void iso_alltoallv_survey(struct iso_team *team, uint32_t arrays, struct iso_place source_offsets,
                          struct iso_place source_sizes, size_t *offsets, size_t *sizes)
{
    struct iso_context *context = iso_default_context();
    size_t entry = (size_t)team->index * sizeof(size_t);
    iso_exchange(team, tag_with(arrays), NULL);
    for (int i = 0; i < team->members.size; i++) {
        int peer = (team->index + i) % team->members.size;
        int pe = iso_member(&team->members, peer);
        iso_get(context, pe, &offsets[peer], iso_place_plus(source_offsets, entry), sizeof *offsets,
                FETCH);
        iso_get(context, pe, &sizes[peer], iso_place_plus(source_sizes, entry), sizeof *sizes,
                FETCH);
    }
    iso_complete(context);
}

void iso_alltoallv(const struct iso_operands *operands, const size_t *dest_offsets,
                   const size_t *offsets, const size_t *sizes)
{
    struct iso_team *team = operands->team;
    for (int i = 0; i < team->members.size; i++) {
        int peer = (team->index + i) % team->members.size;
        if (sizes[peer] > 0)
            iso_get(iso_default_context(), iso_member(&team->members, peer),
                    iso_own(operands->dest) + dest_offsets[peer],
                    iso_place_plus(operands->source, offsets[peer]), sizes[peer], FETCH);
    }
    iso_complete(iso_default_context());
    iso_exchange(team, tag_with(operands->tag.arrays), NULL);
}
