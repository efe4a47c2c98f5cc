/* An active set becomes a team on its first use, and is then as fast as one. Once the slots for
 * sets have run out, a new one is made and destroyed in each call.
 *
 * Threads that use one set at once tell their calls apart by pSync, so each pSync then has a team
 * of its own. That costs a little, and so is only done if the program has asked for threads. */
#include "base/log.h"
#include "runtime/coll/rendezvous.h"
#include "runtime/coll/split.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/rma.h"

#define SET_SLOTS (ISO_SLOT_LIMIT - ISO_TEAM_LIMIT)
#define CACHE_SIZE (2 * (size_t)SET_SLOTS) /* so a search ends at a free entry */

/* In the arena: what members need to agree whether pSync matters, after a nested init has asked for
 * threads on some of them. */
struct claims {
    uint64_t has_threads;
    uint32_t calls_begun[SET_SLOTS]; /* without threads, on the team in each slot */
};

/* A thread that is finding out about a set. */
struct inquiry {
    struct inquiry *next;
    uint64_t key;
};

static struct {
    struct entry {
        uint64_t key;
        struct iso_team *team;
        bool by_psync; /* all members have threads, so the set's own team is no longer used */
    } entries[CACHE_SIZE];
    int count;
    bool is_full;
} cache;

static struct iso_place claims_place;
static struct inquiry *inquiries;
static pthread_mutex_t inquiries_lock = PTHREAD_MUTEX_INITIALIZER;

struct iso_team *iso_last_active_set;
uint32_t *iso_active_set_calls;

/* The key's entry. If it has none, it gets one with `take`, and otherwise the result is NULL. */
static struct entry *entry_for(uint64_t key, bool take)
{
    ISO_ASSERT(key != 0); /* which marks a free entry */
    for (size_t index = key % CACHE_SIZE;; index = (index + 1) % CACHE_SIZE) {
        struct entry *entry = &cache.entries[index];
        uint64_t found = take ? __sync_val_compare_and_swap(&entry->key, 0, key)
                              : __atomic_load_n(&entry->key, __ATOMIC_ACQUIRE);
        if (found == key)
            return entry;
        if (found == 0)
            return take ? entry : NULL;
    }
}

/* `flags` are this PE's, and then all members'. */
static ISO_COLD struct iso_team *make_team(struct iso_members members, uint64_t key,
                                           unsigned *flags)
{
    struct iso_team *team = iso_team_describe(members);
    bool is_full = __atomic_load_n(&cache.is_full, __ATOMIC_RELAXED);
    *flags = iso_team_establish(team, is_full ? ISO_FIRST_TRANSIENT_SLOT : ISO_TEAM_LIMIT,
                                *flags | (team ? 0 : ISO_SLOT_FAILED), key, iso_rendezvous_merge,
                                &(struct iso_rendezvous){members, key});
    if (!team || (*flags & ISO_SLOT_FAILED))
        iso_fatal("a PE of the active set has no memory for it: malloc has failed there, or the "
                  "heap's file system is full");
    team->transient = team->slot >= ISO_FIRST_TRANSIENT_SLOT;
    if (!team->transient) {
        __atomic_fetch_add(&cache.count, 1, __ATOMIC_RELAXED);
        __atomic_store_n(&entry_for(key, true)->team, team, __ATOMIC_RELEASE);
    } else if (__atomic_load_n(&cache.count, __ATOMIC_RELAXED) > SET_SLOTS / 2) {
        /* The gaps that are left would make each search long, and seldom suit all members. */
        __atomic_store_n(&cache.is_full, true, __ATOMIC_RELAXED);
    }
    return team;
}

static struct iso_team *team_for(struct iso_members members, uint64_t key, unsigned flags)
{
    const struct entry *entry = entry_for(key, false);
    struct iso_team *team = entry ? __atomic_load_n(&entry->team, __ATOMIC_ACQUIRE) : NULL;
    if (entry && !team)
        iso_report_busy();
    return team ? team : make_team(members, key, &flags);
}

static bool try_to_inquire(struct inquiry *inquiry)
{
    pthread_mutex_lock(&inquiries_lock);
    struct inquiry **link = &inquiries;
    while (*link && (*link)->key != inquiry->key)
        link = &(*link)->next;
    bool is_first = !*link;
    if (is_first)
        *link = inquiry;
    pthread_mutex_unlock(&inquiries_lock);
    return is_first;
}

