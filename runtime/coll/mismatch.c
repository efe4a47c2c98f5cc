/* Words for PEs that are not in the same collective call. */
#include <inttypes.h>
#include <stdio.h>

#include "base/log.h"
#include "base/routine.h"
#include "runtime/coll/journal.h"

static bool is_heap_call(struct iso_tag tag)
{
    return tag.kind >= ISO_ALLOCATE && tag.kind <= ISO_FREE;
}

static void add_arguments(struct iso_text *text, struct iso_tag tag)
{
    uint64_t amount = tag.amount;
    iso_text_add(text, "%s",
                 tag.routine == ISO_ROUTINE_NONE ? "exit, which finalizes after start_pes"
                                                 : iso_routine_name(tag.routine));
    switch (tag.kind) {
    case ISO_BROADCAST:
        iso_text_add(text, " of %" PRIu64 " bytes from root %u", amount, (unsigned)tag.detail);
        break;
    case ISO_FCOLLECT:
    case ISO_ALLTOALL:
        if (tag.detail != ISO_SIZES_VARY)
            iso_text_add(text, " of %" PRIu64 " bytes for each PE", amount);
        break;
    case ISO_REDUCE:
    case ISO_INSCAN:
    case ISO_EXSCAN:
        iso_text_add(text, " of %" PRIu64 " elements", amount);
        break;
    case ISO_SPLIT:
        iso_text_add(text, " with start %d, stride %d and size %d", (int)(amount >> 32),
                     (int)amount, (int)tag.detail);
        break;
    case ISO_SPLIT_2D:
        iso_text_add(text, " with xrange %d", (int)amount);
        break;
    case ISO_ALLOCATE:
        if (amount > 0)
            iso_text_add(text, " with alignment %" PRIu64, amount);
        break;
    case ISO_REALLOCATE:
    case ISO_FREE:
        iso_text_add(text, " of %p", (void *)(iso_facts->regions[ISO_REGION_HEAP].base + amount));
        break;
    default:
        break;
    }
}

static const char *remedy(struct iso_tag mine, struct iso_tag theirs)
{
    if (mine.kind == theirs.kind && mine.amount == theirs.amount && mine.detail == theirs.detail)
        return is_heap_call(mine) ? "their hints differ, and must be the same on all PEs"
                                  : "their arrays (dest, source or pSync) or strides differ, and "
                                    "must be the same symmetric objects and values on all PEs";
    if (mine.kind == theirs.kind && mine.kind != ISO_SYNC)
        return "all PEs must pass the same arguments";
    if (is_heap_call(mine) || is_heap_call(theirs))
        return "heap calls are collective, so all PEs must make the same ones in the same order, "
               "and a size of 0 or a NULL pointer skips the call";
    return "all PEs of a team must call the same collectives in the same order";
}

void iso_report_mismatch(struct iso_tag mine, struct iso_tag theirs, int pe)
{
    struct iso_text text = {0};
    iso_text_add(&text, "PE %d calls ", iso_facts->pe);
    add_arguments(&text, mine);
    iso_text_add(&text, ", but PE %d calls ", pe);
    add_arguments(&text, theirs);
    iso_fatal("%s; %s", text.chars, remedy(mine, theirs));
}

void iso_report_unknown_mismatch(struct iso_tag mine)
{
    struct iso_text text = {0};
    add_arguments(&text, mine);
    iso_fatal("PE %d calls %s, but the broadcast that reached it has another size or root; all PEs "
              "must pass the same arguments",
              iso_facts->pe, text.chars);
}

void iso_describe_awaited(char *text, size_t room, const struct iso_team *team, int pe)
{
    if (pe < 0)
        snprintf(text, room, "for other PEs, in a collective of %d PEs", team->members.size);
    else
        snprintf(text, room, "for PE %d, in a collective of %d PEs", pe, team->members.size);
}

void iso_report_busy(void)
{
    iso_fatal("another thread of this PE is already in a collective on the same team, and heap "
              "calls and shmem_barrier_all count as SHMEM_TEAM_WORLD's; take turns, or give each "
              "thread a team of its own");
}
