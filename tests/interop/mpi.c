/* Uses MPI and OpenSHMEM together. The arguments, each "mpi" or "shmem", say which is initialised
 * first and which is finalised first. Each must work while the other is not there, too. After
 * a third argument, the main thread ends with pthread_exit. */
#include "exchange.h"

#include <mpi.h>
#include <pthread.h>
#include <string.h>

static void use_mpi(void)
{
    int rank, size, sum;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    MPI_Allreduce(&rank, &sum, 1, MPI_INT, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(sum, size * (size - 1) / 2);
}

static void use_both(void)
{
    int rank, size;
    MPI_Comm_rank(MPI_COMM_WORLD, &rank);
    MPI_Comm_size(MPI_COMM_WORLD, &size);
    CHECK_EQUAL(shmem_my_pe(), rank);
    CHECK_EQUAL(shmem_n_pes(), size);

    /* The put completes although its target waits in MPI, and MPI can use symmetric buffers. */
    long *word = shmem_calloc(1, sizeof *word), sum;
    shmem_long_p(word, rank + 1, (rank + 1) % size);
    shmem_quiet();
    MPI_Barrier(MPI_COMM_WORLD);
    MPI_Allreduce(word, &sum, 1, MPI_LONG, MPI_SUM, MPI_COMM_WORLD);
    CHECK_EQUAL(sum, size * (size + 1) / 2);
    shmem_free(word);

    /* MPI's threads do not keep the globals from being shared. */
    static long global;
    for (int pe = 0; pe < size; pe++)
        CHECK(!shmem_ptr(&global, pe) ==
              (shmem_team_translate_pe(SHMEM_TEAM_WORLD, pe, SHMEM_TEAM_SHARED) < 0));
    exchange();
}

int main(int argc, char **argv)
{
    CHECK(argc >= 3);
    if (strcmp(argv[1], "mpi") == 0) {
        MPI_Init(NULL, NULL);
        use_mpi();
        shmem_init();
    } else {
        shmem_init();
        exchange();
        MPI_Init(NULL, NULL);
    }
    use_both();
    if (strcmp(argv[2], "mpi") == 0) {
        MPI_Finalize();
        exchange();
        shmem_finalize();
    } else {
        shmem_finalize();
        use_mpi();
        MPI_Finalize();
    }
    if (argc > 3)
        pthread_exit(NULL);
    return 0;
}
