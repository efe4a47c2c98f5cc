"""Jobs that end without shmem_finalize: the status, the output, and what is said."""

import random
import re
import signal

from mistakes.jobs import (
    LAYOUTS, PROMPT, REPEATS, Job, assert_finished, assert_stopped, everywhere, expand, for_jobs
)

pytest_plugins = ["mistakes.jobs"]

ENDINGS = "mistakes/endings.c"


def assert_nothing_lost(result):
    for pe in range(3):
        assert result.out.count(f"output of PE {pe}\n") == 1, result.out
        assert (result.folder / f"pe{pe}.txt").read_text() == f"file of PE {pe}\n"


@for_jobs(
    everywhere(ENDINGS, "others_compute", prterun=True, number=0),
    everywhere(ENDINGS, "others_compute", prterun=True, number=42),
    everywhere(ENDINGS, "others_are_blocked", number=0),
    everywhere(ENDINGS, "others_communicate", number=3),
    everywhere(ENDINGS, "others_finalize", number=4),
    everywhere(ENDINGS, "others_have_returned", number=5),
    everywhere(ENDINGS, "others_read_stdin", number=0),
    everywhere(ENDINGS, "others_read_a_pipe", number=6),
    everywhere(ENDINGS, "own_thread_reads_stdin", number=0),
    everywhere(ENDINGS, "all_call_it", number=255),
    everywhere(ENDINGS, "handler_finalizes", number=8),
)
def test_global_exit_flushes_every_pe_and_returns_its_status(job, result):
    assert_stopped(result, status=job.number)
    assert_nothing_lost(result)


@for_jobs(everywhere(ENDINGS, "mistake_after_output", prterun=True))
def test_a_diagnosis_flushes_every_pe(job, result):
    assert_stopped(result, "PE 2: shmem_long_p: PE -1 is out of range")
    assert_nothing_lost(result)


@for_jobs(
    everywhere(ENDINGS, "all_return", prterun=True), everywhere(ENDINGS, "all_return", number=3)
)
def test_all_pes_may_return_from_main(job, result):
    assert_stopped(result, status=job.number)
    assert_nothing_lost(result)


LEFT = r"PE 2: left without shmem_finalize \(exit status {}\)"
WAITS = {
    "one_leaves_a_barrier": "shmem_barrier_all",
    "one_leaves_an_active_set": "shmem_barrier for PE 2 to join the active set",
    "one_leaves_a_wait": "shmem_long_wait_until for the variable at <block> to be == 1; it is 0",
}


@for_jobs(
    everywhere(ENDINGS, "one_leaves_a_barrier", prterun=True),
    everywhere(ENDINGS, "one_leaves_an_active_set"),
    everywhere(ENDINGS, "one_leaves_a_wait"),
)
def test_pe_that_leaves_others_waiting_is_named(job, result):
    assert_stopped(result, LEFT.format(0) + ", and others wait for it; .*shmem_global_exit")
    assert re.search(f"PE [01] waits in {expand(WAITS[job.case], result)}", result.err)
    assert_nothing_lost(result)


@for_jobs(
    everywhere(ENDINGS, "one_leaves_a_barrier", number=3),
    everywhere(ENDINGS, "one_leaves_computation", prterun=True, number=4),
)
def test_failing_pe_ends_the_job_with_its_status(job, result):
    assert_stopped(result, LEFT.format(job.number), status=job.number)
    assert_nothing_lost(result)


@for_jobs(everywhere(ENDINGS, "fails_after_finalize", number=9))
def test_status_after_finalize_reaches_the_shell(job, result):
    assert_stopped(result, status=9)


@for_jobs(everywhere(ENDINGS, "child_exits"), everywhere(ENDINGS, "child_cleans_up"))
def test_exit_of_a_forked_child_leaves_the_job_alone(job, result):
    assert_finished(result)


@for_jobs(
    everywhere(ENDINGS, "one_is_killed", prterun=True, number=int(signal.SIGKILL)),
    everywhere(ENDINGS, "one_is_killed", number=int(signal.SIGTERM)),
)
def test_killed_pe_ends_the_job(job, result):
    assert result.status != 0
    assert "finished" not in result.out
    assert result.seconds < PROMPT
    # The launcher reports it, unless another host misses the PE first.
    assert f"signal {job.number}" in result.err or "lost PE 2 on host1" in result.err
    assert len(result.messages) <= 1


def interruptions():
    delays = random.Random(1).sample(range(1000, 50000), REPEATS or 8)
    cases = ["one_exits_in_handler", "all_exit_in_handlers"]
    return [
        Job(ENDINGS, cases[i // 2 % 2], LAYOUTS[i % 2], number=delay)
        for i, delay in enumerate(delays)
    ]


@for_jobs(interruptions())
def test_exit_from_a_signal_handler_amid_allocations_ends_the_job(job, result):
    assert result.status == 7, result.err
    assert result.seconds < PROMPT
    # A PE that was interrupted inside the network cannot tell other hosts, which then miss it.
    assert all(re.search("left without shmem_finalize|lost PE", line) for line in result.messages)
    assert len(result.messages) <= len(job.layout.split("+")), result.err


@for_jobs(everywhere(ENDINGS, "init_old_style_exits_inside_malloc"))
def test_exit_with_mallocs_lock_held_skips_the_implicit_finalize(job, result):
    assert result.seconds < PROMPT
    assert_nothing_lost(result)
