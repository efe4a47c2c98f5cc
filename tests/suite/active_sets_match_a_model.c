/* Active-set collectives give the standard's results, and involve nobody but their members. */
#include "collectives.h"

static struct group_memory static_memory;

/* Consecutive barriers share one pSync, and each completes the puts before it. */
static void barriers_complete_puts(const struct group *set)
{
    static int slots[2];
    for (int round = 1; round <= 30; round++) {
        shmem_int_p(&slots[round % 2], round, member(set, (set->rank + round) % set->size));
        shmem_barrier(ACTIVE_SET(set), set->memory->barrier_sync);
        CHECK_EQUAL(slots[round % 2], round);
    }
}

int main(void)
{
    shmem_init();
    join_ring();
    struct group_memory *heap_memory = allocate(1, sizeof *heap_memory);
    group_memory_init(heap_memory);
    group_memory_init(&static_memory);

    struct group all = active_set(0, 0, npes, &static_memory);
    check_short_collectives(&all);
    check_collectives(&all, GROUP_LONGEST);
    check_running_ahead(&all);
    for (size_t bytes = 24; bytes < 200 * KIB; bytes *= 17)
        check_float_sum(&all, bytes);

    /* The even and the odd PEs work at once, on the same addresses and out of step. */
    struct group half = active_set(me % 2, 1, (npes + 1 - me % 2) / 2, heap_memory);
    if (me % 2)
        check_collectives(&half, 100 * KIB);
    check_short_collectives(&half);
    barriers_complete_puts(&half);

    shmem_free(heap_memory);
    shmem_finalize();
    return 0;
}
