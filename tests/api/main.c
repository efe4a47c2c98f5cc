/* Runs every generated routine under its check on 3 PEs, and ends through shmem_global_exit(42). */
#include "elements.h"

static const char *running;

static void name_the_culprit(void)
{
    if (running)
        fprintf(stderr, "PE %d was at the %s\n", me, running);
}

static void check_routines(void)
{
    static _Alignas(16) unsigned char source[BUFFER_BYTES];
    static long double complex work[SHMEM_REDUCE_MIN_WRKDATA_SIZE + 3];
    static long sync[SHMEM_SYNC_SIZE];
    static uint64_t signal;
    _Alignas(16) unsigned char fetch[BUFFER_BYTES], value[BUFFER_BYTES], cond[BUFFER_BYTES];
    size_t indices[8];

    for (size_t i = 0; i < COUNT(sync); i++)
        sync[i] = SHMEM_SYNC_VALUE;
    unsigned char *dest = allocate(BUFFER_BYTES, 1);
    memset(dest, BLANK, BUFFER_BYTES);
    memset(fetch, BLANK, BUFFER_BYTES);
    shmem_team_t reversed = reversed_world();
    shmem_ctx_t ctx;
    CHECK_EQUAL(shmem_team_create_ctx(reversed, 0, &ctx), 0);

    for (const struct routine *routine = routines; routine < routines + routine_count; routine++) {
        struct call call = {
            .ctx = routine->traits & HAS_CTX ? ctx : SHMEM_CTX_DEFAULT,
            .pe = routine->traits & HAS_CTX ? npes - 1 - next : next,
            .team = reversed,
            .size = npes,
            .dest = dest,
            .source = source,
            .work = work,
            .fetch = fetch,
            .value = value,
            .cond = cond,
            .signal = &signal,
            .sync = sync,
            .indices = indices,
            .answer = 12345,
        };
        running = routine->name;
        routine->check(routine, &call);
        CHECK(all_bytes_are(dest, BUFFER_BYTES, BLANK));
        CHECK(all_bytes_are(fetch, BUFFER_BYTES, BLANK));
    }
    running = NULL;
    shmem_team_destroy(reversed);
    shmem_free(dest);
}

static int initialized(void)
{
    int answer = -1;
    shmem_query_initialized(&answer);
    return answer != 0;
}

int main(void)
{
    int provided = -1, queried = -2;
    CHECK_EQUAL(atexit(name_the_culprit), 0);
    CHECK_EQUAL(shmem_init_thread(SHMEM_THREAD_FUNNELED, &provided), 0);
    shmem_query_thread(&queried);
    CHECK(provided >= SHMEM_THREAD_FUNNELED && queried == provided);
    shmem_init();
    shmem_finalize();
    CHECK(initialized());
    join_ring();
    CHECK_EQUAL(npes, 3);
    check_singles();
    check_routines();
    shmem_finalize();
    CHECK(!initialized());

    start_pes(0);
    CHECK_EQUAL(shmem_my_pe(), me);
    printf("PE %d checked %zu routines\n", me, routine_count);
    shmem_barrier_all();
    if (me == 1)
        shmem_global_exit(42);
    shmem_barrier_all();
    return 0;
}
