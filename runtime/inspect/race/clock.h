/* Vector clocks. A PE numbers what its threads do with *epochs*, which only grow. A clock says up
 * to which epoch each thread's accesses are known to be over.
 *
 * An operation on a context outlasts its call, so there are also entries for how far each thread's
 * operations on each context have got. Only entries that say something are kept. */
#ifndef ISO_CLOCK_H
#define ISO_CLOCK_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define ISO_CLOCK_PES (1 << 20)
#define ISO_CLOCK_THREADS 256
#define ISO_CLOCK_CONTEXTS 4096

/* As a context: the thread's own accesses; and every context at once. */
#define ISO_NO_CONTEXT 0
#define ISO_ALL_CONTEXTS 1

/* Who makes an access. */
struct iso_actor {
    unsigned pe;
    unsigned thread;
    unsigned context;
};

/* What an entry says of the operations up to its epoch. The middle four are for one target.
 */
enum iso_progress {
    ISO_DONE,
    ISO_FENCED,    /* those that a fence orders come before the context's later ones */
    ISO_COMPLETED, /* by shmem_pe_quiet */
    ISO_DELIVERED, /* those that a fence orders */
    ISO_SIGNALLED, /* those that carried a signal */
    ISO_OBSERVED,  /* the updates of words that have since been waited for or fetched */
    ISO_PRESUMED, /* on all contexts, by a barrier, which in truth completes only the default one */
};

struct iso_clock_entry {
    uint64_t key;
    uint64_t epoch;
};

/* Starts zeroed. The entries are in order of key. These end the job if memory runs out. */
struct iso_clock {
    struct iso_clock_entry *entries;
    size_t count;
    size_t room;
};

static inline uint64_t iso_clock_key(struct iso_actor actor, enum iso_progress progress, int target)
{
    return (uint64_t)actor.pe << 43 | (uint64_t)actor.thread << 35 | (uint64_t)actor.context << 23 |
           (uint64_t)progress << 20 | (uint64_t)target;
}

static inline struct iso_actor iso_clock_actor(uint64_t key)
{
    return (struct iso_actor){key >> 43, (key >> 35) % ISO_CLOCK_THREADS,
                              (key >> 23) % ISO_CLOCK_CONTEXTS};
}

static inline enum iso_progress iso_clock_progress(uint64_t key)
{
    return (enum iso_progress)(key >> 20 & 7);
}

/* The index of the first entry from that key on. */
size_t iso_clock_find(const struct iso_clock *clock, uint64_t key);
uint64_t iso_clock_get(const struct iso_clock *clock, uint64_t key);

/* These return whether the clock has changed. */
bool iso_clock_raise(struct iso_clock *clock, uint64_t key, uint64_t epoch);
bool iso_clock_join(struct iso_clock *clock, const struct iso_clock *other);

/* Whatever `from` is known of that PE's threads on its context, `to` is now, for the target. With
 * ISO_DONE on ISO_NO_CONTEXT as `from`, that is all that they have issued. */
bool iso_clock_promote(struct iso_clock *clock, struct iso_actor from, enum iso_progress known,
                       unsigned context, enum iso_progress to, int target);

/* Adds entries that are in order, and beyond the clock's last. */
void iso_clock_append(struct iso_clock *clock, const struct iso_clock_entry *entries, size_t count);

/* Takes every operation that has been issued for complete, which leaves two entries a thread. */
void iso_clock_coarsen(struct iso_clock *clock);

#endif
