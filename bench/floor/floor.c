/* Forks the floor's two processes, pins them, and gives them adjacent heaps in one mapping. */
#define _GNU_SOURCE
#include "shmem.h"

#include <sched.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "heap.h"

static int me;
static long *arrivals; /* the first word of this process's heap */
static long barriers;
static struct floor_heap heap;

static char *map_heaps(void)
{
    const size_t bytes = 2 * FLOOR_HEAP_BYTES;
    const int file = memfd_create("shmem-floor", 0);
    if (file < 0 || ftruncate(file, (off_t)bytes) != 0)
        floor_fail("memfd");

    /* Huge pages need the address and the file offset aligned alike. */
    char *room = mmap(NULL, bytes + FLOOR_HUGE_PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (room == MAP_FAILED)
        floor_fail("mmap");
    char *heaps = floor_align_up(room, FLOOR_HUGE_PAGE);
    if (mmap(heaps, bytes, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, file, 0) == MAP_FAILED)
        floor_fail("mmap");
    close(file);
    return heaps;
}

/* Takes the first or second of the CPUs that are allowed, so taskset can choose them. */
static void pin(const cpu_set_t *allowed)
{
    cpu_set_t mine;
    int passed = 0;

    CPU_ZERO(&mine);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, allowed) && passed++ == me)
            CPU_SET(cpu, &mine);
    }
    if (sched_setaffinity(0, sizeof mine, &mine) != 0)
        floor_fail("sched_setaffinity");
}

void shmem_init(void)
{
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0)
        floor_fail("sched_getaffinity");
    if (CPU_COUNT(&allowed) < 2) {
        fputs("shmem-floor: needs two CPUs, and is allowed only one\n", stderr);
        exit(1);
    }

    char *heaps = map_heaps();
    const pid_t child = fork();
    if (child < 0)
        floor_fail("fork");
    me = child == 0;
    if (child == 0)
        prctl(PR_SET_PDEATHSIG, SIGKILL); /* or it would spin for ever in a barrier */
    pin(&allowed);
    arrivals = (long *)(heaps + me * FLOOR_HEAP_BYTES);
    heap = (struct floor_heap){(char *)(arrivals + 1), (char *)arrivals + FLOOR_HEAP_BYTES};
}

void shmem_finalize(void)
{
    if (me == 0)
        wait(NULL);
}

void shmem_global_exit(int status)
{
    exit(status);
}

void shmem_info_get_name(char *name)
{
    snprintf(name, SHMEM_MAX_NAME_LEN, "No library: plain shared memory");
}

int shmem_my_pe(void)
{
    return me;
}

void shmem_barrier_all(void)
{
    const long *theirs = floor_address(arrivals, 1 - me);
    const long count = ++barriers;

    __atomic_store_n(arrivals, count, __ATOMIC_RELEASE);
    while (__atomic_load_n(theirs, __ATOMIC_ACQUIRE) < count)
        continue;
}

void *shmem_align(size_t alignment, size_t bytes)
{
    return floor_allocate(&heap, alignment, bytes);
}

void shmem_free(void *block)
{
    shmem_barrier_all();
    heap.top = block;
}
