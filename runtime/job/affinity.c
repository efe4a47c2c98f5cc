#include "runtime/job/affinity.h"

#include <stdlib.h>
#include <string.h>

#include "runtime/boot/boot.h"
#include "runtime/topo/topo.h"

static struct {
    cpu_set_t own;
    cpu_set_t busy; /* with any PE of this host */
} cpus;

void iso_affinity_publish(void)
{
    if (sched_getaffinity(0, sizeof cpus.own, &cpus.own) != 0) /* more than a set can hold */
        memset(&cpus.own, 0xff, sizeof cpus.own);
    iso_boot_publish("cpus", &cpus.own, sizeof cpus.own);
}

void iso_affinity_gather(void)
{
    cpus.busy = cpus.own;
    for (int i = 0; i < iso_boot.group.local_size; i++) {
        if (i == iso_boot.group.local_rank)
            continue;
        size_t bytes;
        cpu_set_t *theirs = iso_boot_look_up(iso_boot.local_pes[i], "cpus", &bytes);
        if (bytes == sizeof *theirs)
            CPU_OR(&cpus.busy, &cpus.busy, theirs);
        free(theirs);
    }
}

void iso_affinity_place_memory(void *start, size_t bytes)
{
    iso_topo_place_memory(&cpus.own, start, bytes);
}

void iso_affinity_place_thread(void)
{
    iso_topo_place_thread(&cpus.own, &cpus.busy, iso_boot.group.local_rank);
}

int iso_affinity_cpu_count(void)
{
    return CPU_COUNT(&cpus.busy);
}

void iso_affinity_close(void)
{
    iso_topo_unload();
}
