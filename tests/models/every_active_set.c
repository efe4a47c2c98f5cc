/* Holds the collectives of every active set against a model, and prints how many sets there were.
 */
#include "../suite/collectives.h"

int main(void)
{
    shmem_init();
    join_ring();
    struct group_memory *memory = allocate(1, sizeof *memory);
    group_memory_init(memory);
    int sets = 0;
    for (int start = 0; start < npes; start++) {
        for (int log_stride = 0; log_stride <= 3; log_stride++) {
            for (int size = 1; start + ((size - 1) << log_stride) < npes; size++) {
                struct group set = active_set(start, log_stride, size, memory);
                sets++;
                if (set.rank < 0)
                    continue;
                for (int root = 0; root < size; root++)
                    check_broadcast(&set, root % 2 ? 2000 : 4, root);
                check_collectives(&set, 0);
                check_collectives(&set, 24);
                check_collectives(&set, 2001);
            }
        }
    }
    if (me == 0)
        printf("%d sets\n", sets);
    shmem_free(memory);
    shmem_finalize();
    return 0;
}
