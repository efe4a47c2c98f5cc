/* What the race detector knows of an access, and the two rules on which it rests: which accesses
 * conflict, and when one is over before another begins. */
#ifndef ISO_ACCESS_H
#define ISO_ACCESS_H

#include "base/compiler.h"
#include "runtime/inspect/race/clock.h"
#include "runtime/inspect/race/paths.h"

enum iso_touch {
    ISO_TOUCH_READ,
    ISO_TOUCH_POLL, /* a volatile or atomic load, which is taken to be looking at a flag */
    ISO_TOUCH_ATOMIC_READ,
    ISO_TOUCH_WRITE,
    ISO_TOUCH_ATOMIC_WRITE,
};

enum iso_atomic_type {
    ISO_TYPE_NATIVE, /* the language's own */
    ISO_TYPE_SIGNED,
    ISO_TYPE_UNSIGNED,
    ISO_TYPE_LONG_LONG,
    ISO_TYPE_UNSIGNED_LONG_LONG,
    ISO_TYPE_BITS, /* any of those four, which share the bitwise routines */
    ISO_TYPE_FLOATING,
};

union iso_traits {
    uint64_t bits;
    struct {
        uint64_t pe : 20;
        uint64_t thread : 8;
        uint64_t context : 12;
        uint64_t routine : 12; /* ISO_ROUTINE_NONE for the program's own load or store */
        uint64_t touch : 3;
        uint64_t type : 3;        /* of an atomic; see iso_race_tag for the rest */
        uint64_t is_pending : 1;  /* it lasts until its context is completed */
        uint64_t is_buffer : 1;   /* the caller's side of a routine */
        uint64_t is_word : 1;     /* a write that cannot tear, and so may be a flag */
        uint64_t has_signal : 1;  /* the data of a put with a signal, or that signal */
        uint64_t is_exported : 1; /* the site's address is as iso_place_export gives it */
    };
};

/* The data of a put with a signal has a tag of the signal as its type, and any other buffer one of
 * its target. Two that happen to be equal can only hide a race. */
#define ISO_RACE_TAGS 8

static inline unsigned iso_race_tag(uint64_t number)
{
    return number % ISO_RACE_TAGS;
}

/* The low bits of its address are the same on all PEs. */
static inline unsigned iso_race_signal_tag(const void *signal)
{
    return iso_race_tag((uintptr_t)signal / sizeof(uint64_t));
}

/* As the target of an ISO_SIGNALLED entry. */
static inline int iso_race_signal_target(int pe, unsigned tag)
{
    return (int)(((unsigned)pe * ISO_RACE_TAGS + tag) % ISO_CLOCK_PES);
}

/* A place in the program, as one thread of one PE reaches it. */
struct iso_site {
    uint64_t address; /* a place, as in paths.h */
    union iso_traits traits;
    uint64_t exported; /* 0 until it is needed */
};

#define ISO_SITE_BITS 18

extern struct iso_site iso_sites[1 << ISO_SITE_BITS] ISO_HIDDEN;

uint32_t iso_site_add(uint64_t address, union iso_traits traits);

static inline uint32_t iso_site_hash(uint64_t address, union iso_traits traits)
{
    return (uint32_t)((address + traits.bits * 0x2545f4914f6cdd1d) * 0x9e3779b97f4a7c15 >>
                      (64 - ISO_SITE_BITS));
}

/* Its index if that is where it would first be looked for, and otherwise 0. */
static inline uint32_t iso_site_guess(uint64_t address, union iso_traits traits)
{
    uint32_t index = iso_site_hash(address, traits);
    return __atomic_load_n(&iso_sites[index].address, __ATOMIC_ACQUIRE) == address &&
                   iso_sites[index].traits.bits == traits.bits
               ? index
               : 0;
}

/* Its index, or 0 once there are too many. Any thread may call. */
static inline uint32_t iso_site_for(uint64_t address, union iso_traits traits)
{
    uint32_t index = iso_site_guess(address, traits);
    return ISO_LIKELY(index) ? index : iso_site_add(address, traits);
}

static inline struct iso_actor iso_actor_of(union iso_traits traits)
{
    return (struct iso_actor){traits.pe, traits.thread, traits.context};
}

/* One access to the memory of this PE. */
struct iso_race_access {
    uint32_t site;
    union iso_traits traits;
    uint64_t epoch;
    const struct iso_clock *clock; /* as it began; its thread's own entry may be older */
};

static inline bool iso_touch_writes(enum iso_touch touch)
{
    return touch >= ISO_TOUCH_WRITE;
}

/* Of two accesses that overlap, and are `aligned` if they touch the same bytes of a word. */
bool iso_accesses_conflict(union iso_traits a, union iso_traits b, bool aligned);

/* `was_observed` says that a wait or a fetch has seen the word since the earlier one wrote it. */
bool iso_access_precedes(union iso_traits earlier, uint64_t epoch, bool was_observed,
                         const struct iso_race_access *later);

/* Whether its call at least had been made. */
bool iso_access_was_issued(union iso_traits earlier, uint64_t epoch,
                           const struct iso_race_access *later);

#endif
