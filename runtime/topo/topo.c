#include "runtime/topo/topo.h"

#include <hwloc.h>
#include <hwloc/linux.h>
#include <pthread.h>
#include <stdlib.h>

#include "base/log.h"

#if HWLOC_API_VERSION >= 0x00020500
#define LOAD_FLAGS HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING
#else
#define LOAD_FLAGS 0 /* it then visits every CPU, and moves the thread back */
#endif

/* More progress threads on one CPU would wait for each other longer than for their own PEs. */
#define PES_PER_SPARE_CPU 2

static pthread_mutex_t loading = PTHREAD_MUTEX_INITIALIZER;
static hwloc_topology_t topology;

static bool load(const char *synthetic, const char *xml, size_t xml_bytes)
{
    pthread_mutex_lock(&loading);
    if (!topology && hwloc_topology_init(&topology) == 0 &&
        ((synthetic && hwloc_topology_set_synthetic(topology, synthetic) != 0) ||
         (xml && hwloc_topology_set_xmlbuffer(topology, xml, (int)xml_bytes) != 0) ||
         hwloc_topology_set_flags(topology, LOAD_FLAGS) != 0 ||
         hwloc_topology_load(topology) != 0)) {
        iso_debug("hwloc cannot load the topology: %m");
        iso_topo_unload();
    }
    bool loaded = topology != NULL;
    pthread_mutex_unlock(&loading);
    return loaded;
}

bool iso_topo_load(const char *synthetic)
{
    return load(synthetic, NULL, 0);
}

bool iso_topo_adopt(const char *description, size_t bytes)
{
    return load(NULL, description, bytes);
}

char *iso_topo_describe(size_t *bytes)
{
    char *xml;
    int length;
    if (!iso_topo_load(NULL) || hwloc_topology_export_xmlbuffer(topology, &xml, &length, 0) != 0)
        return NULL;
    char *copy = strdup(xml);
    hwloc_free_xmlbuffer(topology, xml);
    if (copy)
        *bytes = strlen(copy) + 1;
    return copy;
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

static int count_in(hwloc_const_cpuset_t set, const cpu_set_t *cpus)
{
    int count = 0;
    for (int cpu = hwloc_bitmap_first(set); cpu >= 0; cpu = hwloc_bitmap_next(set, cpu))
        count += CPU_ISSET(cpu, cpus) != 0;
    return count;
}

/* The smallest part that holds the CPU and one of `own`. */
static hwloc_obj_t part_shared_with(hwloc_obj_t cpu, const cpu_set_t *own)
{
    while (cpu->parent && !touches(cpu->cpuset, own))
        cpu = cpu->parent;
    return cpu;
}

/* Higher is better, and negative is unusable. */
static int score(hwloc_obj_t cpu, const struct iso_topo_cpus *cpus)
{
    if (cpu->os_index >= CPU_SETSIZE || !CPU_ISSET(cpu->os_index, cpus->spare))
        return -1;
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, cpu);
    bool idle_core = !core || !touches(core->cpuset, cpus->busy);
    return part_shared_with(cpu, cpus->own)->depth +
           (idle_core ? hwloc_topology_get_depth(topology) : 0);
}

static hwloc_obj_t next_cpu(hwloc_obj_t cpu)
{
    return hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, cpu);
}

/* Of the CPUs with that score or more; 0 if they are too few for the PEs that are as near to them.
 */
static int count_choices(const struct iso_topo_cpus *cpus, int least, int pes)
{
    int choices = 0;
    hwloc_obj_t widest = NULL;
    for (hwloc_obj_t cpu = NULL; (cpu = next_cpu(cpu));) {
        if (score(cpu, cpus) < least)
            continue;
        hwloc_obj_t part = part_shared_with(cpu, cpus->own);
        widest = widest && widest->depth <= part->depth ? widest : part;
        choices++;
    }
    bool is_enough = widest && pes * count_in(widest->cpuset, cpus->busy) <=
                                   PES_PER_SPARE_CPU * choices * CPU_COUNT(cpus->busy);
    return is_enough ? choices : 0;
}

int iso_topo_spare_cpu(const struct iso_topo_cpus *cpus, int rank, int pes)
{
    if (pes > PES_PER_SPARE_CPU * CPU_COUNT(cpus->spare))
        return -1;
    for (int least = 2 * hwloc_topology_get_depth(topology); least >= 0; least--) {
        int choices = count_choices(cpus, least, pes);
        int skip = choices > 0 ? rank % choices : 0;
        for (hwloc_obj_t cpu = NULL; choices > 0 && (cpu = next_cpu(cpu));)
            if (score(cpu, cpus) >= least && skip-- == 0)
                return (int)cpu->os_index;
    }
    return -1;
}

/* From 1, of the first part of that type that holds all the CPUs; or 0. */
static uint32_t part_number(hwloc_obj_type_t type, const cpu_set_t *cpus)
{
    for (hwloc_obj_t part = NULL; (part = hwloc_get_next_obj_by_type(topology, type, part));) {
        if (count_in(part->cpuset, cpus) == CPU_COUNT(cpus))
            return part->logical_index % 255 + 1;
    }
    return 0;
}

uint32_t iso_topo_position(const cpu_set_t *cpus)
{
    return part_number(HWLOC_OBJ_PACKAGE, cpus) << 16 | part_number(HWLOC_OBJ_NUMANODE, cpus) << 8 |
           part_number(HWLOC_OBJ_L3CACHE, cpus);
}

int iso_topo_nearness(const cpu_set_t *cpus, const char *mask_path)
{
    hwloc_bitmap_t both = hwloc_bitmap_alloc();
    bool is_known = both && hwloc_linux_read_path_as_cpumask(mask_path, both) == 0 &&
                    !hwloc_bitmap_iszero(both);
    for (unsigned cpu = 0; is_known && cpu < CPU_SETSIZE; cpu++)
        is_known = !CPU_ISSET(cpu, cpus) || hwloc_bitmap_set(both, cpu) == 0;
    is_known =
        is_known && hwloc_bitmap_and(both, both, hwloc_topology_get_topology_cpuset(topology)) == 0;
    hwloc_obj_t part = is_known ? hwloc_get_obj_covering_cpuset(topology, both) : NULL;
    hwloc_bitmap_free(both);
    return part ? part->depth : 0;
}
