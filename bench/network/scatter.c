/* PE 0 adds to random words of the PEs of other hosts, which wait, and counts what that costs.
 *
 *     scatter FIRST_TARGET ADDS heap|globals|messages
 *
 * It prints nanoseconds an add, adds a packet, bytes an add, and its sockets. The packets and bytes
 * are all that its host has sent on eth0. */
#define _GNU_SOURCE
#include <dirent.h>
#include <shmemx.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#define WORDS 512

static long global_table[WORDS];

static shmemx_am_t adder; /* if the adds travel as active messages */

static void add(const void *index, size_t bytes, int source, void *table)
{
    (void)bytes, (void)source;
    ((long *)table)[*(const uint64_t *)index]++;
}

static double counter(const char *name)
{
    char text[64];
    snprintf(text, sizeof text, "/sys/class/net/eth0/statistics/%s", name);
    FILE *file = fopen(text, "r");
    if (!file || !fgets(text, sizeof text, file)) {
        perror("scatter: eth0's counters");
        shmem_global_exit(1);
    }
    fclose(file);
    return strtod(text, NULL);
}

static int count_sockets(void)
{
    int sockets = 0;
    DIR *descriptors = opendir("/proc/self/fd");
    for (const struct dirent *entry; descriptors && (entry = readdir(descriptors));) {
        char target[16] = "";
        if (readlinkat(dirfd(descriptors), entry->d_name, target, sizeof target - 1) > 0)
            sockets += strncmp(target, "socket:", strlen("socket:")) == 0;
    }
    if (descriptors)
        closedir(descriptors);
    return sockets;
}

static double nanoseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e9 + (double)now.tv_nsec;
}

static void scatter(long *table, int first, long adds)
{
    uint64_t targets = (uint64_t)(shmem_n_pes() - first);
    uint64_t state = 1;
    for (long i = 0; i < adds; i++) {
        state = state * 6364136223846793005U + 1442695040888963407U;
        const uint64_t index = (state >> 20) % WORDS;
        const int pe = first + (int)((state >> 32) * targets >> 32);
        if (adder)
            shmemx_am_send(adder, &index, sizeof index, pe);
        else
            shmem_long_atomic_add(&table[index], 1, pe);
    }
    shmem_quiet();
}

int main(int argc, char **argv)
{
    static long own_sum, sum;
    if (argc != 4) {
        fputs("usage: scatter FIRST_TARGET ADDS heap|globals|messages\n", stderr);
        return 2;
    }
    int first = (int)strtol(argv[1], NULL, 10);
    long adds = strtol(argv[2], NULL, 10);
    shmem_init();
    long *table = strcmp(argv[3], "heap") == 0 ? shmem_calloc(WORDS, sizeof(long)) : global_table;
    if (strcmp(argv[3], "messages") == 0 && shmemx_am_create(SHMEM_TEAM_WORLD, add, table, &adder))
        return 1;
    if (shmem_my_pe() == 0) {
        scatter(table, first, adds); /* which makes the connections */
        double packets = counter("tx_packets"), bytes = counter("tx_bytes"), start = nanoseconds();
        scatter(table, first, adds);
        printf("scatter,%f,%f,%f,%d\n", (nanoseconds() - start) / (double)adds,
               (double)adds / (counter("tx_packets") - packets),
               (counter("tx_bytes") - bytes) / (double)adds, count_sockets());
    }
    if (adder)
        shmemx_am_destroy(adder);
    shmem_barrier_all();
    for (int i = 0; i < WORDS; i++)
        own_sum += table[i];
    shmem_long_sum_reduce(SHMEM_TEAM_WORLD, &sum, &own_sum, 1);
    shmem_finalize();
    return sum != 2 * adds;
}
