"""Jobs that end without shmem_finalize: the status, the output, and what is said."""

import random
import re
import signal

import pytest
from harness import build, run
from mistakes.jobs import (
    LAYOUTS, PROMPT, REPEATS, Job, assert_finished, assert_says, assert_stopped, everywhere, expand,
    for_jobs
)

pytest_plugins = ["mistakes.jobs"]

ENDINGS = "mistakes/endings.c"
HANDLERS = "mistakes/handlers.c"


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


@for_jobs(
    [Job(HANDLERS, "caller_is_slow", "3"), Job(HANDLERS, "another_is_slow", "2+1")],
    [Job(HANDLERS, "handler_joins_a_writer", "2+1", number=3)],
    [Job(HANDLERS, "handler_polls_for_main", "3"), Job(HANDLERS, "main_holds_a_stream", "2+1")],
    everywhere(HANDLERS, "others_sleep", prterun=True),
    everywhere(HANDLERS, "others_are_held_still", number=4),
    everywhere(HANDLERS, "others_block_signals"),
    everywhere(HANDLERS, "others_are_in_a_handler"),
    everywhere(HANDLERS, "others_finalize_in_a_handler"),
    everywhere(HANDLERS, "init_others_finalize_at_exit"),
    everywhere(HANDLERS, "main_has_ended", number=5),
    everywhere(HANDLERS, "main_holds_the_handlers_lock"),
    everywhere(HANDLERS, "handler_destroys_what_a_thread_uses"),
    everywhere(HANDLERS, "handler_ends_at_once"),
    everywhere(HANDLERS, "handler_ends_at_once", number=5),
    everywhere(HANDLERS, "handler_execs"),
)
def test_global_exit_runs_every_pes_handlers_to_their_end(job, result):
    assert_says(result)
    assert result.status == job.number and "finished" not in result.out, result.err
    assert sorted(re.findall(r"results of PE (\d)", result.out)) == ["0", "1", "2"]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_global_exit_flushes_the_static_streams_of_cxx(layout, tmp_path):
    result = run(build("mistakes/streams.cpp", wrapper="oshc++"), layout, tmp_path).ok()
    assert sorted(result.out.splitlines()) == [f"output of PE {pe}" for pe in range(3)]
    for pe in range(3):
        lines = (tmp_path / str(pe)).read_text().split()
        assert lines and lines == [str(line) for line in range(len(lines))]


@for_jobs([Job(HANDLERS, "handler_fails", "2+1")])
def test_a_handler_can_still_fail_the_job(job, result):
    assert_stopped(result, status=9)


CUT_OFF = {
    "handler_waits_for_a_pe": "exit handlers or destructors wait for PEs that will never answer",
    "handler_deadlocks": "an exit handler or destructor waits for a thread that can never go on",
    "handler_joins_an_endless_thread": "an exit .* for ISOHEAP_EXIT_TIMEOUT=1 seconds; it is cut",
    "thread_keeps_a_stream_locked": "another thread keeps a stream locked",
}


@for_jobs(
    everywhere(HANDLERS, "handler_waits_for_a_pe"),
    [Job(HANDLERS, "handler_deadlocks", "3"), Job(HANDLERS, "handler_deadlocks", "2+1", number=7)],
    [Job(HANDLERS, "handler_joins_an_endless_thread", "2+1", {"ISOHEAP_EXIT_TIMEOUT": "1"})],
    [Job(HANDLERS, "thread_keeps_a_stream_locked", "3")],
)
def test_what_a_global_exit_cuts_off_is_said_and_fails_the_job(job, result):
    said = f"PE 0: after shmem_global_exit, {CUT_OFF[job.case]}"
    assert_stopped(result, said, status=job.number or 1)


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
    everywhere(ENDINGS, "child_communicates"), [Job(ENDINGS, "child_communicates", "3", number=1)]
)
def test_a_forked_child_that_communicates_is_stopped(job, result):
    assert_finished(result, r"PE 2: shmem_long_\w+: called in a forked child, which is no PE")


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
