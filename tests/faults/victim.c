/* Jobs for things to go wrong in. Each PE makes the file ready<PE> once it is at work. */
#include "../mistakes/cases.h"

#include <sys/mman.h>

static void announce(void)
{
    char name[32];
    snprintf(name, sizeof name, "ready%d", me);
    FILE *file = fopen(name, "w");
    CHECK(file && fclose(file) == 0);
}

static void await_fault(void)
{
    announce();
    while (access("done", F_OK) != 0)
        nap(10);
}

void nothing(void)
{
}

void communicating(void)
{
    announce();
    for (size_t round = 0;; round++) {
        char *buffer = shmem_malloc(1 << 18);
        shmem_putmem(buffer, buffer, 1 << round % 19, (me + 1) % (last + 1));
        shmem_long_atomic_fetch_inc(&word, last - me);
        shmem_free(buffer);
    }
}

void sleeping(void)
{
    announce();
    for (;;)
        pause();
}

void finalizing(void)
{
    await_fault();
    shmem_finalize();
}

/* The others are waiting in the launcher when the fault comes. */
void init_late(void)
{
    const char *rank = getenv("PMIX_RANK");
    CHECK(rank != NULL);
    me = (int)strtol(rank, NULL, 10);
    if (me == 0)
        await_fault();
    announce();
    shmem_init();
}

void resuming(void)
{
    await_fault();
}

/* The last PE leaves once its host is cut off, and the others when that is over. */
void leaving(void)
{
    if (odd) {
        announce();
        nap(500);
    } else {
        await_fault();
    }
    exit(0);
}

void exiting(void)
{
    await_fault();
    if (me == 0)
        shmem_global_exit(5);
}

void erring(void)
{
    await_fault();
    if (me == 0)
        shmem_long_p(block, 1, -1);
}

/* UCX's segments have a name for a moment, and stay if the process is killed just then. */
void nameless(void)
{
    char line[4096];
    FILE *maps = fopen("/proc/self/maps", "r");
    CHECK(maps != NULL);
    while (fgets(line, sizeof line, maps))
        CHECK(!strstr(line, "ucx_shm") && !strstr(line, "/SYSV"));
    fclose(maps);
}

static char large[4 << 20];

void large_put(void)
{
    if (me == 0)
        shmem_putmem(large, large, sizeof large, last);
}

void source_too_short(void)
{
    char *source = mmap(NULL, sizeof large, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    CHECK(source != MAP_FAILED && mprotect(source, sizeof large / 4, PROT_READ) == 0);
    if (me == 0)
        shmem_putmem(large, source, sizeof large, last);
}

/* Silent for longer than the time-out, but alive. */
void busy(void)
{
    if (odd)
        nap(number);
}

/* Each PE arrives late by its own amount, with work in flight. `number` is the seed. */
void init_staggered(void)
{
    shmem_init();
    set_up();
    srandom((unsigned)(number * 100 + me));
    nap(random() % 3 ? random() % 60 : 0);
    for (int i = 0; i < 1000; i++)
        shmem_long_atomic_inc(&word, i % (last + 1));
    shmem_finalize();
    long expected = (1000 + last - me) / (last + 1) * (long)(last + 1);
    CHECK_EQUAL(word, expected);
    nap(random() % 20);
    if (me == 0)
        puts("finished");
    exit(0);
}
