/* Splits give the members and numbers that the standard prescribes, and never run out. */
#include "suite.h"

#include <limits.h>

/* The team's member i must be world PE start + i * stride. */
static void check_members(shmem_team_t team, int start, int stride, int size)
{
    int rank = -1;
    for (int i = 0; i < size; i++)
        if (start + i * stride == me)
            rank = i;
    CHECK_EQUAL(team != SHMEM_TEAM_INVALID, rank >= 0);
    CHECK_EQUAL(shmem_team_my_pe(team), rank);
    if (rank < 0)
        return;
    CHECK_EQUAL(shmem_team_n_pes(team), size);
    int outsiders = 0;
    for (int pe = 0; pe < npes; pe++)
        outsiders += shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, team) == -1;
    CHECK_EQUAL(outsiders, npes - size);
    for (int i = 0; i < size; i++) {
        CHECK_EQUAL(shmem_team_translate_pe(team, i, SHMEM_TEAM_WORLD), start + i * stride);
        CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_WORLD, start + i * stride, team), i);
    }
    CHECK_EQUAL(shmem_team_sync(team), 0);
}

static void nested_splits(void)
{
    int half = (npes + 1) / 2;
    shmem_team_t reversed = reversed_world();
    shmem_team_t alternate = split(reversed, 0, 2, half);
    check_members(reversed, npes - 1, -1, npes);
    shmem_team_destroy(reversed); /* a child outlives its parent */
    check_members(alternate, npes - 1, -2, half);
    if (alternate != SHMEM_TEAM_INVALID) {
        shmem_team_t ascending = split(alternate, half - 1, -1, half);
        shmem_team_t single = split(ascending, half - 1, 0, 1);
        check_members(ascending, npes - 1 - 2 * (half - 1), 2, half);
        check_members(single, npes - 1, 1, 1);
        CHECK_EQUAL(shmem_team_translate_pe(ascending, 0, alternate), half - 1);
        shmem_team_destroy(single);
        shmem_team_destroy(ascending);
    }
    shmem_team_destroy(alternate);
}

static void grid(int xrange)
{
    shmem_team_t row, column;
    CHECK_EQUAL(shmem_team_split_2d(SHMEM_TEAM_WORLD, xrange, NULL, 0, &row, NULL, 0, &column), 0);
    int width = xrange < npes ? xrange : npes;
    int x = me % width, first = me - x;
    check_members(row, first, 1, npes - first < width ? npes - first : width);
    check_members(column, x, width, (npes - x + width - 1) / width);
    shmem_team_destroy(row);
    shmem_team_destroy(column);
}

static void shared_team_is_mapped(void)
{
    int *owner = allocate(1, sizeof *owner);
    *owner = me;
    shmem_team_t reversed = reversed_world();
    shmem_barrier_all();
    int members = 0;
    for (int pe = 0; pe < npes; pe++) {
        int rank = shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED);
        const int *mapped = shmem_ptr(owner, pe);
        CHECK(shmem_team_ptr(SHMEM_TEAM_WORLD, owner, pe) == mapped);
        CHECK(shmem_team_ptr(reversed, owner, npes - 1 - pe) == mapped);
        CHECK_EQUAL(rank >= 0, mapped != NULL);
        if (mapped == NULL)
            continue;
        members++;
        CHECK_EQUAL(*mapped, pe);
        CHECK(shmem_team_ptr(SHMEM_TEAM_SHARED, owner, rank) == mapped);
        CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_SHARED, rank, SHMEM_TEAM_WORLD), pe);
    }
    CHECK_EQUAL(shmem_team_n_pes(SHMEM_TEAM_SHARED), members);

    shmem_team_t child = split(SHMEM_TEAM_SHARED, members - 1, -1, members);
    CHECK_EQUAL(shmem_team_my_pe(child), members - 1 - shmem_team_my_pe(SHMEM_TEAM_SHARED));
    int *gathered = allocate((size_t)npes, sizeof *gathered);
    CHECK_EQUAL(shmem_int_fcollect(child, gathered, owner, 1), 0);
    for (int i = 0; i < members; i++)
        CHECK_EQUAL(gathered[i],
                    shmem_team_translate_pe(SHMEM_TEAM_SHARED, members - 1 - i, SHMEM_TEAM_WORLD));
    shmem_team_destroy(child);
    shmem_team_destroy(reversed);
    shmem_free(gathered);
    shmem_free(owner);
}

