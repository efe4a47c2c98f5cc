#include "runtime/job/affinity.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/log.h"
#include "runtime/coll/tree.h"
#include "runtime/topo/topo.h"

#define PREFERRED_MANY 5 /* from Linux 5.15, so older headers lack it */

static struct {
    cpu_set_t own;
    cpu_set_t busy;  /* with any PE of this host */
    cpu_set_t spare; /* given to the job, but to no PE */
    int local_rank;
    int local_size;
} cpus;

/* Whether Linux lists anything but node 0. */
static bool has_several_nodes(void)
{
    char list[4] = "";
    FILE *online = fopen("/sys/devices/system/node/online", "re");
    if (!online)
        return false;
    bool several = fgets(list, sizeof list, online) && strcmp(list, "0\n") != 0;
    fclose(online);
    return several;
}

static void unite(void *into, const void *from)
{
    CPU_OR((cpu_set_t *)into, (cpu_set_t *)into, (const cpu_set_t *)from);
}

static void find_cpus(struct iso_boot *boot)
{
    if (sched_getaffinity(0, sizeof cpus.own, &cpus.own) != 0) /* more than a set can hold */
        memset(&cpus.own, 0xff, sizeof cpus.own);
    cpus.busy = cpus.own;
    iso_boot_node_reduce(boot, &cpus.busy, sizeof cpus.busy, unite);

    /* A launcher binds its children, but itself stays on the CPUs that the job was given. */
    cpu_set_t given;
    if (!iso_boot_is_launched() || getppid() == 0 ||
        sched_getaffinity(getppid(), sizeof given, &given) != 0)
        CPU_ZERO(&given);
    CPU_XOR(&cpus.spare, &given, &cpus.busy);
    CPU_AND(&cpus.spare, &cpus.spare, &given);
}

/* The leader discovers it, if the PEs are going to need it. */
static void share_topology(struct iso_boot *boot)
{
    size_t bytes = 0;
    char *description = NULL;
    if (boot->group.local_rank == 0 && (has_several_nodes() || boot->group.local_size > ISO_RADIX ||
                                        (boot->nodes > 1 && CPU_COUNT(&cpus.spare) > 0)))
        description = iso_topo_describe(&bytes);
    iso_boot_node_broadcast(boot, 0, &bytes, sizeof bytes);
    if (bytes == 0)
        return;
    if (!description && !(description = malloc(bytes)))
        iso_fatal("malloc has no memory for the %zu bytes of this machine's topology", bytes);
    iso_boot_node_broadcast(boot, 0, description, bytes);
    if (boot->group.local_rank > 0 && iso_topo_adopt(description, bytes))
        iso_debug("has the topology from PE %d", boot->local_pes[0]);
    free(description);
}

#define POSITIONS_A_STEP (ISO_BOOT_MAX_REDUCED / (int)sizeof(uint32_t))

static void merge_positions(void *into, const void *from)
{
    for (int i = 0; i < POSITIONS_A_STEP; i++)
        ((uint32_t *)into)[i] |= ((const uint32_t *)from)[i];
}

static void gather_positions(struct iso_boot *boot, struct iso_pe_facts *pes)
{
    for (int first = 0; first < boot->group.local_size; first += POSITIONS_A_STEP) {
        uint32_t positions[POSITIONS_A_STEP] = {0};
        int own = boot->group.local_rank - first;
        if (own >= 0 && own < POSITIONS_A_STEP && iso_topo_load(NULL))
            positions[own] = iso_topo_position(&cpus.own);
        iso_boot_node_reduce(boot, positions, sizeof positions, merge_positions);
        for (int i = 0; i < POSITIONS_A_STEP && first + i < boot->group.local_size; i++)
            pes[boot->local_pes[first + i]].position = positions[i];
    }
}

void iso_affinity_open(struct iso_boot *boot, struct iso_pe_facts *pes)
{
    cpus.local_rank = boot->group.local_rank;
    cpus.local_size = boot->group.local_size;
    find_cpus(boot);
    if (boot->group.local_size > 1)
        share_topology(boot);
    if (boot->group.local_size > ISO_RADIX)
        gather_positions(boot, pes);
}

static bool set_policy(void *start, size_t bytes, int policy, const cpu_set_t *nodes)
{
    return syscall(SYS_mbind, start, bytes, policy, nodes, CPU_SETSIZE + 1, 0) == 0;
}

/* Whether the PE has been told which nodes to use, as by numactl. */
static bool has_own_policy(int *policy, cpu_set_t *nodes)
{
    CPU_ZERO(nodes);
    return syscall(SYS_get_mempolicy, policy, nodes, CPU_SETSIZE + 1, NULL, 0) == 0 &&
           CPU_COUNT(nodes) > 0;
}

/* A shared page would follow the policy of whichever PE touches it first, so even the PE's own is
 * set. Ours is only a preference, so that a full node overflows instead of failing. An older kernel
 * can prefer just the first of the nodes. */
void iso_affinity_place_memory(void *start, size_t bytes)
{
    int policy;
    cpu_set_t nodes;
    if (has_own_policy(&policy, &nodes)) {
        if (!set_policy(start, bytes, policy, &nodes))
            iso_debug("cannot give the heap this PE's memory policy: %m");
        return;
    }
    if (!has_several_nodes() || !iso_topo_load(NULL) || !iso_topo_home_nodes(&cpus.own, &nodes))
        return;
    if (!set_policy(start, bytes, PREFERRED_MANY, &nodes) &&
        (errno != EINVAL || !set_policy(start, bytes, MPOL_PREFERRED, &nodes)))
        iso_debug("cannot keep the heap on this PE's NUMA node: %m");
}

void iso_affinity_place_thread(void)
{
    if (CPU_COUNT(&cpus.spare) == 0 || !iso_topo_load(NULL))
        return;
    int cpu = iso_topo_spare_cpu(&(struct iso_topo_cpus){&cpus.own, &cpus.busy, &cpus.spare},
                                 cpus.local_rank, cpus.local_size);
    if (cpu < 0)
        return;
    cpu_set_t chosen;
    CPU_ZERO(&chosen);
    CPU_SET(cpu, &chosen);
    if (sched_setaffinity(0, sizeof chosen, &chosen) == 0)
        iso_debug("the progress thread runs on spare CPU %d", cpu);
    else
        iso_debug("cannot move the progress thread to CPU %d: %m", cpu);
}

int iso_affinity_nearness_of(const char *pci_address)
{
    char path[80];
    snprintf(path, sizeof path, "/sys/bus/pci/devices/%s/local_cpus", pci_address);
    return iso_topo_load(NULL) ? iso_topo_nearness(&cpus.own, path) : 0;
}

int iso_affinity_cpu_count(void)
{
    return CPU_COUNT(&cpus.busy);
}

void iso_affinity_close(void)
{
    iso_topo_unload();
}
