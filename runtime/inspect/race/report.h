/* Words for a race: the memory, both accesses, and what would order them. */
#ifndef ISO_RACE_REPORT_H
#define ISO_RACE_REPORT_H

#include "runtime/inspect/race/shadow.h"

/* For the shadow's listener. */
void iso_race_report(const void *address, struct iso_record earlier,
                     const struct iso_race_access *later);

/* So that a report can name a block by the call that allocated it. Other PEs may use a block
 * before this one has it, so reports wait between these two calls. `block` is NULL for none. */
void iso_race_expect_block(void);
void iso_race_note_block(const void *block, size_t size, size_t room);
void iso_race_forget_blocks(void);

#endif
