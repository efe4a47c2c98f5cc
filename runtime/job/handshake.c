#include "runtime/job/handshake.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/annotate.h"
#include "base/log.h"
#include "base/os.h"
#include "heap/capacity.h"
#include "heap/heap.h"
#include "runtime/coll/team.h"
#include "runtime/job/network_choice.h"
#include "runtime/job/network_keys.h"

#define CONFLICT_SIZE 256 /* in every version */

/* Of one PE, or merged from several, of which the lowest gives the settings, numbers and key. */
struct message {
    char version[32]; /* first in every version; empty if nothing has been merged */
    int pe;
    bool failed;
    bool capacity_is_set;
    size_t arena_reserved;
    uint64_t settings[ISO_SETTING_COUNT];
    struct iso_agreement proposal;
    struct iso_public_key key;
    char conflict[CONFLICT_SIZE];
};

static void compare(struct message *first, const struct message *theirs)
{
    for (enum iso_setting i = 0; i < ISO_SETTING_COUNT && !first->conflict[0]; i++)
        if (iso_setting_is_shared(i) && first->settings[i] != theirs->settings[i])
            snprintf(first->conflict, sizeof first->conflict,
                     "%s is %s on PE %d but %s on PE %d; give all PEs the same value, which oshrun "
                     "or mpirun -x %s does",
                     iso_setting_name(i), iso_setting_format(i, first->settings[i]).chars,
                     first->pe, iso_setting_format(i, theirs->settings[i]).chars, theirs->pe,
                     iso_setting_name(i));
    if (!first->conflict[0] && first->arena_reserved != theirs->arena_reserved)
        snprintf(first->conflict, sizeof first->conflict,
                 "PE %d and PE %d run programs that were built for different tools; build all with "
                 "oshcc --race, or none",
                 first->pe, theirs->pe);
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
    all->most_local_pes = (int)iso_max((size_t)all->most_local_pes, (size_t)one->most_local_pes);
    all->links &= one->links;
    all->can_move_globals &= one->can_move_globals;
    all->memory_tool |= one->memory_tool;
    all->threads_requested |= one->threads_requested;
}

static void fold(void *result, int pe, const void *data, size_t bytes)
{
    struct message *merged = result;
    const struct message *theirs = data;
    if (merged->conflict[0])
        return;
    /* Against its own version, since a message of another cannot be read. */
    if (bytes != sizeof *theirs || strcmp(theirs->version, ISOHEAP_VERSION) != 0) {
        snprintf(merged->conflict, sizeof merged->conflict,
                 "PE %d has loaded Isoheap %s but PE %d has Isoheap %.*s; install the same "
                 "version on all hosts",
                 iso_facts->pe, ISOHEAP_VERSION, pe, (int)iso_min(bytes, 31), theirs->version);
        return;
    }
    iso_node_keys_note(pe, &theirs->key);
    if (!merged->version[0] || theirs->conflict[0]) {
        *merged = *theirs;
    } else {
        if (!theirs->failed && !merged->failed)
            compare(merged, theirs);
        merge(merged, theirs);
    }
}

static size_t own_capacity(const struct iso_group *group, const struct iso_agreement *proposal,
                           size_t arena_reserved)
{
    if (iso_settings[ISO_SET_SYMMETRIC_SIZE].variable)
        return iso_settings[ISO_SET_SYMMETRIC_SIZE].number;
    /* As if the PEs of other nodes were a node each, since they have not been counted yet. */
    size_t arena =
        arena_reserved + iso_teams_arena_size(group->size - group->local_size + 1, ISO_SLOT_LIMIT);
    struct iso_heap_config layout = {.arena_size = arena,
                                     .page_size = proposal->page_size,
                                     .huge_page_size = proposal->huge_page_size};
    return iso_capacity_default(group->local_size, &layout);
}

static void compose(const struct iso_group *group, const struct iso_handshake_input *input,
                    struct message *mine)
{
    memset(mine, 0, sizeof *mine);
    snprintf(mine->version, sizeof mine->version, "%s", ISOHEAP_VERSION);
    mine->capacity_is_set = iso_settings[ISO_SET_SYMMETRIC_SIZE].variable != NULL;
    for (int i = 0; i < ISO_SETTING_COUNT; i++)
        mine->settings[i] = iso_settings[i].number;
    mine->pe = group->pe;
    mine->arena_reserved = input->arena_reserved;

    struct iso_agreement *proposal = &mine->proposal;
    proposal->page_size =
        iso_segment_page_size((enum iso_segment_kind)iso_settings[ISO_SET_SEGMENT].number);
    proposal->huge_page_size = iso_heap_usable_huge_page(iso_huge_page_size());
    proposal->capacity = own_capacity(group, proposal, input->arena_reserved);
    proposal->globals_size = input->image->writable_size;
    proposal->most_local_pes = group->local_size;
    proposal->can_move_globals = input->can_move_globals;
    proposal->memory_tool = iso_under_memory_tool();
    proposal->threads_requested = input->threads_requested;
    proposal->links = iso_choice_offer(group);
    /* The job's number is seen on the wire, and so must not give the heap's address away. */
    mine->failed = input->status != ISO_OK || iso_random(&proposal->job) != ISO_OK ||
                   iso_random(&proposal->seed) != ISO_OK ||
                   iso_node_keys_draw(group, &mine->key) != ISO_OK;
    if (iso_settings[ISO_SET_SEED].variable)
        proposal->seed = iso_settings[ISO_SET_SEED].number;
}

iso_status iso_handshake(struct iso_boot *boot, const struct iso_handshake_input *input,
                         struct iso_agreement *agreement, struct iso_pe_facts *facts)
{
    struct message mine;
    struct message all = {""};
    const struct iso_group *group = &boot->group;
    compose(group, input, &mine);
    struct iso_boot_pe *pes = iso_boot_meet(
        boot, &(struct iso_meeting){&mine, &all, sizeof mine, input->image->identity, fold});
    for (int pe = 0; pe < group->size; pe++)
        facts[pe] = (struct iso_pe_facts){pes[pe].leader, pes[pe].tag};
    free(pes);

    /* By itself, as a neighbour of another version has another idea of the rest. */
    group->node_broadcast(group, all.conflict, sizeof all.conflict);
    if (all.conflict[0])
        return iso_fail("%s", all.conflict);
    group->node_broadcast(group, &all, sizeof all);
    *agreement = all.proposal;
    iso_node_keys_share(boot);
    return all.failed ? group->vote(group, mine.failed ? ISO_FAILED : ISO_OK) : ISO_OK;
}
