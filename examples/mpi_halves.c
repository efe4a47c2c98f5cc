/* The even and the odd ranks of an MPI job each become an OpenSHMEM job.
 *
 *     ISOHEAP_CC=mpicc oshcc mpi_halves.c -o mpi_halves && mpiexec -n 5 ./mpi_halves
 */
#include <shmemx_mpi.h>
#include <stdio.h>

int main(int argc, char **argv)
{
    int rank;
    MPI_Comm half;
    MPI_Init(&argc, &argv);
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_split(MPI_COMM_WORLD, rank % 2, rank, &half);
    if (shmemx_init_mpi(half) != 0)
        MPI_Abort(MPI_COMM_WORLD, 1);
    MPI_Comm_free(&half);

    int *sum = shmem_calloc(1, sizeof *sum);
    shmem_int_atomic_add(sum, rank, 0);
    shmem_barrier_all();
    if (shmem_my_pe() == 0)
        printf("half %d: %d PEs, whose MPI ranks add up to %d\n", rank % 2, shmem_n_pes(), *sum);

    shmem_free(sum);
    shmem_finalize();
    MPI_Finalize();
    return 0;
}
