/* Contexts number PEs by their team and complete their own operations. Sessions change no result.
 */
#include "suite.h"

#define WORDS (32 * KIB / 8)

static uint64_t area[WORDS], source[WORDS], fetched[WORDS];
static uint64_t step, arrived, counter;

/* `target` is the next PE, as the context numbers it. */
static void check_traffic(shmem_ctx_t ctx, int target)
{
    step++;
    fill(source, sizeof source, seed_of(step, me));
    shmem_ctx_uint64_p(ctx, &area[WORDS - 1], 0, target);
    shmem_ctx_fence(ctx);
    shmem_ctx_putmem_nbi(ctx, area, source, sizeof source, target);
    for (int i = 0; i < 20; i++)
        shmem_ctx_uint64_atomic_inc(ctx, &counter, target);
    shmem_ctx_fence(ctx);
    shmem_ctx_signal_set(ctx, &arrived, step, target);
    shmem_ctx_quiet(ctx);
    shmem_signal_wait_until(&arrived, SHMEM_CMP_EQ, step);
    CHECK(holds(area, sizeof area, seed_of(step, prev)));
    CHECK_EQUAL(counter, 20 * step);

    uint64_t count = 0;
    shmem_ctx_getmem_nbi(ctx, fetched, area, sizeof area, target);
    shmem_ctx_uint64_atomic_fetch_nbi(ctx, &count, &counter, target);
    shmem_ctx_pe_quiet(ctx, &target, 1);
    CHECK(holds(fetched, sizeof fetched, seed_of(step, me)));
    CHECK_EQUAL(count, 20 * step);
    shmem_barrier_all();
}

static void check_team(shmem_ctx_t ctx, shmem_team_t expected)
{
    shmem_team_t team = SHMEM_TEAM_SHARED;
    CHECK_EQUAL(shmem_ctx_get_team(ctx, &team) == 0, expected != SHMEM_TEAM_INVALID);
    CHECK(team == expected);
}

static void every_option(void)
{
    static const long options[] = {0, SHMEM_CTX_PRIVATE, SHMEM_CTX_SERIALIZED, SHMEM_CTX_NOSTORE,
                                   SHMEM_CTX_PRIVATE | SHMEM_CTX_SERIALIZED | SHMEM_CTX_NOSTORE};
    shmem_team_t reversed = reversed_world();
    for (size_t i = 0; i < COUNT(options); i++) {
        shmem_ctx_t of_world, of_team;
        CHECK_EQUAL(shmem_ctx_create(options[i], &of_world), 0);
        CHECK_EQUAL(shmem_team_create_ctx(reversed, options[i], &of_team), 0);
        check_team(of_world, SHMEM_TEAM_WORLD);
        check_team(of_team, reversed);
        check_traffic(of_world, next);
        check_traffic(of_team, npes - 1 - next);
        shmem_ctx_destroy(of_world);
        shmem_ctx_destroy(of_team);
    }
    shmem_ctx_t left_to_the_team;
    CHECK_EQUAL(shmem_team_create_ctx(reversed, 0, &left_to_the_team), 0);
    check_traffic(left_to_the_team, npes - 1 - next);
    shmem_team_destroy(reversed);
}

/* Creation is not collective, so each PE makes another number of them. */
static void destroy_completes(void)
{
    enum {
        MOST = 200
    };
    static long total;
    shmem_ctx_t contexts[MOST];
    long words[MOST];
    static const long answer = 42;
    int count = MOST - me % MOST;
    for (int i = 0; i < count; i++) {
        CHECK_EQUAL(shmem_ctx_create(0, &contexts[i]), 0);
        words[i] = 0;
        shmem_ctx_long_atomic_add(contexts[i], &total, 2, next);
        shmem_ctx_long_get_nbi(contexts[i], &words[i], &answer, 1, next);
    }
    for (int i = 0; i < count; i++) {
        shmem_ctx_destroy(contexts[i]);
        CHECK_EQUAL(words[i], answer);
    }
    shmem_sync_all(); /* which completes nothing */
    CHECK_EQUAL(total, 2 * (MOST - prev % MOST));
}

static void sessions(shmem_ctx_t ctx)
{
    shmem_ctx_session_config_t too_few = {.total_ops = 1};
    shmem_ctx_session_start(ctx, SHMEM_CTX_SESSION_BATCH, &too_few, SHMEM_CTX_SESSION_TOTAL_OPS);
    check_traffic(ctx, next);
    shmem_ctx_session_start(ctx, 0, NULL, 0);
    check_traffic(ctx, next);
    shmem_ctx_session_stop(ctx);
    shmem_ctx_session_stop(ctx);
    check_traffic(ctx, next);
}

static void invalid_handle_has_defined_results(void)
{
    check_team(SHMEM_CTX_INVALID, SHMEM_TEAM_INVALID);
    shmem_ctx_fence(SHMEM_CTX_INVALID);
    shmem_ctx_quiet(SHMEM_CTX_INVALID);
    shmem_ctx_pe_quiet(SHMEM_CTX_INVALID, &next, 1);
    shmem_ctx_session_start(SHMEM_CTX_INVALID, SHMEM_CTX_SESSION_BATCH, NULL, 0);
    shmem_ctx_session_stop(SHMEM_CTX_INVALID);
    shmem_ctx_destroy(SHMEM_CTX_INVALID);
}

int main(void)
{
    shmem_init();
    join_ring();
    invalid_handle_has_defined_results();
    check_team(SHMEM_CTX_DEFAULT, SHMEM_TEAM_WORLD);
    every_option();
    destroy_completes();
    sessions(SHMEM_CTX_DEFAULT);

    shmem_ctx_t left_to_finalize;
    CHECK_EQUAL(shmem_ctx_create(0, &left_to_finalize), 0);
    sessions(left_to_finalize);
    shmem_finalize();
    return 0;
}
