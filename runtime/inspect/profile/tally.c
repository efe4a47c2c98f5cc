#include "runtime/inspect/profile/tally.h"

#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/os.h"
#include "base/symbols.h"

/* The rest is for the routines' calls from all later places. */
#define MOST_PLACES (ISO_TALLY_SITES - ISO_ROUTINE_LIMIT - 512)

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct iso_tally *tallies;
static pthread_key_t key;

static void give_up(void *tally)
{
    pthread_mutex_lock(&lock);
    ((struct iso_tally *)tally)->is_taken = false;
    pthread_mutex_unlock(&lock);
}

struct iso_tally *iso_tally_take(void)
{
    pthread_mutex_lock(&lock);
    bool has_key = tallies || pthread_key_create(&key, give_up) == 0;
    struct iso_tally *tally = tallies;
    while (tally && tally->is_taken)
        tally = tally->next;
    if (!tally && has_key && (tally = calloc(1, sizeof *tally))) {
        tally->number = tallies ? tallies->number + 1 : 0;
        tally->shortest = ISO_US;
        tally->next = tallies;
        tallies = tally;
    }
    if (tally)
        tally->is_taken = true;
    pthread_mutex_unlock(&lock);
    if (!tally || pthread_setspecific(key, tally) != 0)
        iso_fatal("there is no memory for this thread's part of the profile");
    return tally;
}

static size_t search(const struct iso_tally *tally, uintptr_t caller, unsigned routine)
{
    size_t index = ((caller + routine) * 0x9e3779b97f4a7c15 >> 40) % ISO_TALLY_SITES;
    for (const struct iso_site_counts *site; (site = &tally->sites[index].counts)->routine &&
                                             (site->caller != caller || site->routine != routine);)
        index = (index + 1) % ISO_TALLY_SITES;
    return index;
}

struct iso_tally_site *iso_tally_site(struct iso_tally *tally, const void *caller, unsigned routine)
{
    size_t index = search(tally, (uintptr_t)caller, routine);
    if (ISO_LIKELY(tally->sites[index].counts.routine))
        return &tally->sites[index];
    if (tally->site_count >= MOST_PLACES)
        index = search(tally, (uintptr_t)(caller = NULL), routine);
    if (!tally->sites[index].counts.routine) {
        tally->sites[index] = (struct iso_tally_site){{(uintptr_t)caller, routine}, 1, 1};
        tally->used[tally->site_count] = (uint16_t)index;
        __atomic_store_n(&tally->site_count, tally->site_count + 1, __ATOMIC_RELEASE);
    }
    return &tally->sites[index];
}

static int longest_first(const void *left, const void *right)
{
    const struct iso_interval *a = left;
    const struct iso_interval *b = right;
    return (a->length < b->length) - (a->length > b->length);
}

/* In an array with room for twice as many as are kept. */
static size_t keep_longest(struct iso_interval *intervals, size_t count)
{
    qsort(intervals, count, sizeof *intervals, longest_first);
    return iso_min(count, ISO_LONGEST_INTERVALS);
}

void iso_tally_add_interval(struct iso_tally *tally, struct iso_interval interval)
{
    if (interval.length < tally->shortest)
        return;
    interval.thread = tally->number;
    tally->intervals[tally->interval_count++] = interval;
    if (tally->interval_count < ISO_COUNT(tally->intervals))
        return;
    tally->interval_count = keep_longest(tally->intervals, tally->interval_count);
    tally->shortest = tally->intervals[tally->interval_count - 1].length;
}

/* Once the table is full, a site takes the place of the cheapest. */
static void add_site(struct iso_counts *counts, const struct iso_site_counts *site)
{
    struct iso_site_counts *cheapest = counts->sites;
    for (struct iso_site_counts *known = counts->sites; known < counts->sites + counts->site_count;
         known++) {
        if (known->caller == site->caller && known->routine == site->routine) {
            iso_site_counts_add(known, site);
            return;
        }
        if (iso_site_total(known).time < iso_site_total(cheapest).time)
            cheapest = known;
    }
    if (counts->site_count < ISO_COSTLIEST_SITES)
        counts->sites[counts->site_count++] = *site;
    else if (iso_site_total(cheapest).time < iso_site_total(site).time)
        *cheapest = *site;
}

static void add_intervals(struct iso_counts *counts, const struct iso_tally *tally)
{
    static struct iso_interval all[3 * ISO_LONGEST_INTERVALS];
    size_t more = iso_min(tally->interval_count, ISO_COUNT(tally->intervals));
    memcpy(all, counts->intervals, counts->interval_count * sizeof *all);
    memcpy(all + counts->interval_count, tally->intervals, more * sizeof *all);
    counts->interval_count = (uint32_t)keep_longest(all, counts->interval_count + more);
    memcpy(counts->intervals, all, counts->interval_count * sizeof *all);
}

static void add_tally(struct iso_counts *counts, const struct iso_tally *tally)
{
    for (size_t i = 0; i < ISO_COUNT(counts->sizes); i++)
        counts->sizes[i] += tally->sizes[i];
    for (size_t i = 0; i < ISO_TRAFFIC_GROUPS; i++)
        counts->traffic[i] += tally->traffic[i];
    for (size_t i = __atomic_load_n(&tally->site_count, __ATOMIC_ACQUIRE); i-- > 0;) {
        struct iso_site_counts site = tally->sites[tally->used[i]].counts;
        iso_call_counts_add(&counts->routines[site.routine], iso_site_total(&site));
        counts->time_in_library += iso_site_total(&site).time;
        counts->time_waiting += site.waiting;
        add_site(counts, &site);
    }
    add_intervals(counts, tally);
}

void iso_tallies_sum(struct iso_counts *counts)
{
    pthread_mutex_lock(&lock);
    for (const struct iso_tally *tally = tallies; tally; tally = tally->next)
        add_tally(counts, tally);
    pthread_mutex_unlock(&lock);
    for (size_t i = 0; i < counts->site_count; i++)
        counts->sites[i].caller = iso_address_export((const void *)counts->sites[i].caller);
    for (size_t i = 0; i < counts->interval_count; i++)
        counts->intervals[i].caller = iso_address_export((const void *)counts->intervals[i].caller);
}
