"""Non-blocking operations that lack their quiet, and requests that are misused."""

from mistakes.jobs import assert_finished, assert_stopped, disagreement, everywhere, for_jobs

pytest_plugins = ["mistakes.jobs"]

SOURCE = "mistakes/nonblocking.c"
MESSAGES = {
    "request_finished_twice": r"PE 2: shmemx_req_test: request \(<address>\) is not outstanding",
    "request_left_at_finalize": "PE 2: shmem_finalize: this PE has 1 outstanding request, from "
    "shmemx_team_sync_nb",
    "request_left_in_a_destroyed_team": "PE 2: shmem_team_destroy: the team has 1 outstanding",
    "request_is_null": "PE 2: shmemx_team_sync_nb: request is NULL",
    "requests_differ": disagreement(
        "shmemx_long_sum_reduce_nb of 2 elements", "shmemx_long_sum_reduce_nb of 3 elements", "same"
    ),
}


@for_jobs(*(everywhere(SOURCE, case, env={"ISOHEAP_CHECK": "1"})
            for case in ("missing_quiets_show", "a_late_put_still_arrives",
                         "steps_that_wait_for_late_puts_speed_up")))
def test_the_checker_makes_operations_late(job, result):
    assert_finished(result)


@for_jobs(*(everywhere(SOURCE, case) for case in MESSAGES))
def test_a_misused_request_gets_a_message(job, result):
    assert_stopped(result, MESSAGES[job.case])
