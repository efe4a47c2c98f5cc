"""The program's signals, threads, pages and limits are its own."""

import os
import resource

import pytest
from harness import CONDA, build, execute, launcher_command, run
from heap.jobs import job, unshare


def program(*flags):
    return build("neighbours/program.c", "-rdynamic", "-pthread", *flags)


def assert_ok(result):
    assert result.ok().out == "ok\n" and result.messages == []


@pytest.mark.parametrize("case, layout", [
    ("protected_globals", "3"),
    ("handles_signals", "1+1"),
    ("moves_a_mapping", "1+1"),
    *((f"main_thread_ends_{when}", layout)
      for when in ("first", "and_is_joined", "during_init", "last", "without_finalize")
      for layout in ("alone", "3", "2+1")),
])
def test_it_behaves_as_without_the_library(case, layout):
    assert_ok(run(program(), layout, case, timeout=30))


@pytest.mark.parametrize("layout", ["3", "2+1"])
def test_the_process_outlasts_a_last_thread_that_is_slow_to_finalize(layout):
    assert_ok(run(build("neighbours/loses_its_core.c", "-rdynamic"), layout, timeout=30))


@pytest.mark.parametrize("scene", ["waiting", "short_waits", "polling", "pending"])
@pytest.mark.parametrize("layout, env", [
    ("3", {}), ("2+1", {}), ("2+1", {"ISOHEAP_CHECK": 1}),
], ids=str)
def test_a_thread_may_be_cancelled(scene, layout, env):
    assert_ok(run(build("neighbours/cancelled.c", "-pthread"), layout, scene, env=env, timeout=30))


@pytest.mark.parametrize("layout", ["3", "2+1"])
def test_errno_and_rounding_stay_the_callers(layout):
    assert_ok(run(build("neighbours/modes.c"), layout, timeout=30))


def test_floating_point_traps_survive_the_start_of_a_new_ucx():
    launcher_command("prterun")
    env = {"LD_PRELOAD": CONDA / "lib" / "libucp.so.0", "ISOHEAP_LINK": "ucx"}
    assert run(program(), "1+1", "traps_floating_point", env=env).ok().out == "ok\n"


@pytest.mark.parametrize("layout", ["3", "2+1"])
@pytest.mark.parametrize("case", ["locks_memory_before", "locks_memory_after"])
def test_locking_memory_does_not_commit_the_heap(case, layout):
    if os.geteuid() and resource.getrlimit(resource.RLIMIT_MEMLOCK)[0] != resource.RLIM_INFINITY:
        pytest.skip("needs root, or ulimit -l unlimited")
    assert_ok(run(program(), layout, case, env={"SHMEM_SYMMETRIC_SIZE": "500M"}))


@pytest.mark.parametrize("kib, flags", [(8192, ["-DLARGE_THREAD_LOCALS"]), (256, []), (2**33, [])])
def test_any_stack_limit_will_do(kib, flags):
    limited = f'ulimit -S -s {kib} && exec "$@"'
    assert_ok(run("sh", "2+1", "-c", limited, "sh", program(*flags), "plain"))


def test_running_out_of_mappings_is_named():
    result = run(program(), "alone", "has_too_many_mappings", env={"SHMEM_SYMMETRIC_SIZE": "1G"})
    assert result.status == 3 and "vm.max_map_count=" in result.messages[0], result.err


def test_our_threads_stay_on_the_cpus_that_the_job_was_given():
    cpu = min(os.sched_getaffinity(0))
    words = job("1+1", "--bind-to", "none", program(), "prints_its_threads_cpus")
    lines = execute(["taskset", "-c", cpu, *words]).ok().out.splitlines()
    assert {line.split()[1] for line in lines if line != "ok"} == {str(cpu)}


def test_pes_in_user_namespaces_of_their_own_reach_private_globals():
    words = [*unshare("--user"), build("neighbours/plain.c"), 3]
    assert_ok(run(words[0], "3", *words[1:], env={"ISOHEAP_SHARE_GLOBALS": "0"}))


@pytest.mark.parametrize("compiler_flags", [(), ("-O0",), ("-static-libisoheap",)])
def test_the_habits_of_programs_for_open_mpi_are_accepted(compiler_flags):
    habits = build("neighbours/habits.c", "-std=c99", *compiler_flags)
    assert run(habits, "2+1").ok().messages == []


def test_the_checker_warns_of_those_habits():
    err = run(build("neighbours/habits.c", "-std=c99"), "3", env={"ISOHEAP_CHECK": "1"}).ok().err
    for warning in ("shmem_swap is a generic", "not in the active set", "finalized already"):
        assert err.count(warning) == 1, err
