"""shmemx_forall: its counts and limits, its mistakes, other languages, and the tools inside a body.

tests/suite and tests/unit compare its results with the plain loop's.
"""

import json
import re

import pytest
from fortran.programs import build as build_fortran
from fortran.programs import needs_fortran
from harness import build, execute, run

LAYOUTS = ["2", "1+1"]


def scenes(*flags):
    return build("loops/scenes.c", "-pthread", "-fno-optimize-sibling-calls", *flags)


@pytest.mark.parametrize("scene", ["gets", "quiets"])
def test_blocking_calls_share_batches(tmp_path, scene):
    path = tmp_path / "run.json"
    assert run(scenes(), "1+1", scene, env={"ISOHEAP_PROFILE": path}).ok().messages == []
    profile = json.loads(path.read_bytes())
    assert sum(profile["network"]["batches"].values()) < 100_000 / 50
    calls = {routine["name"]: routine["calls"] for routine in profile["routines"]}
    assert calls["shmemx_forall"] == 1
    assert calls["shmem_long_g" if scene == "gets" else "shmem_quiet"] == 100_000
    assert profile["pes"][0]["library_ns"] < 2 * profile["elapsed_ns"]


@pytest.mark.parametrize(
    "layout, env, most",
    [("2", {}, 1), ("1+1", {"ISOHEAP_TASKS": "100"}, 100), ("1+1", {"ISOHEAP_TASKS": "0"}, 1)],
)
def test_tasks_start_only_for_waits_and_are_bounded_and_reused(layout, env, most):
    under_way, new_mappings = map(int, run(scenes(), layout, "reuse", env=env).ok().out.split())
    assert most / 2 < under_way <= most and new_mappings < 10


OVERFLOW = "has overflowed its stack of 256 KiB; raise ISOHEAP_TASK_STACK"
MISTAKES = {
    "barrier": "shmem_barrier_all: this collective was called in the body of shmemx_forall",
    "allocate": "shmem_malloc: this collective was called in the body of shmemx_forall",
    "null": "shmemx_forall: body is NULL",
    "lock_twice": "shmem_set_lock: this PE already holds the lock",
    "lock_within": "shmem_set_lock: this PE already holds the lock",
    "overflow": OVERFLOW,
    "long_frame": OVERFLOW,
    "overflow_in_a_thread": OVERFLOW,
    "trap": r"crashed with SIGSEGV.*#\d trap at \S*scenes.c",
}


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("scene", MISTAKES)
def test_a_mistake_in_a_body_gets_a_message(scene, layout):
    result = run(scenes(), layout, scene)
    assert result.status != 0 and re.search(MISTAKES[scene], result.err, re.S), result.err


def test_the_setting_enlarges_a_stack():
    assert run(scenes(), "1+1", "overflow", env={"ISOHEAP_TASK_STACK": "1.5m"}).ok().messages == []


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_body_can_end_the_job(layout):
    result = run(scenes(), layout, "leave")
    assert (result.status, result.messages) == (3, [])


def test_no_iteration_runs_among_exit_handlers():
    result = run(scenes(), "1+1", "exit").ok()
    assert (result.out, result.messages) == ("0\n", [])


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_checker_names_the_line_at_which_iterations_are_stuck(layout):
    env = {"ISOHEAP_CHECK": "1", "ISOHEAP_DEADLOCK_TIMEOUT": "1"}
    said = run(scenes(), layout, "wait", env=env).err
    assert re.search(r"PE 0 waits in shmem_long_wait_until for .*, as one of 5 iterations of "
                     r"shmemx_forall\n +called from wait_in_vain", said), said


@pytest.mark.parametrize("layout", LAYOUTS)
def test_the_race_detector_sees_into_a_body(layout):
    for scene in ("few_gets", "threads"):
        assert run(scenes("--race"), layout, scene).ok().messages == []
    assert re.search("data race on .*put_to_one_word", run(scenes("--race"), layout, "race").err,
                     re.S)


def test_address_sanitizer_follows_the_switches():
    program = scenes("-fsanitize=address")
    assert "Sanitizer" not in run(program, "1+1", "few_gets").ok().err
    assert "stack-buffer-overflow" in run(program, "1+1", "overrun").err


def test_valgrind_follows_the_switches():
    said = run("valgrind", "1+1", "--error-exitcode=9", "--undef-value-errors=no", scenes(),
               "few_gets").ok().err
    assert "switching stacks" not in said


def test_gdb_ends_a_backtrace_at_the_tasks_start():
    said = execute(["gdb", "-batch", "-ex", "run trap", "-ex", "backtrace", scenes()]).out
    assert re.search(r" in trap \(i=.* in iso_fiber_entry \(\)[^\n]*\n$", said, re.S), said


@pytest.mark.parametrize("layout", ["3", "2+1"])
@pytest.mark.parametrize("flags", [("-std=c++11",), ("-std=c++17", "-fsanitize=address")])
def test_exceptions_stay_with_their_iterations_and_leave_the_loop(flags, layout):
    program = build("loops/exceptions.cpp", *flags, wrapper="oshc++")
    assert run(program, layout).ok().messages == []


@needs_fortran
def test_fortran_takes_a_procedure():
    lines = run(build_fortran("../loops/loop.f90", "-O2"), "2+1").ok().out.splitlines()
    assert sorted(lines) == ["part 1"] * 3 + ["part 2"] * 3


@pytest.mark.parametrize("layout", ["alone", "1+1", "1+1+1"])
def test_an_iteration_that_polls_under_a_lock_lets_the_others_have_it(layout):
    assert run(scenes(), layout, "lock_poll").ok().messages == []


def test_thread_sanitizer_knows_the_librarys_locks():
    program = build("loops/sharing_threads.c", "-pthread", "-fsanitize=thread")
    assert "ThreadSanitizer" not in run("setarch", "1+1", "-R", program).ok().err


@pytest.mark.parametrize("scene, layout", [("openmp", "2+1"), ("samples", "2"), ("sends", "1+1")])
def test_a_body_may_use_openmp_be_sampled_and_spin_on_messages(scene, layout):
    program = build("loops/neighbours.c", "-fopenmp")
    assert run(program, layout, scene, env={"OMP_WAIT_POLICY": "passive"}).ok().messages == []


def test_a_loop_leaves_its_caller_its_rounding_and_room_under_a_limit():
    program = build("loops/neighbours.c", "-fopenmp")
    job = run("sh", "1+1", "-c", 'ulimit -v 2000000 && exec "$0" rounding', program,
              env={"SHMEM_SYMMETRIC_SIZE": "64M"})
    assert job.ok().messages == []
