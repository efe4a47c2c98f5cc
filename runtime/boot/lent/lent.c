/* The program lends an all-gather for the time of one start. A fence gathers what all PEs have
 * published, and look-ups are served from that. Nobody supervises the job. */
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/arith.h"
#include "base/log.h"
#include "runtime/boot/records.h"

/* Comes before each piece of data that is published. */
struct heading {
    char key[ISO_STEP_KEY_SIZE];
    uint32_t scope;
    uint32_t bytes;
};

static struct {
    char *outgoing; /* since the last fence */
    size_t outgoing_bytes;
    struct iso_records records;
    /* The progress thread can hear from a PE, and look it up, before this process has left the
     * fence that brings the data. */
    pthread_mutex_t fencing;
} store = {.fencing = PTHREAD_MUTEX_INITIALIZER};

ISO_THREAD_LOCAL bool iso_is_in_allgather;

/* The result is from malloc, or NULL on failure. */
static void *gather(const struct iso_lender *lender, const void *mine, size_t bytes)
{
    void *all = iso_boot_allocate((size_t)lender->size, bytes);
    int result = 0;
    iso_is_in_allgather = true;
    if (lender->size == 1)
        memcpy(all, mine, bytes);
    else
        result = lender->allgather(mine, all, bytes, lender->argument);
    iso_is_in_allgather = false;
    if (result == 0)
        return all;
    free(all);
    iso_describe_failure("the program's allgather returned %d, so the job cannot start", result);
    return NULL;
}

struct hello {
    int32_t pe;
    int32_t size;
    uint64_t node;
};

static iso_status find_neighbours(struct iso_boot *boot, const struct hello *all)
{
    struct iso_group *group = &boot->group;
    for (int pe = 0; pe < group->size; pe++) {
        if (all[pe].pe != pe || all[pe].size != group->size)
            return iso_fail("place %d of %d in the allgather's result is from PE %d of %d; give "
                            "each process its place as pe, and all the same n_pes",
                            pe, group->size, all[pe].pe, all[pe].size);
        if (all[pe].node == all[group->pe].node)
            iso_boot_add_neighbour(boot, pe);
    }
    return ISO_OK;
}

static void forget(void)
{
    iso_records_clear(&store.records);
    free(store.outgoing);
    store.outgoing = NULL;
    store.outgoing_bytes = 0;
}

static iso_status join(struct iso_boot *boot)
{
    forget();
    boot->group.pe = boot->lender->pe;
    boot->group.size = boot->lender->size;
    struct hello mine = {boot->group.pe, boot->group.size, iso_boot_node_identity()};
    struct hello *all = gather(boot->lender, &mine, sizeof mine);
    iso_status status = all ? find_neighbours(boot, all) : ISO_FAILED;
    free(all);
    return status;
}

static void resize_outgoing(size_t bytes)
{
    store.outgoing = realloc(store.outgoing, bytes);
    if (!store.outgoing)
        iso_fatal("malloc has no memory for %zu bytes for other PEs", bytes);
    memset(store.outgoing + store.outgoing_bytes, 0, bytes - store.outgoing_bytes);
    store.outgoing_bytes = bytes;
}

static void publish(const struct iso_boot *boot, enum iso_scope scope, const char *key,
                    const void *data, size_t bytes)
{
    (void)boot;
    struct heading heading = {.scope = scope, .bytes = (uint32_t)bytes};
    snprintf(heading.key, sizeof heading.key, "%s", key);
    size_t start = store.outgoing_bytes;
    resize_outgoing(start + sizeof heading + bytes);
    memcpy(store.outgoing + start, &heading, sizeof heading);
    memcpy(store.outgoing + start + sizeof heading, data, bytes);
}

static void absorb(int pe, bool is_neighbour, const char *next, size_t left)
{
    for (struct heading heading; left >= sizeof heading;) {
        memcpy(&heading, next, sizeof heading);
        size_t bytes = sizeof heading + heading.bytes;
        if (bytes > left || heading.key[sizeof heading.key - 1])
            iso_boot_refuse_version(pe);
        if (heading.scope == ISO_SCOPE_JOB || is_neighbour)
            iso_records_add(&store.records, pe, heading.key, next + sizeof heading, heading.bytes);
        next += bytes;
        left -= bytes;
    }
}

/* An all-gather has one size, so all are padded to the largest. */
static iso_status gather_published(const struct iso_boot *boot, const uint32_t *sizes)
{
    size_t most = 0;
    for (int pe = 0; pe < boot->group.size; pe++)
        most = iso_max(most, sizes[pe]);
    if (most == 0)
        return ISO_OK;
    resize_outgoing(iso_max(most, store.outgoing_bytes));
    char *all = gather(boot->lender, store.outgoing, most);
    if (!all)
        return ISO_FAILED;
    for (int pe = 0, rank = 0; pe < boot->group.size; pe++) {
        bool is_neighbour = rank < boot->group.local_size && boot->local_pes[rank] == pe;
        rank += is_neighbour;
        absorb(pe, is_neighbour, all + (size_t)pe * most, sizes[pe]);
    }
    free(all);
    return ISO_OK;
}

static void fence(const struct iso_boot *boot)
{
    pthread_mutex_lock(&store.fencing);
    uint32_t *sizes =
        gather(boot->lender, &(uint32_t){(uint32_t)store.outgoing_bytes}, sizeof *sizes);
    iso_status status = sizes ? gather_published(boot, sizes) : ISO_FAILED;
    free(sizes);
    store.outgoing_bytes = 0;
    pthread_mutex_unlock(&store.fencing);
    if (status != ISO_OK)
        iso_boot_give_up(boot);
}

static void *look_up(int pe, const char *key, size_t *bytes)
{
    pthread_mutex_lock(&store.fencing);
    void *copy = iso_records_copy(&store.records, pe, key, bytes);
    pthread_mutex_unlock(&store.fencing);
    if (!copy)
        iso_fatal_network("the program's allgather has not brought PE %d's \"%s\"", pe, key);
    return copy;
}

const struct iso_launcher iso_lent_launcher = {
    .join = join,
    .publish = publish,
    .look_up = look_up,
    .fence = fence,
    .barrier = fence,
};
