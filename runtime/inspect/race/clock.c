#include "runtime/inspect/race/clock.h"

#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"

static void make_room(struct iso_clock *clock, size_t count)
{
    if (count <= clock->room)
        return;
    clock->room = 2 * count;
    clock->entries = realloc(clock->entries, clock->room * sizeof *clock->entries);
    if (!clock->entries)
        iso_fatal("malloc has no memory for the race detector's clocks");
}

size_t iso_clock_find(const struct iso_clock *clock, uint64_t key)
{
    size_t low = 0;
    for (size_t high = clock->count; low < high;) {
        size_t middle = (low + high) / 2;
        if (clock->entries[middle].key < key)
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}

uint64_t iso_clock_get(const struct iso_clock *clock, uint64_t key)
{
    size_t at = iso_clock_find(clock, key);
    return at < clock->count && clock->entries[at].key == key ? clock->entries[at].epoch : 0;
}

static uint64_t done_key_of(uint64_t key)
{
    return iso_clock_key(iso_clock_actor(key), ISO_DONE, 0);
}

/* Drops what the ISO_DONE before it implies. */
static void prune(struct iso_clock *clock)
{
    struct iso_clock_entry done = {UINT64_MAX, 0};
    size_t kept = 0;
    for (size_t i = 0; i < clock->count; i++) {
        struct iso_clock_entry entry = clock->entries[i];
        if (iso_clock_progress(entry.key) == ISO_DONE)
            done = entry;
        else if (done.key == done_key_of(entry.key) && done.epoch >= entry.epoch)
            continue;
        clock->entries[kept++] = entry;
    }
    clock->count = kept;
}

bool iso_clock_raise(struct iso_clock *clock, uint64_t key, uint64_t epoch)
{
    size_t at = iso_clock_find(clock, key);
    if (at < clock->count && clock->entries[at].key == key) {
        bool rises = epoch > clock->entries[at].epoch;
        if (rises)
            clock->entries[at].epoch = epoch;
        return rises;
    }
    if (epoch <= iso_clock_get(clock, done_key_of(key)))
        return false;
    make_room(clock, clock->count + 1);
    memmove(clock->entries + at + 1, clock->entries + at,
            (clock->count++ - at) * sizeof *clock->entries);
    clock->entries[at] = (struct iso_clock_entry){key, epoch};
    return true;
}

bool iso_clock_join(struct iso_clock *clock, const struct iso_clock *other)
{
    bool has_changed = false;
    size_t at = 0;
    for (size_t i = 0; i < other->count; i++) {
        struct iso_clock_entry entry = other->entries[i];
        while (at < clock->count && clock->entries[at].key < entry.key)
            at++;
        if (at == clock->count || clock->entries[at].key != entry.key) {
            has_changed |= iso_clock_raise(clock, entry.key, entry.epoch);
        } else if (entry.epoch > clock->entries[at].epoch) {
            clock->entries[at].epoch = entry.epoch;
            has_changed = true;
        }
    }
    if (has_changed)
        prune(clock);
    return has_changed;
}

bool iso_clock_promote(struct iso_clock *clock, struct iso_actor from, enum iso_progress known,
                       unsigned context, enum iso_progress to, int target)
{
    bool has_changed = false;
    for (from.thread = 0; from.thread < ISO_CLOCK_THREADS; from.thread++) {
        size_t at =
            iso_clock_find(clock, iso_clock_key((struct iso_actor){from.pe, from.thread}, 0, 0));
        if (at == clock->count || iso_clock_actor(clock->entries[at].key).pe != from.pe)
            break;
        from.thread = iso_clock_actor(clock->entries[at].key).thread;
        has_changed |= iso_clock_raise(
            clock, iso_clock_key((struct iso_actor){from.pe, from.thread, context}, to, target),
            iso_clock_get(clock, iso_clock_key(from, known, 0)));
    }
    if (has_changed && to == ISO_DONE)
        prune(clock);
    return has_changed;
}

void iso_clock_append(struct iso_clock *clock, const struct iso_clock_entry *entries, size_t count)
{
    if (count == 0)
        return;
    make_room(clock, clock->count + count);
    memcpy(clock->entries + clock->count, entries, count * sizeof *entries);
    clock->count += count;
}

void iso_clock_coarsen(struct iso_clock *clock)
{
    struct iso_clock coarse = {0};
    for (size_t i = 0; i < clock->count; i++) {
        struct iso_actor actor = iso_clock_actor(clock->entries[i].key);
        for (actor.context = ISO_NO_CONTEXT; actor.context <= ISO_ALL_CONTEXTS; actor.context++)
            iso_clock_raise(&coarse, iso_clock_key(actor, ISO_DONE, 0), clock->entries[i].epoch);
    }
    free(clock->entries);
    *clock = coarse;
}
