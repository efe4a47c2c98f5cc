#include "runtime/comm/origins.h"

#include "base/arith.h"
#include "base/routine.h"

#define PROBES 4

static struct iso_origin origins[4096];

/* Of those where `start` may be, the entry that has `wanted`; or NULL. */
static struct iso_origin *find(const void *start, const void *wanted)
{
    size_t first = iso_mix((uintptr_t)start) % (ISO_COUNT(origins) / PROBES) * PROBES;
    for (size_t i = first; i < first + PROBES; i++)
        if (origins[i].start == wanted)
            return &origins[i];
    return NULL;
}

void iso_origin_add(const void *start, size_t size)
{
    struct iso_origin *entry = find(start, NULL);
    if (!entry)
        return;
    __atomic_store_n(&entry->size, size, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->caller, iso_caller, __ATOMIC_RELAXED);
    __atomic_store_n(&entry->start, start, __ATOMIC_RELEASE);
}

void iso_origin_remove(const void *start)
{
    struct iso_origin *entry = find(start, start);
    if (entry)
        __atomic_store_n(&entry->start, NULL, __ATOMIC_RELAXED);
}

void iso_origins_clear(void)
{
    for (size_t i = 0; i < ISO_COUNT(origins); i++)
        if (origins[i].start) /* so that unused pages stay so */
            origins[i].start = NULL;
}

struct iso_origin iso_origin_of(const void *address)
{
    for (const struct iso_origin *each = origins; each < origins + ISO_COUNT(origins); each++) {
        struct iso_origin origin = {__atomic_load_n(&each->start, __ATOMIC_ACQUIRE),
                                    __atomic_load_n(&each->size, __ATOMIC_RELAXED),
                                    __atomic_load_n(&each->caller, __ATOMIC_RELAXED)};
        if (origin.start && (uintptr_t)address - (uintptr_t)origin.start < origin.size)
            return origin;
    }
    return (struct iso_origin){0};
}
