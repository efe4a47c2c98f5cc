/* soak SECONDS ROWS: starts, works and finalizes again and again. PE 0 prints so many rows, spread
 * over that time, of what a cycle took and what the process holds between cycles. */
#include "../heap/probe.h"

#include <glob.h>
#include <pthread.h>

#define THREADS 3

static long counters[THREADS], psyncs[THREADS][SHMEM_SYNC_SIZE];
static shmem_team_t teams[THREADS];

static void *work(void *counter)
{
    size_t thread = (size_t)((long *)counter - counters);
    for (int i = 0; i < 10; i++) {
        shmem_team_t team;
        shmem_ctx_t ctx;
        CHECK(!shmem_team_split_strided(teams[thread], 0, 1, shmem_n_pes(), NULL, 0, &team));
        CHECK(!shmem_team_create_ctx(team, SHMEM_CTX_PRIVATE, &ctx));
        for (int k = 0; k < 100; k++)
            shmem_ctx_long_atomic_inc(ctx, counter, next_pe());
        shmem_ctx_destroy(ctx);
        shmem_team_destroy(team);
        shmem_barrier(0, 0, shmem_n_pes(), psyncs[thread]);
    }
    CHECK_EQUAL(*(long *)counter, 1000);
    *(long *)counter = 0;
    return NULL;
}

/* Returns whether PE 0 had reached that time. */
static bool cycle(double until, int *me)
{
    static int is_over;
    int level;
    pthread_t threads[THREADS];
    CHECK(shmem_init_thread(SHMEM_THREAD_MULTIPLE, &level) == 0);
    *me = shmem_my_pe();
    for (int i = 0; i < THREADS; i++) {
        CHECK(!shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, shmem_n_pes(), NULL, 0, &teams[i]));
        CHECK(pthread_create(&threads[i], NULL, work, &counters[i]) == 0);
    }
    for (size_t size = 64; size < 64 * MIB; size *= 8) {
        void *block = shmem_realloc(shmem_calloc(size, 1), 2 * size);
        check_ends(block, 2 * size);
        shmem_free(block);
    }
    for (int i = 0; i < THREADS; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
    is_over = shmemx_wtime() >= until;
    shmem_int_broadcast(SHMEM_TEAM_WORLD, &is_over, &is_over, 1, 0);
    shmem_finalize();
    return is_over;
}

static size_t count_files(const char *pattern)
{
    glob_t found;
    CHECK(glob(pattern, 0, NULL, &found) == 0);
    size_t count = found.gl_pathc;
    globfree(&found);
    return count;
}

static size_t count_mappings(void)
{
    size_t count = 0;
    FILE *maps = fopen("/proc/self/maps", "r");
    for (int byte; maps && (byte = fgetc(maps)) != EOF;)
        count += byte == '\n';
    CHECK(maps && fclose(maps) == 0);
    return count;
}

int main(int argc, char **argv)
{
    CHECK(argc == 3);
    long rows = strtol(argv[2], NULL, 10);
    double interval = strtod(argv[1], NULL) / (double)rows;
    for (long row = 0; row < rows; row++) {
        int me, cycles = 1;
        double began = shmemx_wtime();
        while (!cycle(began + interval, &me))
            cycles++;
        if (me == 0 && row == 0)
            puts("cycles  ms each  resident KiB  threads  descriptors  mappings");
        if (me == 0)
            printf("%6d %8.1f %13zu %8zu %12zu %9zu\n", cycles,
                   (shmemx_wtime() - began) * 1e3 / cycles,
                   proc_bytes("/proc/self/status", "VmRSS:") / 1024,
                   count_files("/proc/self/task/*"), count_files("/proc/self/fd/*"),
                   count_mappings());
        fflush(stdout);
    }
    return 0;
}
