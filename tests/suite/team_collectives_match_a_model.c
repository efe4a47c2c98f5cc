/* Team collectives give the standard's results at every length, in the heap and in statics. */
#include "collectives.h"

static struct group_memory static_memory;

static void null_pointers_at_zero_length(shmem_team_t team)
{
    CHECK_EQUAL(shmem_long_broadcast(team, NULL, NULL, 0, 0), 0);
    CHECK_EQUAL(shmem_long_collect(team, NULL, NULL, 0), 0);
    CHECK_EQUAL(shmem_long_fcollect(team, NULL, NULL, 0), 0);
    CHECK_EQUAL(shmem_long_alltoall(team, NULL, NULL, 0), 0);
    CHECK_EQUAL(shmem_long_alltoalls(team, NULL, NULL, 1, 1, 0), 0);
    CHECK_EQUAL(shmem_long_max_reduce(team, NULL, NULL, 0), 0);
    CHECK_EQUAL(shmem_long_sum_inscan(team, NULL, NULL, 0), 0);
    CHECK_EQUAL(shmem_long_sum_exscan(team, NULL, NULL, 0), 0);
}

/* Too long for one exchange, and in memory that the network cannot address. */
static void constants_can_be_summed(void)
{
    static const long terms[200] = {1, [199] = 3};
    static long sums[200];
    CHECK(shmem_long_sum_reduce(SHMEM_TEAM_WORLD, sums, terms, 200) == 0);
    CHECK_EQUAL(sums[0], npes);
    CHECK_EQUAL(sums[199], 3L * npes);
}

int main(void)
{
    shmem_init();
    join_ring();
    struct group_memory *heap_memory = allocate(1, sizeof *heap_memory);
    group_memory_init(heap_memory);
    group_memory_init(&static_memory);
    null_pointers_at_zero_length(SHMEM_TEAM_WORLD);
    constants_can_be_summed();

    struct group world = group_of(SHMEM_TEAM_WORLD, 0, 1, npes, heap_memory);
    check_short_collectives(&world);
    check_collectives(&world, GROUP_LONGEST);
    check_running_ahead(&world);
    for (size_t bytes = 24; bytes < 200 * KIB; bytes *= 17)
        check_float_sum(&world, bytes);

    struct group reversed = group_of(reversed_world(), npes - 1, -1, npes, &static_memory);
    check_short_collectives(&reversed);
    check_collectives(&reversed, 100 * KIB + 3);
    check_float_sum(&reversed, 4000);

    shmem_team_destroy(reversed.team);
    shmem_free(heap_memory);
    shmem_finalize();
    return 0;
}