static void configuration(long mask, int expected)
{
    shmem_team_t team;
    shmem_team_config_t config = {.num_contexts = 3};
    CHECK_EQUAL(shmem_team_split_strided(SHMEM_TEAM_WORLD, 0, 1, npes, &config, mask, &team), 0);
    config.num_contexts = -1;
    CHECK_EQUAL(shmem_team_get_config(team, 0, NULL), 0);
    CHECK_EQUAL(shmem_team_get_config(team, SHMEM_TEAM_NUM_CONTEXTS, &config), 0);
    CHECK_EQUAL(config.num_contexts, expected);
    shmem_team_destroy(team);
}

static void invalid_handle_has_defined_results(void)
{
    static int object;
    shmem_team_t none = SHMEM_TEAM_INVALID, x = SHMEM_TEAM_WORLD, y = SHMEM_TEAM_WORLD;
    shmem_team_config_t config;
    shmem_ctx_t ctx = SHMEM_CTX_DEFAULT;
    CHECK_EQUAL(shmem_team_my_pe(none), -1);
    CHECK_EQUAL(shmem_team_n_pes(none), -1);
    CHECK_EQUAL(shmem_team_translate_pe(none, 0, SHMEM_TEAM_WORLD), -1);
    CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_WORLD, 0, none), -1);
    CHECK(shmem_team_ptr(none, &object, 0) == NULL);
    CHECK(shmem_team_get_config(none, SHMEM_TEAM_NUM_CONTEXTS, &config) != 0);
    CHECK(shmem_team_create_ctx(none, 0, &ctx) != 0 && ctx == SHMEM_CTX_INVALID);
    CHECK(shmem_team_split_2d(none, 1, NULL, 0, &x, NULL, 0, &y) != 0 && x == none && y == none);
    x = SHMEM_TEAM_WORLD;
    CHECK(shmem_team_split_strided(none, 0, 1, 1, NULL, 0, &x) != 0 && x == none);
    shmem_team_destroy(none);
}

static void a_thousand_live_teams(void)
{
    enum {
        TEAMS = 1000,
        SAMPLE = 37
    };
    static shmem_team_t teams[TEAMS];
    static int one = 1, sums[TEAMS];
    for (int i = 0; i < TEAMS; i++)
        teams[i] = split(SHMEM_TEAM_WORLD, 0, 1, npes);
    for (int i = TEAMS - 1; i >= 0; i -= SAMPLE) {
        CHECK_EQUAL(shmem_int_sum_reduce(teams[i], &sums[i], &one, 1), 0);
        CHECK_EQUAL(sums[i], npes);
    }
    for (int i = 0; i < TEAMS; i++)
        shmem_team_destroy(teams[i]);
}

/* Each PE churns through a different number of teams alone, so that they would disagree about the
 * next free one if they did not confer. */
static void destroyed_teams_make_room(void)
{
    shmem_team_t alone, all;
    CHECK_EQUAL(shmem_team_split_2d(SHMEM_TEAM_WORLD, 1, NULL, 0, &alone, NULL, 0, &all), 0);
    for (int i = 0; i < 5000 + me; i++)
        shmem_team_destroy(split(alone, 0, 1, 1));
    shmem_team_t kept = me % 2 ? split(alone, 0, 1, 1) : SHMEM_TEAM_INVALID;
    for (int i = 0; i < 20; i++) {
        shmem_team_t team = split(all, i % npes, 1, npes - i % npes);
        check_members(team, i % npes, 1, npes - i % npes);
        shmem_team_destroy(team);
    }
    shmem_team_destroy(kept);
    shmem_team_destroy(all);
    shmem_team_destroy(alone);
}

int main(void)
{
    shmem_init();
    join_ring();
    check_members(SHMEM_TEAM_WORLD, 0, 1, npes);
    nested_splits();
    grid(2);
    grid(3);
    grid(INT_MAX);
    shared_team_is_mapped();
    configuration(SHMEM_TEAM_NUM_CONTEXTS, 3);
    configuration(0, 0);
    invalid_handle_has_defined_results();
    a_thousand_live_teams();
    destroyed_teams_make_room();
    shmem_finalize();
    return 0;
}
