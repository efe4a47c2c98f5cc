/* Makes every team that a split can make of the world and of its reverse, and holds its numbering
 * and its collectives against a model. Prints how many teams and refusals there were. */
#include "../suite/collectives.h"

static struct group_memory *memory;
static int teams, refusals;

static bool is_valid(int start, int stride, int size)
{
    int last = start + (size - 1) * stride;
    return size > 0 && (stride != 0 || size == 1) && start >= 0 && start < npes && last >= 0 &&
           last < npes;
}

static void check_numbering(const struct group *group)
{
    CHECK_EQUAL(shmem_team_my_pe(group->team), group->rank);
    CHECK_EQUAL(shmem_team_n_pes(group->team), group->rank < 0 ? -1 : group->size);
    for (int pe = 0; pe < npes; pe++) {
        int expected = -1;
        for (int rank = 0; group->rank >= 0 && rank < group->size; rank++)
            if (member(group, rank) == pe)
                expected = rank;
        CHECK_EQUAL(shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, group->team), expected);
        if (expected >= 0)
            CHECK_EQUAL(shmem_team_translate_pe(group->team, expected, SHMEM_TEAM_WORLD), pe);
    }
}

/* The triplet is in world numbers. */
static void check_team(shmem_team_t team, int start, int stride, int size, bool thorough)
{
    struct group group = group_of(team, start, stride, size, memory);
    check_numbering(&group);
    teams++;
    if (group.rank < 0) {
        CHECK(team == SHMEM_TEAM_INVALID);
        return;
    }
    check_collect(&group, 4, true);
    if (thorough) {
        for (int root = 0; root < size; root++)
            check_broadcast(&group, root % 2 ? 2000 : 5, root);
        check_collectives(&group, 24);
        check_collectives(&group, 2001);
    }
    shmem_team_destroy(team);
}

static void every_triplet(shmem_team_t parent, int first, int step)
{
    for (int start = 0; start < npes; start++) {
        for (int stride = -npes; stride <= npes; stride++) {
            /* Sizes rise to the first that does not fit. */
            for (int size = 1; size == 1 || is_valid(start, stride, size - 1); size++) {
                shmem_team_t team = SHMEM_TEAM_WORLD;
                int status = shmem_team_split_strided(parent, start, stride, size, NULL, 0, &team);
                CHECK_EQUAL(status == 0, is_valid(start, stride, size));
                if (status == 0) {
                    check_team(team, first + start * step, stride * step, size, step == 1);
                } else {
                    CHECK(team == SHMEM_TEAM_INVALID);
                    refusals++;
                }
            }
        }
    }
}

static void every_grid(shmem_team_t parent, int first, int step)
{
    int rank = shmem_team_my_pe(parent);
    for (int xrange = 1; xrange <= npes + 1; xrange++) {
        shmem_team_t row, column;
        CHECK_EQUAL(shmem_team_split_2d(parent, xrange, NULL, 0, &row, NULL, 0, &column), 0);
        int x = rank % xrange, row_size = 0, column_size = 0;
        for (int other = 0; other < npes; other++) {
            row_size += other / xrange == rank / xrange;
            column_size += other % xrange == x;
        }
        check_team(row, first + (rank - x) * step, step, row_size, true);
        check_team(column, first + x * step, xrange * step, column_size, true);
    }
}

int main(void)
{
    shmem_init();
    join_ring();
    memory = allocate(1, sizeof *memory);
    group_memory_init(memory);
    shmem_team_t reversed = reversed_world();
    every_triplet(SHMEM_TEAM_WORLD, 0, 1);
    every_triplet(reversed, npes - 1, -1);
    if (me == 0)
        printf("%d teams, %d refusals\n", teams, refusals);
    every_grid(SHMEM_TEAM_WORLD, 0, 1);
    every_grid(reversed, npes - 1, -1);
    shmem_team_destroy(reversed);
    shmem_free(memory);
    shmem_finalize();
    return 0;
}
