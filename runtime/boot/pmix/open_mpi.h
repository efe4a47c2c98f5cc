/* Lets MPI_Init work after shmem_init.
 *
 * A workaround: Open MPI 5 skips its own PMIx_Init if PMIx says that it is initialized, and so
 * never learns its rank. The library therefore exports a PMIx_Initialized of its own. PMIx counts
 * its initializations, so that one caller is told to go ahead; everybody else gets PMIx's answer.
 * It can go, with its line in isoheap.map, once every Open MPI in use calls PMIx_Init regardless.
 */
#ifndef ISO_OPEN_MPI_H
#define ISO_OPEN_MPI_H

/* Call it once this process has connected to PMIx. */
void iso_pmix_hide_from_open_mpi(void);

#endif
