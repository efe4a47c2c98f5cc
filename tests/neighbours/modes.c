/* What belongs to the calling thread: errno, and the modes in which its sums are made. */
#include "neighbour.h"

#include <errno.h>
#include <fenv.h>
#include <shmemx.h>

static double source, blocking, later;
static long done;

int main(void)
{
    shmem_init();
    int me = shmem_my_pe();
    shmemx_req_h request;
    errno = EDOM;
    shmem_long_g(&done, next_pe());
    CHECK_EQUAL(errno, EDOM);

    usleep(me == 1 ? 100000 : 0); /* so that the others start the library's thread now */
    CHECK(shmemx_team_sync_nb(SHMEM_TEAM_WORLD, &request) == 0 && shmemx_req_wait(&request) == 0);
    CHECK(fesetround(FE_UPWARD) == 0);
    source = me == 0 ? 1 : 1e-30;
    shmem_double_sum_reduce(SHMEM_TEAM_WORLD, &blocking, &source, 1);
    usleep(me == 1 ? 100000 : 0);
    CHECK(shmemx_double_sum_reduce_nb(SHMEM_TEAM_WORLD, &later, &source, 1, &request) == 0);
    usleep(300000); /* and leave the sum to it */
    CHECK(shmemx_req_wait(&request) == 0);
    CHECK(blocking > 1 && later == blocking);
    return finish();
}
