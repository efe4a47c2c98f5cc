/* Steps of the whole job, and votes. Each goes through the nodes' own steps and at most one fence,
 * and the PEs of a node share the reading of the other nodes' data. */
#include <stdlib.h>

#include "base/log.h"
#include "base/mappings.h"
#include "runtime/boot/boot.h"
#include "runtime/boot/client.h"
#include "runtime/boot/node_steps.h"

static const struct iso_group *const group = &iso_boot.group;

static void broadcast(int root, void *data, size_t bytes)
{
    if (iso_boot.nodes == 1) {
        iso_boot_node_broadcast(root, data, bytes);
        return;
    }
    struct iso_key key = iso_numbered_key("job", iso_boot.steps++);
    if (group->pe == root)
        iso_boot_publish(key.chars, data, bytes);
    iso_boot_fence();
    if (group->pe != root)
        iso_store_read(root, key.chars, data, bytes);
}

void iso_boot_reduce(void *data, size_t bytes, iso_boot_merger *merge)
{
    iso_boot_node_reduce(data, bytes, merge);
    if (iso_boot.nodes == 1)
        return;
    struct iso_key key = iso_numbered_key("job", iso_boot.steps++);
    if (group->local_rank == 0)
        iso_boot_publish(key.chars, data, bytes);
    iso_boot_fence();
    for (int node = group->local_rank; node < iso_boot.nodes; node += group->local_size) {
        _Alignas(uint64_t) char theirs[ISO_BOOT_MAX_REDUCED];
        if (iso_boot.leaders[node] == iso_boot.local_pes[0])
            continue;
        iso_store_read(iso_boot.leaders[node], key.chars, theirs, bytes);
        merge(data, theirs);
    }
    iso_boot_node_reduce(data, bytes, merge);
}

struct tally {
    iso_status worst;
    int pe;   /* the lowest with that status */
    int rank; /* its number among the voters */
};

static void merge_tallies(void *into, const void *from)
{
    struct tally *tally = into;
    const struct tally *other = from;
    if (other->worst > tally->worst || (other->worst == tally->worst && other->pe < tally->pe))
        *tally = *other;
}

static iso_status vote(const struct iso_group *voters, iso_status mine,
                       void (*reduce)(void *, size_t, iso_boot_merger *))
{
    if (mine == ISO_FAILED)
        iso_mappings_explain_failure();
    struct tally tally = {mine, group->pe, voters->pe};
    reduce(&tally, sizeof tally, merge_tallies);
    if (tally.worst == ISO_FAILED) {
        voters->broadcast(tally.rank, iso_failure(), ISO_FAILURE_SIZE);
        if (tally.pe != 0) /* PE 0 is the one that will print it */
            iso_describe_failure("on PE %d, %s", tally.pe, iso_failure());
    }
    return tally.worst;
}

static iso_status vote_in_job(iso_status mine)
{
    return vote(group, mine, iso_boot_reduce);
}

static iso_status vote_on_node(iso_status mine)
{
    return vote(&iso_boot.node, mine, iso_boot_node_reduce);
}

static void broadcast_from_leader(void *data, size_t bytes)
{
    iso_boot_node_broadcast(0, data, bytes);
}

void iso_steps_open(void)
{
    iso_boot.group.vote = vote_in_job;
    iso_boot.group.broadcast = broadcast;
    iso_boot.group.node_broadcast = broadcast_from_leader;
    iso_boot.node = (struct iso_group){
        .pe = group->local_rank,
        .size = group->local_size,
        .local_rank = group->local_rank,
        .local_size = group->local_size,
        .vote = vote_on_node,
        .broadcast = iso_boot_node_broadcast,
        .node_broadcast = broadcast_from_leader,
    };
}

void iso_boot_end_steps(void)
{
    iso_node_steps_close();
    free(iso_boot.leaders);
    iso_boot.leaders = NULL;
}
