/* target [taskwait]: another thread runs a target region, whose result the first one puts. Without
 * the taskwait, that is a race. */
#include <shmem.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "check.h"

static long local[4], remote[4];

int main(int argc, char **argv)
{
    (void)argv;
    int ends[2]; /* of a pipe, whose raw system calls the detector does not see */
    CHECK(pipe(ends) == 0);
    shmem_init();
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        long values[2] = {3, 4};
        shmem_long_get(local, remote, 4, 0);
#pragma omp target nowait map(local) firstprivate(values)
        {
            local[2] = values[1];
            syscall(SYS_write, ends[1], "", 1);
        }
        CHECK(syscall(SYS_read, ends[0], &(char){0}, 1) == 1);
        if (argc > 1) {
#pragma omp taskwait
        }
        shmem_long_put(remote, local, 4, 0);
        shmem_quiet();
    }
    CHECK_EQUAL(remote[2], 4);
    shmem_finalize();
}
