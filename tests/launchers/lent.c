/* lent FOLDER PE N_PES ENDING [FAILING_CALL [FAILING_PE]]: starts twice with an all-gather that
 * goes through files. ENDING is as for job.c. After a failure on all PEs, it starts again. */
#include "job.h"

#include <pthread.h>
#include <shmemx.h>

static shmemx_boot_t boot;
static pthread_t caller;
static int is_starting, calls, failing_call;

static int allgather(const void *mine, void *all, size_t bytes, void *folder)
{
    char draft[4096], path[4096];
    CHECK(is_starting && pthread_equal(pthread_self(), caller));
    calls++;
    snprintf(draft, sizeof draft, "%s/draft.%d", (char *)folder, boot.pe);
    snprintf(path, sizeof path, "%s/%d.%d", (char *)folder, calls, boot.pe);
    FILE *file = fopen(draft, "w");
    CHECK(file && fwrite(mine, bytes, 1, file) == 1 && fclose(file) == 0);
    CHECK(rename(draft, path) == 0);
    for (int pe = 0; pe < boot.n_pes; pe++) {
        snprintf(path, sizeof path, "%s/%d.%d", (char *)folder, calls, pe);
        while (!(file = fopen(path, "r")))
            usleep(1000);
        CHECK(fread((char *)all + pe * bytes, bytes, 1, file) == 1 && fclose(file) == 0);
    }
    return calls == failing_call ? 5 : 0;
}

static int start(void)
{
    int provided = -1;
    is_starting = 1;
    int result = shmemx_init_with(&boot, SHMEM_THREAD_FUNNELED, &provided);
    is_starting = 0;
    CHECK_EQUAL(provided, result ? -1 : SHMEM_THREAD_FUNNELED);
    return result;
}

static void pass_bad_arguments(void)
{
    int provided;
    shmemx_boot_t bad[] = {{0, 1, NULL, NULL}, {-1, 1, allgather, NULL}, {1, 1, allgather, NULL}};
    for (int i = 0; i < 3; i++)
        CHECK(shmemx_init_with(&bad[i], SHMEM_THREAD_SINGLE, &provided) != 0);
    CHECK(shmemx_init_with(NULL, SHMEM_THREAD_SINGLE, &provided) != 0);
    CHECK(shmemx_init_with(&boot, 99, &provided) != 0);
    CHECK(start() == 0 && start() == 0);
    boot.n_pes++;
    CHECK(start() != 0);
    shmem_finalize();
    shmem_finalize();
}

static int number(const char *text)
{
    return (int)strtol(text, NULL, 10);
}

int main(int argc, char **argv)
{
    boot = (shmemx_boot_t){number(argv[2]), number(argv[3]), allgather, argv[1]};
    caller = pthread_self();
    if (strcmp(argv[4], "bad") == 0) {
        pass_bad_arguments();
        return 0;
    }
    if (argc == 6 || (argc == 7 && number(argv[6]) == boot.pe))
        failing_call = number(argv[5]);
    if (argc > 5) {
        int initialized;
        CHECK(start() != 0);
        shmem_query_initialized(&initialized);
        CHECK(!initialized);
    }
    for (int i = 0; i < 2 && argc < 7; i++) {
        CHECK(start() == 0);
        work(argv[4]);
        shmem_finalize();
    }
    return 0;
}
