/* Starts OpenSHMEM on the processes of an MPI communicator. It is all inline, so it works with any
 * MPI, and the library is linked with none. */
#ifndef ISOHEAP_SHMEMX_MPI_H
#define ISOHEAP_SHMEMX_MPI_H

#include <limits.h>
#include <mpi.h>
#include <stdio.h>

#include "shmemx.h"

#ifdef __cplusplus
#define ISOHEAP_CONVERT(type, value) static_cast<type>(value)
#else
#define ISOHEAP_CONVERT(type, value) ((type)(value))
#endif

static inline int isoheap_mpi_allgather(const void *mine, void *all, size_t bytes, void *comm)
{
    if (bytes > INT_MAX)
        return MPI_ERR_COUNT;
    return MPI_Allgather(mine, ISOHEAP_CONVERT(int, bytes), MPI_BYTE, all,
                         ISOHEAP_CONVERT(int, bytes), MPI_BYTE, *ISOHEAP_CONVERT(MPI_Comm *, comm));
}

/* Collective over an intracommunicator, whose ranks become the PEs' numbers. It asks for MPI's
 * level of threads, and returns 0 on success. The communicator is not used afterwards. */
static inline int shmemx_init_mpi(MPI_Comm comm)
{
    shmemx_boot_t boot = {0, 0, isoheap_mpi_allgather, &comm};
    int threads = MPI_THREAD_SINGLE;
    int provided;
    int is_inter = 0;
    if (MPI_Comm_test_inter(comm, &is_inter) != MPI_SUCCESS ||
        MPI_Comm_rank(comm, &boot.pe) != MPI_SUCCESS ||
        MPI_Comm_size(comm, &boot.n_pes) != MPI_SUCCESS ||
        MPI_Query_thread(&threads) != MPI_SUCCESS)
        return 1;
    if (is_inter) {
        fputs("isoheap: shmemx_init_mpi: comm is an intercommunicator; pass what "
              "MPI_Intercomm_merge makes of it\n",
              stderr);
        return 1;
    }
    return shmemx_init_with(
        &boot, threads == MPI_THREAD_MULTIPLE ? SHMEM_THREAD_MULTIPLE : SHMEM_THREAD_SERIALIZED,
        &provided);
}

#endif
