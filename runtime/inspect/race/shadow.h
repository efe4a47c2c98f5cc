/* Shadow memory: for each aligned 8 bytes of this PE's memory, the last few accesses that a later
 * one could race with. It takes four times the memory that it covers, however long the program
 * runs. Any thread may call at any time; two that meet on a word that has been accessed before,
 * within nanoseconds, may miss each other. */
#ifndef ISO_SHADOW_H
#define ISO_SHADOW_H

#include "runtime/inspect/race/access.h"

/* A recorded access. */
struct iso_record {
    uint32_t site;
    uint64_t epoch;
};

struct iso_shadow_listener {
    void (*race)(const void *address, struct iso_record earlier,
                 const struct iso_race_access *later);
    /* A write that may be a flag has to make room, though no later one stands for it. */
    void (*evicted)(const void *address, struct iso_record write);
};

extern struct iso_shadow_listener iso_shadow_listener ISO_HIDDEN;

/* Compares the access with the earlier ones, and with `keep` adds it to them. */
void iso_shadow_access(const void *address, size_t bytes, const struct iso_race_access *access,
                       bool keep);

void iso_shadow_prefetch(const void *address);

/* Whether anything has ever been kept near the address. */
bool iso_shadow_covers(const void *address);

/* For a word that has been waited for or fetched: visits each write that no earlier call has. */
void iso_shadow_observe(const void *address, size_t bytes,
                        void (*visit)(const void *address, struct iso_record write));

/* The memory is about to have another owner. */
void iso_shadow_forget(const void *address, size_t bytes);

#endif
