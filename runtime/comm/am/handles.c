#include "runtime/comm/am/handles.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/comm/am/site.h"

#define SLOT_BITS 14
#define SERIALS ((1U << (32 - SLOT_BITS)) - 1)
#define ID_BUCKETS 8191 /* a prime, as the serials that are still live may have any stride */
#define TEAM_BUCKETS 509

LIST_HEAD(list, iso_am);

struct iso_am iso_am_table[ISO_AM_LIMIT];

static struct {
    pthread_mutex_t lock;
    unsigned ever_used;
    uintptr_t generation; /* outlives a finalize */
    uint64_t next_serial;
    struct iso_am_counts released;
    struct list unused; /* of those that were ever used */
    struct list by_team[TEAM_BUCKETS];
    struct iso_am *by_id[ID_BUCKETS]; /* written under the lock, and read without */
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static struct list *list_of(shmem_team_t team)
{
    return &table.by_team[(uintptr_t)team % TEAM_BUCKETS];
}

static struct iso_am **chain_of(uint32_t id)
{
    return &table.by_id[(id >> SLOT_BITS) % ID_BUCKETS];
}

static struct iso_am *search(uint32_t id)
{
    struct iso_am *am = __atomic_load_n(chain_of(id), __ATOMIC_ACQUIRE);
    while (am && __atomic_load_n(&am->id, __ATOMIC_ACQUIRE) != id)
        am = __atomic_load_n(&am->next_by_id, __ATOMIC_ACQUIRE);
    return am;
}

struct iso_am *iso_am_find_id(uint32_t id)
{
    struct iso_am *am = search(id);
    if (ISO_LIKELY(am))
        return am;
    /* Another thread may have moved an entry to another chain while the search was on it. */
    pthread_mutex_lock(&table.lock);
    am = search(id);
    pthread_mutex_unlock(&table.lock);
    return am;
}

/* A team with a list of members is at most a node. */
static bool find_routes(struct iso_am *am)
{
    const struct iso_members *members = &am->members;
    am->routes = iso_am_site.routes + members->start;
    am->stride = members->stride;
    if (!members->list)
        return true;
    uint32_t *routes = calloc((size_t)members->size, sizeof *routes);
    for (int i = 0; routes && i < members->size; i++)
        routes[i] = iso_am_site.routes[members->list[i]];
    am->routes = routes;
    am->stride = 1;
    return routes;
}

struct iso_am *iso_am_reserve(shmem_team_t team, const struct iso_members *members)
{
    pthread_mutex_lock(&table.lock);
    struct iso_am *am = LIST_FIRST(&table.unused);
    if (am)
        LIST_REMOVE(am, entry);
    else if (table.ever_used < ISO_AM_LIMIT)
        am = &iso_am_table[table.ever_used++];
    if (am) {
        am->team = team;
        am->members = *members;
        LIST_INSERT_HEAD(list_of(team), am, entry);
    }
    pthread_mutex_unlock(&table.lock);
    if (am && find_routes(am))
        return am;
    if (am) {
        iso_am_release(am);
        iso_describe_failure("malloc has no memory for a table of %d PEs", members->size);
    } else {
        iso_describe_failure("it has %d handles, the most that a PE can have", ISO_AM_LIMIT);
    }
    return NULL;
}

uint64_t iso_am_next_serial(void)
{
    return __atomic_load_n(&table.next_serial, __ATOMIC_RELAXED);
}

static uint32_t id_for(unsigned slot, uint64_t serial)
{
    ISO_ASSERT(slot < 1U << SLOT_BITS);
    return (uint32_t)(serial % SERIALS + 1) << SLOT_BITS | slot;
}

void iso_am_activate(struct iso_am *am, unsigned slot, uint64_t serial)
{
    pthread_mutex_lock(&table.lock);
    /* Serials wrap in an id. Only the same team's handles can clash, so all members skip alike. */
    while (search(id_for(slot, serial)))
        serial++;
    __atomic_store_n(&table.next_serial, iso_max(table.next_serial, serial + 1), __ATOMIC_RELAXED);
    am->handle = (shmemx_am_t)(++table.generation * ISO_AM_LIMIT + (size_t)(am - iso_am_table));
    __atomic_store_n(&am->id, id_for(slot, serial), __ATOMIC_RELEASE);
    __atomic_store_n(&am->next_by_id, *chain_of(am->id), __ATOMIC_RELEASE);
    __atomic_store_n(chain_of(am->id), am, __ATOMIC_RELEASE);
    pthread_mutex_unlock(&table.lock);
}

/* Needs the table's lock. */
static void add_counts(struct iso_am_counts *counts, const struct iso_am *am)
{
    counts->handled += __atomic_load_n(&am->handled, __ATOMIC_ACQUIRE);
    counts->sent += __atomic_load_n(&am->sent, __ATOMIC_RELAXED);
}

/* The same. */
static void release(struct iso_am *am)
{
    add_counts(&table.released, am);
    if (am->members.list)
        free((void *)am->routes);
    for (struct iso_am **link = chain_of(am->id); *link; link = &(*link)->next_by_id) {
        if (*link == am) {
            __atomic_store_n(link, am->next_by_id, __ATOMIC_RELEASE);
            break;
        }
    }
    LIST_REMOVE(am, entry);
    LIST_INSERT_HEAD(&table.unused, am, entry);
    __atomic_store_n(&am->id, 0, __ATOMIC_RELAXED);
    am->handle = SHMEMX_AM_INVALID;
    am->team = SHMEM_TEAM_INVALID;
    am->fast_size = 0;
    am->sent = am->handled = 0;
}

void iso_am_release(struct iso_am *am)
{
    pthread_mutex_lock(&table.lock);
    release(am);
    pthread_mutex_unlock(&table.lock);
}

void iso_am_release_all_of(shmem_team_t team)
{
    pthread_mutex_lock(&table.lock);
    for (struct iso_am *am = LIST_FIRST(list_of(team)), *next; am; am = next) {
        next = LIST_NEXT(am, entry);
        if (am->team == team)
            release(am);
    }
    pthread_mutex_unlock(&table.lock);
}

void iso_am_handles_close(void)
{
    for (unsigned index = 0; index < table.ever_used; index++)
        if (iso_am_table[index].team != SHMEM_TEAM_INVALID)
            iso_am_release(&iso_am_table[index]);
    table.released = (struct iso_am_counts){0};
}

struct iso_am_counts iso_am_count(shmem_team_t team)
{
    pthread_mutex_lock(&table.lock);
    struct iso_am_counts counts = {0};
    if (team == SHMEM_TEAM_INVALID) {
        counts = table.released;
        for (unsigned index = 0; index < table.ever_used; index++)
            add_counts(&counts, &iso_am_table[index]); /* nothing, if it is unused */
    } else {
        for (struct iso_am *am = LIST_FIRST(list_of(team)); am; am = LIST_NEXT(am, entry))
            if (am->team == team)
                add_counts(&counts, am);
    }
    pthread_mutex_unlock(&table.lock);
    return counts;
}
