#include "runtime/comm/spare_nodes.h"

#include <pthread.h>

#include "base/assert.h"
#include "base/log.h"
#include "runtime/comm/arena.h"
#include "runtime/comm/facts.h"

/* A PE holds few locks at a time, so a search of the loans in use is short. */
static struct {
    pthread_mutex_t mutex;
    struct iso_place nodes;
    uint32_t end; /* no loan from here on has a borrower */
} pool = {.mutex = PTHREAD_MUTEX_INITIALIZER};

static struct loan {
    size_t offset;
    unsigned region;
    unsigned borrowers;
} loans[ISO_SPARE_NODES];

void iso_spare_nodes_reserve(void)
{
    pool.nodes = iso_arena_reserve(ISO_SPARE_NODES * sizeof(uint32_t));
    pool.end = 0;
}

static uint32_t find(struct iso_place lock)
{
    for (uint32_t i = 0; i < pool.end; i++)
        if (loans[i].borrowers > 0 && loans[i].offset == lock.offset &&
            loans[i].region == lock.region)
            return i;
    return ISO_SPARE_NODES;
}

/* ISO_SPARE_NODES if all are lent. */
static uint32_t lend(struct iso_place lock)
{
    uint32_t number = 0;
    while (number < pool.end && loans[number].borrowers > 0)
        number++;
    if (number < ISO_SPARE_NODES) {
        loans[number] = (struct loan){lock.offset, lock.region, 0};
        pool.end += number == pool.end;
    }
    return number;
}

uint32_t iso_spare_node_borrow(struct iso_place lock)
{
    pthread_mutex_lock(&pool.mutex);
    uint32_t number = find(lock);
    if (number == ISO_SPARE_NODES)
        number = lend(lock);
    if (number < ISO_SPARE_NODES)
        loans[number].borrowers++;
    pthread_mutex_unlock(&pool.mutex);
    if (number == ISO_SPARE_NODES)
        iso_fatal("this PE holds at least %u Fortran locks at once; clear some before setting the "
                  "one at %p",
                  ISO_SPARE_NODES, (void *)iso_own(lock));
    return number;
}

void iso_spare_node_give_back(uint32_t number)
{
    pthread_mutex_lock(&pool.mutex);
    ISO_ASSERT(number < pool.end && loans[number].borrowers > 0);
    loans[number].borrowers--;
    while (pool.end > 0 && loans[pool.end - 1].borrowers == 0)
        pool.end--;
    pthread_mutex_unlock(&pool.mutex);
}

uint32_t iso_spare_node_find(struct iso_place lock)
{
    pthread_mutex_lock(&pool.mutex);
    uint32_t number = find(lock);
    pthread_mutex_unlock(&pool.mutex);
    return number;
}

struct iso_place iso_spare_node_place(uint32_t number)
{
    return iso_place_plus(pool.nodes, number * sizeof(uint32_t));
}
