/* Non-blocking operations that lack their quiet, and requests that are misused. */
#include "cases.h"

#include <shmemx.h>

long values[4];

/* Under the checker, each of these gives the result that a slow network could. */
void missing_quiets_show(void)
{
    long source[2] = {1, 1}, dest = -1, fetched = -1;
    word = 5;
    shmem_barrier_all();
    shmem_long_get_nbi(&dest, &word, 1, last);
    shmem_fence();
    shmem_long_atomic_fetch_nbi(&fetched, &word, last);
    shmem_long_put_nbi(values, source, 2, (me + 1) % (last + 1));
    source[0] = 2;
    CHECK(dest == -1 && fetched == -1);
    shmem_barrier_all();
    CHECK(dest == 5 && fetched == 5 && values[0] == 2);
}

/* The sender makes no call until the put has been answered. */
void a_late_put_still_arrives(void)
{
    static const long ones[2] = {1, 1};
    if (me == 0)
        shmem_long_put_nbi(values, ones, 2, last);
    while ((me == 0 || odd) && !((volatile long *)values)[1])
        nap(1);
    if (odd)
        shmem_long_p(&values[1], 1, 0);
}

/* Nothing here completes the put, so each step waits until the checker lets it go. */
void steps_that_wait_for_late_puts_speed_up(void)
{
    static uint64_t signal;
    for (uint64_t step = 1; step <= 400; step++) {
        if (me == 0)
            shmem_putmem_signal_nbi(values, block, 16, &signal, step, SHMEM_SIGNAL_SET, last);
        if (odd)
            shmem_signal_wait_until(&signal, SHMEM_CMP_EQ, step);
        shmem_sync_all();
    }
}

static shmemx_req_h start_sync(shmem_team_t team)
{
    shmemx_req_h request;
    CHECK(shmemx_team_sync_nb(team, &request) == 0);
    return request;
}

void request_finished_twice(void)
{
    shmemx_req_h request = start_sync(SHMEM_TEAM_WORLD), copy = request;
    shmemx_req_wait(&request);
    if (odd)
        shmemx_req_test(&copy);
}

void request_left_at_finalize(void)
{
    shmemx_req_h request = start_sync(SHMEM_TEAM_WORLD);
    if (!odd)
        shmemx_req_wait(&request);
    shmem_finalize();
}

void request_left_in_a_destroyed_team(void)
{
    shmem_team_t team = split(last + 1);
    shmemx_req_h request = start_sync(team);
    if (!odd)
        shmemx_req_wait(&request);
    shmem_team_destroy(team);
}

void request_is_null(void)
{
    if (odd)
        shmemx_team_sync_nb(SHMEM_TEAM_WORLD, NULL);
}

void requests_differ(void)
{
    shmemx_req_h request;
    shmemx_long_sum_reduce_nb(SHMEM_TEAM_WORLD, values, block, odd ? 3 : 2, &request);
    shmemx_req_wait(&request);
}
