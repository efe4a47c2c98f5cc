/* Steps of the whole job, and votes. Each goes through the nodes' own steps and at most one fence,
 * and the PEs of a node share the reading of the other nodes' data. */
#include "runtime/boot/steps.h"

#include <stdio.h>
#include <stdlib.h>

#include "base/log.h"
#include "base/mappings.h"

static void broadcast(const struct iso_group *job, int root, void *data, size_t bytes)
{
    struct iso_boot *boot = job->owner;
    if (boot->nodes == 1) {
        iso_boot_node_broadcast(boot, root, data, bytes);
        return;
    }
    char key[ISO_STEP_KEY_SIZE];
    snprintf(key, sizeof key, "job%u", boot->job_steps++);
    if (boot->group.pe == root)
        iso_boot_publish(boot, key, data, bytes);
    iso_boot_fence(boot);
    if (boot->group.pe != root)
        iso_boot_read(boot, root, key, data, bytes);
}

void iso_boot_reduce(struct iso_boot *boot, void *data, size_t bytes, iso_boot_merger *merge)
{
    iso_boot_node_reduce(boot, data, bytes, merge);
    if (boot->nodes == 1)
        return;
    char key[ISO_STEP_KEY_SIZE];
    snprintf(key, sizeof key, "job%u", boot->job_steps++);
    if (boot->group.local_rank == 0)
        iso_boot_publish(boot, key, data, bytes);
    iso_boot_fence(boot);
    for (int node = boot->group.local_rank; node < boot->nodes; node += boot->group.local_size) {
        _Alignas(uint64_t) char theirs[ISO_BOOT_MAX_REDUCED];
        if (boot->leaders[node] == boot->local_pes[0])
            continue;
        iso_boot_read(boot, boot->leaders[node], key, theirs, bytes);
        merge(data, theirs);
    }
    iso_boot_node_reduce(boot, data, bytes, merge);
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

static iso_status vote(const struct iso_group *voters, iso_status mine)
{
    struct iso_boot *boot = voters->owner;
    if (mine == ISO_FAILED)
        iso_mappings_explain_failure();
    struct tally tally = {mine, boot->group.pe, voters->pe};
    if (voters == &boot->node)
        iso_boot_node_reduce(boot, &tally, sizeof tally, merge_tallies);
    else
        iso_boot_reduce(boot, &tally, sizeof tally, merge_tallies);
    if (tally.worst == ISO_FAILED) {
        voters->broadcast(voters, tally.rank, iso_failure(), ISO_FAILURE_SIZE);
        if (tally.pe != 0) /* PE 0 is the one that will print it */
            iso_describe_failure("on PE %d, %s", tally.pe, iso_failure());
    }
    return tally.worst;
}

static void broadcast_on_node(const struct iso_group *node, int root, void *data, size_t bytes)
{
    iso_boot_node_broadcast(node->owner, root, data, bytes);
}

static void broadcast_from_leader(const struct iso_group *group, void *data, size_t bytes)
{
    iso_boot_node_broadcast(group->owner, 0, data, bytes);
}

void iso_boot_begin_steps(struct iso_boot *boot)
{
    boot->group.vote = vote;
    boot->group.broadcast = broadcast;
    boot->group.node_broadcast = broadcast_from_leader;
    boot->group.owner = boot;
    boot->node = boot->group;
    boot->node.pe = boot->group.local_rank;
    boot->node.size = boot->group.local_size;
    boot->node.broadcast = broadcast_on_node;
}

void iso_boot_end_steps(struct iso_boot *boot)
{
    iso_node_steps_close(boot);
    free(boot->leaders);
    boot->leaders = NULL;
}