static void end_inquiry(const struct inquiry *inquiry)
{
    pthread_mutex_lock(&inquiries_lock);
    struct inquiry **link = &inquiries;
    while (*link != inquiry)
        link = &(*link)->next;
    *link = inquiry->next;
    pthread_mutex_unlock(&inquiries_lock);
}

/* Waits until the member either has threads, or has begun the team's next call without. */
static bool member_has_threads(const struct iso_team *team, int index)
{
    struct iso_absent_member member = {&team->members, iso_member(&team->members, index)};
    struct iso_place begun_at =
        iso_place_plus(claims_place, offsetof(struct claims, calls_begun) +
                                         (team->slot - ISO_TEAM_LIMIT) * sizeof(uint32_t));
    struct iso_wait wait = iso_wait_for_member(&member);
    wait.polls_remotely = true;
    uint64_t has_threads;
    uint32_t begun;
    for (;; iso_wait_step(&wait)) {
        iso_get(iso_default_context(), member.pe, &has_threads, claims_place, sizeof(uint64_t), 0);
        iso_get(iso_default_context(), member.pe, &begun, begun_at, sizeof begun, 0);
        bool has_begun = (int32_t)(begun - (uint32_t)team->calls) > 0;
        if (has_begun || has_threads) {
            iso_wait_end(&wait);
            return !has_begun;
        }
    }
}

/* The set's own team, or NULL if all its members have threads. */
static struct iso_team *ask_members(struct iso_members members, uint64_t key)
{
    struct entry *entry = entry_for(key, false);
    if (!entry) {
        unsigned flags = 0;
        struct iso_team *team = make_team(members, key, &flags);
        if (flags & ISO_SLOT_ONE_THREAD)
            return team;
        if (team->transient) {
            iso_team_destroy(team);
            return NULL;
        }
        entry = entry_for(key, false);
    } else {
        for (int index = 0; !entry->by_psync && index < members.size; index++)
            if (!member_has_threads(entry->team, index))
                return entry->team;
    }
    __atomic_store_n(&entry->by_psync, true, __ATOMIC_RELEASE);
    return NULL;
}

/* A nested init has asked for threads here. It does not synchronise, and others may have none. */
static struct iso_team *team_despite_threads(struct iso_members members, uint64_t key)
{
    const struct entry *entry = entry_for(key, false);
    if (entry && __atomic_load_n(&entry->by_psync, __ATOMIC_ACQUIRE))
        return NULL;
    __atomic_store_n(&((struct claims *)iso_own(claims_place))->has_threads, 1, __ATOMIC_RELEASE);
    struct inquiry inquiry = {NULL, key};
    struct iso_absent_member self = {&members, iso_facts->pe};
    struct iso_wait wait = iso_wait_for_member(&self);
    while (!try_to_inquire(&inquiry))
        iso_wait_step(&wait);
    iso_wait_end(&wait);
    struct iso_team *team = ask_members(members, key);
    end_inquiry(&inquiry);
    return team;
}

struct iso_team *iso_active_set_begin(struct iso_members members, uint64_t psync)
{
    if (members.size == 1)
        members.stride = 1;
    /* Distinct sets have distinct keys: a job has fewer than 2^29 PEs. */
    uint64_t key = iso_mix((uint64_t)members.size << 35 | (uint64_t)members.start << 6 |
                           iso_log2((size_t)members.stride));
    if (iso_threads_requested()) {
        struct iso_team *team = iso_threads_agreed() ? NULL : team_despite_threads(members, key);
        return team ? team : team_for(members, iso_mix(key + psync) | 1, 0);
    }
    struct iso_team *team = team_for(members, key, ISO_SLOT_ONE_THREAD);
    if (!team->transient) {
        __atomic_store_n(&iso_active_set_calls,
                         ((struct claims *)iso_own(claims_place))->calls_begun, __ATOMIC_RELAXED);
        __atomic_store_n(&iso_last_active_set, team, __ATOMIC_RELEASE);
        iso_active_set_count_call(team);
    }
    return team;
}

void iso_active_sets_open(void)
{
    iso_rendezvous_open();
    claims_place = iso_arena_reserve(sizeof(struct claims));
}

void iso_active_sets_close(void)
{
    iso_rendezvous_close();
    iso_last_active_set = NULL;
    if (cache.count > 0)
        memset(&cache, 0, sizeof cache);
}
