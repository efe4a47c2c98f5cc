#include "runtime/coll/journal.h"

#include "runtime/comm/words.h"

void iso_act_note_turn(const struct iso_operands *call, const struct iso_step *step)
{
    iso_journal_write(call->team, step->wanted, call->tag);
}

static struct iso_tag tag_of(const struct iso_journal_entry *entry)
{
    uint64_t first = entry->tag[0];
    return (struct iso_tag){first & 0xfff, first >> 12 & 0xf, first >> 16 & 0xffff, first >> 32,
                            entry->tag[1]};
}

/* Its writer does not stop, so only what reads the same twice is believed. */
static void read_journal(const struct iso_team *team, int pe, struct iso_journal *journal)
{
    struct iso_place place = iso_slot_place(&iso_own_slot(team)->journal);
    struct iso_journal again;
    iso_words_get(pe, journal, place, sizeof *journal);
    iso_words_get(pe, &again, place, sizeof again);
    for (size_t i = 0; i < ISO_JOURNAL_SIZE; i++)
        if (journal->team != again.team ||
            memcmp(&journal->entries[i], &again.entries[i], sizeof again.entries[i]) != 0)
            journal->entries[i].turn = 0;
}

void iso_journal_audit(const struct iso_team *team, int pe)
{
    const struct iso_journal *own = &iso_own_slot(team)->journal;
    struct iso_journal theirs;
    read_journal(team, pe, &theirs);
    const struct iso_journal_entry *first = NULL;
    for (size_t i = 0; theirs.team == own->team && i < ISO_JOURNAL_SIZE; i++) {
        const struct iso_journal_entry *entry = &own->entries[i];
        if (entry->turn != 0 && entry->turn == theirs.entries[i].turn &&
            !iso_tags_agree(tag_of(entry), tag_of(&theirs.entries[i])) &&
            (!first || entry->turn < first->turn))
            first = entry;
    }
    if (!first)
        return;
    iso_routine = tag_of(first).routine; /* the message is about that call, not the current one */
    iso_report_mismatch(tag_of(first), tag_of(&theirs.entries[first - own->entries]), pe);
}
