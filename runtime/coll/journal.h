/* An exchange compares the members' calls as it goes, but the root of a short broadcast waits for
 * nobody, and so hears of no disagreement. Each PE therefore notes its latest turns in its slot: a
 * turn is an exchange of the whole team, or such a broadcast. The journals are read only once
 * something looks wrong: a tag differs, or a broadcast is long in coming. */
#ifndef ISO_JOURNAL_H
#define ISO_JOURNAL_H

#include "base/os.h"
#include "runtime/coll/slot.h"
#include "runtime/coll/steps.h"

#define ISO_AUDIT_EVERY (200 * ISO_MS)

static inline void iso_journal_write(const struct iso_team *team, uint64_t turn, struct iso_tag tag)
{
    struct iso_journal_entry *entry = &iso_own_slot(team)->journal.entries[turn % ISO_JOURNAL_SIZE];
    /* Not by memcpy, which would take the tag through memory. */
    uint64_t first = tag.routine | (uint64_t)tag.kind << 12 | (uint64_t)tag.arrays << 16 |
                     (uint64_t)tag.detail << 32;
    __atomic_store_n(&entry->turn, 0, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->tag[0], first, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->tag[1], tag.amount, __ATOMIC_RELEASE);
    __atomic_store_n(&entry->turn, turn, __ATOMIC_RELEASE);
}

void iso_act_note_turn(const struct iso_operands *call, const struct iso_step *step);

/* Begins the team's next turn, and returns its number. */
static inline uint64_t iso_step_turn(const struct iso_operands *call)
{
    uint64_t turn = ++call->team->turns;
    if (call->plan)
        iso_plan_add(call->plan, &(struct iso_step){.wanted = turn, .act = iso_act_note_turn});
    else
        iso_journal_write(call->team, turn, call->tag);
    return turn;
}

/* Ends the job if the PE's journal differs from this one's in a turn that both have. */
void iso_journal_audit(const struct iso_team *team, int pe) ISO_COLD;

/* mismatch.c: completes "waits ...". `pe` is -1 for several. */
void iso_describe_awaited(char *text, size_t room, const struct iso_team *team, int pe);

#endif
