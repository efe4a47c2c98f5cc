#include "runtime/comm/am/handles.h"

#include <pthread.h>
#include <stdlib.h>

#include "runtime/comm/am/site.h"

#define SLOT_BITS 14
#define SERIALS ((1U << (32 - SLOT_BITS)) - 1)

struct iso_am iso_am_table[ISO_AM_LIMIT];

static struct {
    pthread_mutex_t lock;
    unsigned ever_used;
    uintptr_t generation; /* outlives a finalize */
    uint64_t next_serial;
    struct iso_am_counts released;
    uint16_t recent[256]; /* indices, by a hash of the id; for the thread that runs handlers */
} table = {.lock = PTHREAD_MUTEX_INITIALIZER};

static bool has_id(unsigned index, uint32_t id)
{
    return __atomic_load_n(&iso_am_table[index].id, __ATOMIC_ACQUIRE) == id;
}

struct iso_am *iso_am_find_id(uint32_t id)
{
    uint16_t *recent = &table.recent[(id ^ id >> SLOT_BITS) % ISO_COUNT(table.recent)];
    if (ISO_LIKELY(has_id(*recent, id)))
        return &iso_am_table[*recent];
    for (unsigned index = __atomic_load_n(&table.ever_used, __ATOMIC_RELAXED); index-- > 0;) {
        if (has_id(index, id)) {
            *recent = (uint16_t)index;
            return &iso_am_table[index];
        }
    }
    return NULL;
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
    unsigned index = 0;
    while (index < ISO_AM_LIMIT && iso_am_table[index].team != SHMEM_TEAM_INVALID)
        index++;
    struct iso_am *am = index < ISO_AM_LIMIT ? &iso_am_table[index] : NULL;
    if (am) {
        am->team = team;
        am->members = *members;
        __atomic_store_n(&table.ever_used, (unsigned)iso_max(table.ever_used, index + 1),
                         __ATOMIC_RELAXED);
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

static bool is_taken(uint32_t id)
{
    for (unsigned index = 0; index < table.ever_used; index++)
        if (has_id(index, id))
            return true;
    return false;
}

void iso_am_activate(struct iso_am *am, unsigned slot, uint64_t serial)
{
    pthread_mutex_lock(&table.lock);
    /* Serials wrap in an id. Only the same team's handles can clash, so all members skip alike. */
    while (is_taken(id_for(slot, serial)))
        serial++;
    __atomic_store_n(&table.next_serial, iso_max(table.next_serial, serial + 1), __ATOMIC_RELAXED);
    am->handle = (shmemx_am_t)(++table.generation * ISO_AM_LIMIT + (size_t)(am - iso_am_table));
    __atomic_store_n(&am->id, id_for(slot, serial), __ATOMIC_RELEASE);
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

static bool belongs(const struct iso_am *am, shmem_team_t team)
{
    return am->team != SHMEM_TEAM_INVALID && (team == SHMEM_TEAM_INVALID || am->team == team);
}

void iso_am_release_all_of(shmem_team_t team)
{
    pthread_mutex_lock(&table.lock);
    for (unsigned index = 0; index < table.ever_used; index++)
        if (belongs(&iso_am_table[index], team))
            release(&iso_am_table[index]);
    pthread_mutex_unlock(&table.lock);
}

void iso_am_handles_close(void)
{
    iso_am_release_all_of(SHMEM_TEAM_INVALID);
    table.released = (struct iso_am_counts){0};
}

struct iso_am_counts iso_am_count(shmem_team_t team)
{
    pthread_mutex_lock(&table.lock);
    struct iso_am_counts counts = {0};
    if (team == SHMEM_TEAM_INVALID)
        counts = table.released;
    for (unsigned index = 0; index < table.ever_used; index++)
        if (belongs(&iso_am_table[index], team))
            add_counts(&counts, &iso_am_table[index]);
    pthread_mutex_unlock(&table.lock);
    return counts;
}
