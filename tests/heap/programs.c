/* Built with two values of EXTRA, and run with the last PE as the odd one out. */
#include "probe.h"

#ifndef EXTRA
#define EXTRA 1
#endif

static long variables[EXTRA];

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    int last = shmem_n_pes() - 1;
    void *block = shmem_malloc(MIB);
    check_ends(block, MIB);
    for (int pe = 0; pe <= last; pe++) {
        bool same_program = (pe == last) == (me == last);
        CHECK(shmem_addr_accessible(block, pe));
        CHECK_EQUAL(shmem_addr_accessible(variables, pe), same_program);
        CHECK_EQUAL(shmem_ptr(variables, pe) != NULL, same_program);
        if (same_program)
            shmem_long_atomic_inc(&variables[EXTRA - 1], pe);
    }
    shmem_barrier_all();
    CHECK_EQUAL(variables[EXTRA - 1], me == last ? 1 : last);
    report(block);
    shmem_finalize();
    return 0;
}
