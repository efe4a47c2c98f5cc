/* Two PEs start a non-blocking reduction with different counts, and compute before they wait. */
#include "case.h"

static long source[4], sums[4];

int main(void)
{
    shmemx_req_h request;
    int me = start();
    shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, sums, source, 2 + me, &request); /* @start */
    sleep(2);
    shmemx_req_wait(&request);
    return finish();
}
