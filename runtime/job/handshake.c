#include "runtime/job/handshake.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/annotate.h"
#include "base/log.h"
#include "base/os.h"
#include "heap/capacity.h"
#include "heap/heap.h"
#include "runtime/boot/boot.h"
#include "runtime/coll/team.h"

struct message {
    char version[32]; /* first in every version */
    bool failed;
    bool capacity_is_set;
    uint64_t settings[ISO_SETTING_COUNT];
    struct iso_pe_facts facts;
    struct iso_agreement proposal;
};

struct result {
    struct message merged; /* starts as PE 0's */
    char conflict[ISO_FAILURE_SIZE];
    struct iso_pe_facts facts[];
};

static void compare(struct result *result, int pe, const struct message *theirs)
{
    const struct message *first = &result->merged;
    for (enum iso_setting i = 0; i < ISO_SETTING_COUNT && !result->conflict[0]; i++)
        if (iso_setting_is_shared(i) && first->settings[i] != theirs->settings[i])
            snprintf(result->conflict, sizeof result->conflict,
                     "%s is %s on PE 0 but %s on PE %d; give all PEs the same value, which oshrun "
                     "or mpirun -x %s does",
                     iso_setting_name(i), iso_setting_format(i, first->settings[i]).chars,
                     iso_setting_format(i, theirs->settings[i]).chars, pe, iso_setting_name(i));
}

static void merge(struct message *merged, const struct message *theirs)
{
    struct iso_agreement *all = &merged->proposal;
    const struct iso_agreement *one = &theirs->proposal;
    /* The largest capacity that was asked for, or else the least that a node can give. */
    if (theirs->capacity_is_set == merged->capacity_is_set)
        all->capacity = (merged->capacity_is_set ? iso_max : iso_min)(all->capacity, one->capacity);
    else if (theirs->capacity_is_set)
        all->capacity = one->capacity;
    merged->capacity_is_set |= theirs->capacity_is_set;
    merged->failed |= theirs->failed;
    all->page_size = iso_max(all->page_size, one->page_size);
    all->huge_page_size = iso_max(all->huge_page_size, one->huge_page_size);
    all->globals_size = iso_max(all->globals_size, one->globals_size);
    all->hosts += one->hosts;
    all->most_local_pes = (int)iso_max((size_t)all->most_local_pes, (size_t)one->most_local_pes);
    all->can_move_globals &= one->can_move_globals;
    all->memory_tool |= one->memory_tool;
    all->threads_requested |= one->threads_requested;
}

static void fold(void *argument, int pe, const void *data, size_t bytes)
{
    struct result *result = argument;
    const struct message *theirs = data;
    /* Against its own version, since a message of another cannot be read. */
    if (bytes != sizeof *theirs || strcmp(theirs->version, ISOHEAP_VERSION) != 0) {
        if (!result->conflict[0])
            snprintf(result->conflict, sizeof result->conflict,
                     "PE %d has loaded Isoheap %s but PE %d has Isoheap %.*s; install the same "
                     "version on all hosts",
                     iso_boot.group.pe, ISOHEAP_VERSION, pe, (int)iso_min(bytes, 31),
                     theirs->version);
        return;
    }
    result->facts[pe] = theirs->facts;
    if (pe == 0) {
        result->merged = *theirs;
        return;
    }
    if (!theirs->failed && !result->merged.failed)
        compare(result, pe, theirs);
    merge(&result->merged, theirs);
}

static size_t own_capacity(const struct iso_agreement *proposal, size_t arena_reserved)
{
    if (iso_settings[ISO_SET_SYMMETRIC_SIZE].variable)
        return iso_settings[ISO_SET_SYMMETRIC_SIZE].number;
    const struct iso_group *group = &iso_boot.group;
    /* As if the PEs of other nodes were a node each, since they have not been counted yet. */
    size_t arena =
        arena_reserved + iso_teams_arena_size(group->size - group->local_size + 1, ISO_TEAM_LIMIT);
    struct iso_heap_config layout = {.arena_size = arena,
                                     .page_size = proposal->page_size,
                                     .huge_page_size = proposal->huge_page_size};
    return iso_capacity_default(group->local_size, &layout);
}

static void compose(const struct iso_handshake_input *input, struct message *mine)
{
    memset(mine, 0, sizeof *mine);
    snprintf(mine->version, sizeof mine->version, "%s", ISOHEAP_VERSION);
    mine->capacity_is_set = iso_settings[ISO_SET_SYMMETRIC_SIZE].variable != NULL;
    for (int i = 0; i < ISO_SETTING_COUNT; i++)
        mine->settings[i] = iso_settings[i].number;
    mine->facts = (struct iso_pe_facts){iso_boot.local_pes[0], input->image->identity};

    struct iso_agreement *proposal = &mine->proposal;
    proposal->page_size =
        iso_segment_page_size((enum iso_segment_kind)iso_settings[ISO_SET_SEGMENT].number);
    proposal->huge_page_size = iso_heap_usable_huge_page(iso_huge_page_size());
    proposal->capacity = own_capacity(proposal, input->arena_reserved);
    proposal->globals_size = input->image->writable_size;
    proposal->hosts = iso_boot.group.local_rank == 0;
    proposal->most_local_pes = iso_boot.group.local_size;
    proposal->can_move_globals = input->can_move_globals;
    proposal->memory_tool = iso_under_memory_tool();
    proposal->threads_requested = input->threads_requested;
    mine->failed = input->status != ISO_OK || iso_random(&proposal->token) != ISO_OK;
}

iso_status iso_handshake(const struct iso_handshake_input *input, struct iso_agreement *agreement,
                         struct iso_pe_facts *facts)
{
    size_t facts_size = (size_t)iso_boot.group.size * sizeof *facts;
    struct result *result = calloc(1, sizeof *result + facts_size);
    if (!result)
        iso_fatal("malloc has no memory for a table of %d PEs", iso_boot.group.size);
    struct message mine;
    compose(input, &mine);
    iso_boot_fold(&mine, sizeof mine, fold, result, sizeof *result + facts_size);

    iso_status status = ISO_OK;
    if (result->conflict[0])
        status = iso_fail("%s", result->conflict);
    else if (result->merged.failed)
        status = iso_boot_vote(mine.failed ? ISO_FAILED : ISO_OK);
    *agreement = result->merged.proposal;
    memcpy(facts, result->facts, facts_size);
    free(result);
    return status;
}
