/* Collectives that move none of the program's data order PEs too. */
#include <mpi.h>
#include <shmem.h>

#include "check.h"

static long data[2];

static void put(long *dest)
{
    if (shmem_my_pe() == 0)
        shmem_long_p(dest, 1, 1);
    shmem_quiet();
}

int main(int argc, char **argv)
{
    MPI_Comm grid;
    MPI_Init(&argc, &argv);
    shmem_init();
    put(&data[0]);
    MPI_Cart_create(MPI_COMM_WORLD, 1, (int[]){2}, (int[]){0}, 0, &grid);
    CHECK_EQUAL(data[0], shmem_my_pe());
    put(&data[1]);
    MPI_Finalize();
    CHECK_EQUAL(data[1], shmem_my_pe());
    shmem_finalize();
}
