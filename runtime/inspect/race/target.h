/* A PE as the target of others. It reads their notes, checks the accesses that those announce, and
 * keeps a clock for each *object* that threads synchronise through: a flag, a lock, a collective.
 *
 * Notes are read late, by a thread of the detector's own or by the program's as it acquires. That
 * is sound, because nobody can learn that an access is over before its note is here, and a thread
 * reads all notes before it acts on what it has learnt. Any thread may call. */
#ifndef ISO_TARGET_H
#define ISO_TARGET_H

#include "base/status.h"
#include "runtime/inspect/race/shadow.h"

iso_status iso_target_open(void);
iso_status iso_target_start(void);
void iso_target_close(void);

void iso_target_read_notes(void);
void iso_target_try_notes(void); /* unless another thread is reading them */

/* An object is any number; a word's is its address. Several may share a clock, which can hide a
 * race but never invents one. Those that acquire return whether `clock` has changed. */
void iso_target_release(uint64_t object, const struct iso_clock *clock);
bool iso_target_acquire(uint64_t object, struct iso_clock *clock);
bool iso_target_acquire_word(const void *address, size_t width, struct iso_clock *clock);

/* For the sender's next active message. */
bool iso_target_acquire_message(int sender, struct iso_clock *clock);

/* For the shadow's listener. */
void iso_target_keep_release(const void *address, struct iso_record write);

#endif
