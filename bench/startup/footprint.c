/* Each PE prints how long shmem_init took, and how much memory it holds after a barrier. */
#define _POSIX_C_SOURCE 200809L
#include <shmem.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

static double milliseconds(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec * 1e3 + (double)time.tv_nsec / 1e6;
}

/* Returns -1 if the kernel does not report the field. */
static long memory_kib(const char *field)
{
    char line[256];
    long kib = -1;

    FILE *file = fopen("/proc/self/smaps_rollup", "r");
    if (!file)
        return -1;
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, field, strlen(field)) == 0)
            kib = strtol(line + strlen(field), NULL, 10);
    }
    fclose(file);
    return kib;
}

int main(void)
{
    const double started = milliseconds();
    shmem_init();
    const double init_ms = milliseconds() - started;

    shmem_barrier_all();
    const long resident = memory_kib("Rss:"), proportional = memory_kib("Pss:");
    printf("footprint,%.3f,%ld,%ld\n", init_ms, resident, proportional);
    shmem_finalize();
    return resident < 0 || proportional < 0;
}
