/* Exchanges and checks data with every PE until the file "stop" is there. After the first round,
 * each PE makes a file named for its process. */
#include "../suite/suite.h"

#include <unistd.h>

#define MOST_PES 8

static char blocks[MOST_PES][100 * KIB], own[sizeof *blocks];

int main(void)
{
    static int stop, any;
    shmem_init();
    join_ring();
    for (uint64_t round = 0; !any; round++) {
        fill(own, sizeof own, seed_of(round, me));
        for (int pe = 0; pe < npes; pe++)
            shmem_putmem(blocks[me], own, sizeof own, pe);
        shmem_barrier_all();
        for (int pe = 0; pe < npes; pe++)
            CHECK(holds(blocks[pe], sizeof own, seed_of(round, pe)));
        char name[32];
        snprintf(name, sizeof name, "pid.%d", getpid());
        CHECK(round > 0 || fclose(fopen(name, "w")) == 0);
        sleep_microseconds(2000);
        stop = access("stop", F_OK) == 0;
        CHECK_EQUAL(shmem_int_max_reduce(SHMEM_TEAM_WORLD, &any, &stop, 1), 0);
    }
    shmem_finalize();
    return 0;
}
