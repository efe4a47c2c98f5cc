#include "runtime/topo/topo.h"

#include <hwloc.h>
#include <hwloc/glibc-sched.h>
#include <pthread.h>
#include <unistd.h>

#include "base/log.h"

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static hwloc_topology_t topology;

bool iso_topo_load(const char *synthetic)
{
    pthread_mutex_lock(&loading);
    if (!topology && hwloc_topology_init(&topology) == 0 &&
        ((synthetic && hwloc_topology_set_synthetic(topology, synthetic) != 0) ||
         hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING) != 0 ||
         hwloc_topology_load(topology) != 0)) {
        iso_debug("hwloc cannot load the topology: %m");
        iso_topo_unload();
    }
    bool loaded = topology != NULL;
    pthread_mutex_unlock(&loading);
    return loaded;
}

void iso_topo_unload(void)
{
    if (topology)
        hwloc_topology_destroy(topology);
    topology = NULL;
}

const char *iso_topo_version(void)
{
    return HWLOC_VERSION;
}

static bool touches(hwloc_const_cpuset_t set, const cpu_set_t *cpus)
{
    for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu))
        if (CPU_ISSET(cpu, cpus))
            return true;
    return false;
}

bool iso_topo_home_nodes(const cpu_set_t *cpus, cpu_set_t *nodes)
{
    bool some_are_far = false;
    CPU_ZERO(nodes);
    for (hwloc_obj_t node = NULL;
         (node = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_NUMANODE, node));) {
        if (touches(node->cpuset, cpus))
            CPU_SET(node->os_index, nodes);
        else
            some_are_far = true;
    }
    return some_are_far && CPU_COUNT(nodes) > 0;
}

/* Higher is better, and negative is unusable. */
static int score(hwloc_obj_t cpu, const cpu_set_t *own, const cpu_set_t *busy)
{
    if (cpu->os_index >= CPU_SETSIZE || CPU_ISSET(cpu->os_index, busy))
        return -1;
    hwloc_obj_t shared = cpu;
    while (shared->parent && !touches(shared->cpuset, own))
        shared = shared->parent;
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    bool idle_core = !core || !touches(core->cpuset, busy);
    return shared->depth + (idle_core ? hwloc_topology_get_depth(topology) : 0);
}

static hwloc_obj_t next_cpu(hwloc_obj_t cpu)
{
    return hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu);
}

int iso_topo_spare_cpu(const cpu_set_t *own, const cpu_set_t *busy, int rank)
{
    int best = 0;
    int equals = 0;
    for (hwloc_obj_t cpu = NULL; (cpu = next_cpu(cpu));) {
        int value = score(cpu, own, busy);
        equals = value > best ? 1 : equals + (value == best);
        best = value > best ? value : best;
    }
    int skip = equals > 0 ? rank % equals : 0;
    for (hwloc_obj_t cpu = NULL; (cpu = next_cpu(cpu));)
        if (score(cpu, own, busy) == best && skip-- == 0)
            return (int)cpu->os_index;
    return -1;
}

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

void iso_topo_place_memory(const cpu_set_t *own, void *start, size_t bytes)
{
    cpu_set_t nodes;
    if (!has_several_nodes() || !iso_topo_load(NULL) || !iso_topo_home_nodes(own, &nodes))
        return;
    /* Without the strict flag it is a preference, so a full node overflows instead of failing. */
    hwloc_nodeset_t set = hwloc_bitmap_alloc();
    if (!set || hwloc_cpuset_from_glibc_sched_affinity(topology, set, &nodes, sizeof nodes) != 0 ||
        hwloc_set_area_membind(topology, start, bytes, set, HWLOC_MEMBIND_BIND,
                               HWLOC_MEMBIND_BYNODESET) != 0)
        iso_debug("cannot keep the heap on this PE's NUMA node: %m");
    hwloc_bitmap_free(set);
}

void iso_topo_place_thread(const cpu_set_t *own, const cpu_set_t *busy, int rank)
{
    if (CPU_COUNT(busy) >= sysconf(_SC_NPROCESSORS_ONLN) || !iso_topo_load(NULL))
        return;
    int cpu = iso_topo_spare_cpu(own, busy, rank);
    if (cpu < 0)
        return;
    hwloc_obj_t spare = hwloc_get_pu_obj_by_os_index(topology, (unsigned)cpu);
    if (hwloc_set_cpubind(topology, spare->cpuset, HWLOC_CPUBIND_THREAD) == 0)
        iso_debug("the progress thread runs on spare CPU %d", cpu);
    else
        iso_debug("cannot move the progress thread to CPU %d: %m", cpu);
}
