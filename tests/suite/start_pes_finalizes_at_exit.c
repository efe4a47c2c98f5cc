/* A program in the oldest style never finalizes, yet PEs that have left main still serve the rest.
 */
#include <mpp/shmem.h>

#include "suite.h"

#include <signal.h>

static long farewells, name;

int main(void)
{
    start_pes(0);
    start_pes(99); /* does nothing */
    join_ring();
    CHECK(_my_pe() == me && _num_pes() == npes);
    name = 100 + me;
    shmem_barrier_all();

    shmem_long_inc(&farewells, 0); /* left for the exit to complete */
    if (me != 0)
        return 0;
    sigset_t signals; /* a blocked signal must not pass for a running handler */
    sigemptyset(&signals);
    sigaddset(&signals, SIGPIPE);
    CHECK(sigprocmask(SIG_BLOCK, &signals, NULL) == 0);
    shmem_long_wait_until(&farewells, SHMEM_CMP_EQ, npes);
    sleep_microseconds(20000);
    for (int pe = 0; pe < npes; pe++)
        CHECK_EQUAL(shmem_long_g(&name, pe), 100 + pe);
    return 0;
}
