/* shmemx_init_mpi refuses an intercommunicator, and takes its merger. */
#include <shmemx_mpi.h>

#include "check.h"

int main(void)
{
    int rank;
    MPI_Comm half, both, merged;
    MPI_Init(NULL, NULL);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    MPI_Intercomm_create(half, 0, MPI_COMM_WORLD, 1 - rank % 2, 0, &both);
    CHECK(shmemx_init_mpi(both) != 0);
    MPI_Intercomm_merge(both, rank % 2, &merged);
    CHECK(shmemx_init_mpi(merged) == 0 && shmem_n_pes() == 3);
    shmem_finalize();
    return MPI_Finalize();
}
