/* A shared object that runs a whole job, as a Python module would. Its own globals are not
 * symmetric, so it is lent one of the executable's. */
#include "check.h"

void run_job(long *global);

void run_job(long *global)
{
    shmem_init();
    int me = shmem_my_pe(), pes = shmem_n_pes();
    long *word = shmem_calloc(1, sizeof *word);
    shmem_long_p(word, me + 1, (me + 1) % pes);
    shmem_long_atomic_add(global, me + 1, (me + 1) % pes);
    shmem_barrier_all();
    CHECK_EQUAL(*word, (me + pes - 1) % pes + 1);
    CHECK_EQUAL(*global, *word);
    shmem_free(word);
    shmem_finalize();
}
