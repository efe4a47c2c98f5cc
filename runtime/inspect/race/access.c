#include "runtime/inspect/race/access.h"

#include <pthread.h>

#include "base/log.h"
#include "base/routine.h"
#include "runtime/comm/facts.h"

#define SITES (1U << ISO_SITE_BITS)

struct iso_site iso_sites[SITES];

static bool is_site(uint32_t index, uint64_t address, union iso_traits traits)
{
    return __atomic_load_n(&iso_sites[index].address, __ATOMIC_ACQUIRE) == address &&
           iso_sites[index].traits.bits == traits.bits;
}

static uint32_t search(uint64_t address, union iso_traits traits)
{
    uint32_t index = iso_site_hash(address, traits);
    while (index == 0 || (__atomic_load_n(&iso_sites[index].address, __ATOMIC_ACQUIRE) &&
                          !is_site(index, address, traits)))
        index = (index + 1) % SITES;
    return index;
}

uint32_t iso_site_add(uint64_t address, union iso_traits traits)
{
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static uint32_t count;
    uint32_t index = search(address, traits);
    if (is_site(index, address, traits))
        return index;
    /* Callers must not take the room that new places need. */
    if (__atomic_load_n(&count, __ATOMIC_RELAXED) >= SITES / 2 && !traits.is_exported) {
        address = iso_place_without_path(address);
        if (is_site(index = search(address, traits), address, traits))
            return index;
    }
    pthread_mutex_lock(&lock);
    index = search(address, traits);
    if (count < SITES / 4 * 3 && !iso_sites[index].address) {
        iso_sites[index].traits = traits;
        __atomic_store_n(&iso_sites[index].address, address, __ATOMIC_RELEASE);
        if (__atomic_add_fetch(&count, 1, __ATOMIC_RELAXED) == SITES / 4 * 3)
            iso_say("warning: the race detector has no room for more places, and ignores new ones");
    }
    pthread_mutex_unlock(&lock);
    return is_site(index, address, traits) ? index : 0;
}

static bool is_atomic(union iso_traits traits)
{
    return traits.touch == ISO_TOUCH_ATOMIC_READ || traits.touch == ISO_TOUCH_ATOMIC_WRITE;
}

static bool is_integer(enum iso_atomic_type type)
{
    return type != ISO_TYPE_NATIVE && type != ISO_TYPE_FLOATING;
}

static bool types_agree(enum iso_atomic_type a, enum iso_atomic_type b)
{
    return a == b || ((a == ISO_TYPE_BITS || b == ISO_TYPE_BITS) && is_integer(a) && is_integer(b));
}

bool iso_accesses_conflict(union iso_traits a, union iso_traits b, bool aligned)
{
    if (!iso_touch_writes(a.touch) && !iso_touch_writes(b.touch))
        return false;
    /* Between the threads of one PE, these are ThreadSanitizer's business. */
    if (a.routine == ISO_ROUTINE_NONE && b.routine == ISO_ROUTINE_NONE && a.pe == b.pe)
        return false;
    if (a.touch == ISO_TOUCH_POLL || b.touch == ISO_TOUCH_POLL)
        return !a.is_word && !b.is_word;
    return !(is_atomic(a) && is_atomic(b) && aligned && types_agree(a.type, b.type));
}

bool iso_access_was_issued(union iso_traits earlier, uint64_t epoch,
                           const struct iso_race_access *later)
{
    struct iso_actor thread = {earlier.pe, earlier.thread, ISO_NO_CONTEXT};
    return (earlier.pe == later->traits.pe && earlier.thread == later->traits.thread) ||
           iso_clock_get(later->clock, iso_clock_key(thread, ISO_DONE, 0)) >= epoch;
}

/* A fence orders stores too. It does not order gets, but programs rely on it for blocking ones. */
static bool is_ordered_by_fence(union iso_traits earlier, union iso_traits later)
{
    bool is_store = later.routine == ISO_ROUTINE_NONE && iso_touch_writes(later.touch);
    bool is_pending_get = later.touch == ISO_TOUCH_READ && later.is_pending;
    return !later.is_buffer && later.pe == earlier.pe && !is_pending_get &&
           (is_store || later.context == earlier.context);
}

static bool is_signalled(union iso_traits earlier, unsigned target)
{
    unsigned tag = is_atomic(earlier) ? iso_race_tag(target) : earlier.type;
    return earlier.is_buffer ? iso_race_tag(target) == tag
                             : (int)target == iso_race_signal_target(iso_facts->pe, tag);
}

static bool implies_end(union iso_traits earlier, bool was_observed,
                        const struct iso_race_access *later, uint64_t key)
{
    bool carries_data_there = iso_touch_writes(earlier.touch) != earlier.is_buffer;
    unsigned target = key % ISO_CLOCK_PES;
    bool is_for_its_target = earlier.is_buffer
                                 ? earlier.has_signal || iso_race_tag(target) == earlier.type
                                 : (int)target == iso_facts->pe;
    switch (iso_clock_progress(key)) {
    case ISO_DONE:
        return true;
    case ISO_FENCED:
        return !earlier.is_buffer && (carries_data_there || is_atomic(earlier)) &&
               is_ordered_by_fence(earlier, later->traits);
    case ISO_COMPLETED:
        return is_for_its_target;
    case ISO_DELIVERED:
        return is_for_its_target && (carries_data_there || is_atomic(earlier));
    case ISO_SIGNALLED:
        return earlier.has_signal && is_signalled(earlier, target);
    default:
        return is_for_its_target && was_observed;
    }
}

bool iso_access_precedes(union iso_traits earlier, uint64_t epoch, bool was_observed,
                         const struct iso_race_access *later)
{
    if (!earlier.is_pending)
        return iso_access_was_issued(earlier, epoch, later);
    const struct iso_clock *clock = later->clock;
    struct iso_actor actor = iso_actor_of(earlier);
    uint64_t first = iso_clock_key(actor, ISO_DONE, 0);
    uint64_t last = iso_clock_key(actor, ISO_OBSERVED, ISO_CLOCK_PES - 1);
    for (size_t i = iso_clock_find(clock, first); i < clock->count && clock->entries[i].key <= last;
         i++)
        if (clock->entries[i].epoch >= epoch &&
            implies_end(earlier, was_observed, later, clock->entries[i].key))
            return true;
    actor.context = ISO_ALL_CONTEXTS;
    return iso_clock_get(clock, iso_clock_key(actor, ISO_DONE, 0)) >= epoch;
}
