/* Prints digests of floating-point sums. The argument seeds the order in which the PEs arrive. */
#include "../suite/collectives.h"

int main(int argc, char **argv)
{
    CHECK(argc == 2);
    uint64_t delays = strtoull(argv[1], NULL, 10);
    shmem_init();
    join_ring();
    struct group_memory *memory = allocate(1, sizeof *memory);
    group_memory_init(memory);
    for (int team_form = 0; team_form < 2; team_form++) {
        struct group group = team_form ? group_of(SHMEM_TEAM_WORLD, 0, 1, npes, memory)
                                       : active_set(0, 0, npes, memory);
        for (size_t bytes = 32; bytes <= MIB; bytes *= 8) {
            sleep_microseconds((long)(seed_of(delays * MIB + bytes, me) % 3000));
            uint64_t digest = check_float_sum(&group, bytes);
            if (me == 0)
                printf("%016llx\n", (unsigned long long)digest);
        }
    }
    shmem_free(memory);
    shmem_finalize();
    return 0;
}
