/* The program's threads, each with its clock, and what they do to order themselves. */
#ifndef ISO_RACE_THREADS_H
#define ISO_RACE_THREADS_H

#include "base/memory.h"
#include "runtime/inspect/race/access.h"

struct iso_thread {
    unsigned number; /* a later thread may get it again */
    uint64_t epoch;
    union iso_traits load; /* of its plain accesses */
    union iso_traits store;
    struct iso_clock clock;
    uint64_t version; /* of the clock, apart from the thread's own entry */
    uint64_t *sent;   /* the version that each PE has */
    struct iso_clock answer;
};

struct iso_race_caller {
    struct iso_thread *thread; /* NULL until it is needed */
    int depth;                 /* above 0 in the library, whose own doings are not the program's */
};

extern ISO_THREAD_LOCAL struct iso_race_caller iso_race_caller ISO_HIDDEN;

static inline void iso_race_enter(void)
{
    iso_race_caller.depth++;
}

static inline void iso_race_leave(void)
{
    iso_race_caller.depth--;
}

/* The rest is for a caller that has entered, once a job has started. */

void iso_race_threads_start(void);
struct iso_thread *iso_race_thread_add(void);

static inline struct iso_thread *iso_race_thread(void)
{
    return ISO_LIKELY(iso_race_caller.thread) ? iso_race_caller.thread : iso_race_thread_add();
}

/* Who the calling thread is; the caller adds the rest. */
union iso_traits iso_race_traits(void);

/* Says that much of the operations that this PE has issued on the context, as far as the calling
 * thread knows. ISO_DELIVERED is for those before a fence. */
void iso_race_advance(unsigned context, enum iso_progress progress, int target);

/* An object is kept by its `home`, which for those of this process is -1. */
void iso_race_release(int home, uint64_t object);
void iso_race_acquire(int home, uint64_t object);
void iso_race_acquire_word(int pe, struct iso_place word, size_t width);

void iso_race_send_message(int pe);
void iso_race_handle_message(int sender);

/* Blocks of bytes, so far apart. */
struct iso_span_of_blocks {
    size_t block;
    size_t stride;
    size_t count;
};

struct iso_remote_access {
    union iso_traits traits;
    struct iso_place place;
    struct iso_span_of_blocks blocks;
};

/* Gives the next operation an epoch of its own, and tells its target of its one or two accesses. */
void iso_race_announce(int pe, const void *site, const struct iso_remote_access *accesses,
                       size_t count);

/* What the thread does from now on is not part of what it has released. */
void iso_race_tick(void);

#endif
