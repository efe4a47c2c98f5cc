/* Lets MPI_Init follow shmem_init under srun --mpi=pmi2.
 *
 * A workaround: Slurm does not answer a second "init" on a connection, so MPI would wait for ever.
 * PMI_FD is therefore replaced by a socket to a thread, which answers those itself and passes the
 * rest on. It can go once Slurm answers every "init", as hydra does. */
#ifndef ISO_PMI_RELAY_H
#define ISO_PMI_RELAY_H

#include "base/status.h"

/* Before the first request. The relay lasts as long as the process. */
iso_status iso_pmi_relay_start(int fd);

#endif
