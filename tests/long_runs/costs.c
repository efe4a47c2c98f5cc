/* costs CASE: what a program has done before does not make a call do more work. */
#include "../heap/probe.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#define FEW_PAGES (64 * (size_t)getpagesize())

static long reads_so_far(void)
{
    char text[512] = "";
    int file = open("/proc/thread-self/io", O_RDONLY);
    CHECK(read(file, text, sizeof text - 1) > 0 && close(file) == 0);
    return strtol(strstr(text, "syscr:") + strlen("syscr:"), NULL, 10);
}

/* The bytes in the private pages that a call touches, by the kernel's marks. Those of a file are
 * left out, as other processes mark them too. */
static size_t touched_by(void (*call)(void))
{
    char *spare =
        mmap(NULL, MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);
    int file = open("/proc/self/clear_refs", O_WRONLY);
    CHECK(spare != MAP_FAILED && write(file, "1", 1) == 1 && close(file) == 0);
    CHECK(munmap(spare, MIB) == 0); /* empties the TLB, whose pages would get no mark */
    call();
    char line[512];
    size_t bytes = 0;
    bool is_private = false;
    FILE *mappings = fopen("/proc/self/smaps", "r");
    while (mappings && fgets(line, sizeof line, mappings)) {
        if (strstr(line, "-"))
            is_private = strstr(line, " rw-p 00000000 00:00 0 ");
        else if (is_private && strncmp(line, "Referenced:", strlen("Referenced:")) == 0)
            bytes += 1024 * strtoul(line + strlen("Referenced:"), NULL, 10);
    }
    CHECK(mappings && fclose(mappings) == 0 && bytes > 0);
    return bytes;
}

static void small_frees(void)
{
    shmem_free(memset(shmem_malloc(64 * MIB), 1, 64 * MIB));
    long before = reads_so_far();
    for (int i = 0; i < 1000; i++)
        shmem_free(shmem_malloc(64));
    CHECK(reads_so_far() - before < 50);
}

static shmem_team_t team;

static void split(void)
{
    CHECK(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &team) == 0);
}

static void destroy(void)
{
    shmem_team_destroy(team);
}

static void requests(void)
{
    static shmemx_req_h all[200000];
    const size_t count = sizeof all / sizeof all[0];
    for (size_t i = 0; i < count; i++)
        CHECK(shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &all[i]) == 0);
    split();
    CHECK(touched_by(destroy) < FEW_PAGES);
    for (size_t i = 0; i < count; i++)
        CHECK(shmemx_req_wait(&all[i]) == 0);
}

#define HANDLES 4000

static shmemx_am_t handles[HANDLES];
static long counts[HANDLES];

static void count(const void *message, size_t bytes, int source, void *total)
{
    (void)message, (void)bytes, (void)source;
    ++*(long *)total;
}

static void message_to_the_oldest(void)
{
    shmemx_am_send(handles[0], NULL, 0, 0);
    while (counts[0] == 0)
        shmemx_am_poll();
}

static void many_handles(void)
{
    for (int i = 0; i < HANDLES; i++)
        CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, count, &counts[i], &handles[i]) == 0);
    CHECK(touched_by(message_to_the_oldest) < FEW_PAGES);
    split();
    CHECK(touched_by(destroy) < FEW_PAGES);

    /* Those that follow take over the entries, and wrap around the table of ids. */
    for (int round = 0; round < 4; round++) {
        for (int i = 1 + round; i < HANDLES; i += 2) {
            shmemx_am_destroy(handles[i]);
            CHECK(shmemx_am_create(SHMEM_TEAM_WORLD, count, &counts[i], &handles[i]) == 0);
        }
    }
    for (int i = 1; i < HANDLES; i++)
        shmemx_am_send(handles[i], NULL, 0, 0);
    shmemx_am_drain(SHMEM_TEAM_WORLD);
    for (int i = 0; i < HANDLES; i++)
        CHECK_EQUAL(counts[i], 1);
}

int main(int argc, char **argv)
{
    CHECK(argc == 2 && prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0) == 0);
    shmem_init();
    if (strcmp(argv[1], "small_frees") == 0)
        small_frees();
    else if (strcmp(argv[1], "requests") == 0)
        requests();
    else
        many_handles();
    shmem_finalize();
    return 0;
}
