/* Two PEs are ordered by shmem_quiet and MPI_Barrier, as hybrid programs often are. */
#include <mpi.h>

#include "case.h"

static long data;

int main(int argc, char **argv)
{
    MPI_Init(&argc, &argv);
    int me = start();
    if (me == 0) {
        shmem_long_p(&data, 42, 1); /* @first */
        shmem_quiet();
    }
    if (!GIVEN("racy"))
        MPI_Barrier(MPI_COMM_WORLD);
    if (me == 1)
        NEED(data == 42 || GIVEN("racy")); /* @second */
    finish();
    return MPI_Finalize();
}
