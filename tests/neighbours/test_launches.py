"""Scripts, children and PEs that never start."""

import pytest
from harness import build, run

LAUNCHERS = pytest.mark.parametrize("launcher", ["mpirun", "prterun"])


@LAUNCHERS
@pytest.mark.parametrize("layout", ["3", "2+1"])
def test_a_script_runs_programs_in_turn_though_a_pe_is_slow_to_exit(layout, launcher):
    script = '"$0" 3 1 && "$0" 3 0 && "$0" 3'
    job = run("sh", layout, "-c", script, build("neighbours/plain.c"), launcher=launcher)
    assert job.ok().out == 3 * "ok\n" and job.messages == []


@pytest.mark.parametrize("how, layout, launcher", [
    ("system", "3", "mpirun"),
    ("popen", "2", "prterun"),
    ("exec", "1+1", "mpirun"),
    ("afterwards", "1+1", "prterun"),
])
def test_a_program_that_a_pe_starts_is_a_job_of_one(how, layout, launcher):
    child = f"{build('neighbours/plain.c')} 1"
    job = run(build("neighbours/child_program.c"), layout, how, child, launcher=launcher)
    assert job.ok().out == 2 * "ok\n" and job.messages == []


@LAUNCHERS
@pytest.mark.parametrize("layout, rank, delay", [
    ("2", 1, 700), ("1+1", 1, 700), ("1+1", 0, -700), ("2+1", 1, -700),
])
def test_a_pe_that_returns_before_init_ends_the_job(layout, rank, delay, launcher):
    job = run(build("neighbours/early_exit.c"), layout, rank, delay, launcher=launcher)
    assert job.status != 0
    assert f"PE {rank} exited with status 0 before it called shmem_init" in job.err, job.err


@LAUNCHERS
def test_all_pes_may_return_before_init(launcher):
    job = run(build("neighbours/early_exit.c"), "2+1", "all", 0, launcher=launcher)
    assert job.ok().messages == []


@LAUNCHERS
def test_a_script_may_first_run_a_program_that_never_starts(launcher):
    programs = build("neighbours/early_exit.c"), build("neighbours/plain.c")
    script = '"$0" all 0 && sleep $((2 * PMIX_RANK)) && "$1" 2'
    assert run("sh", "2", "-c", script, *programs, launcher=launcher).ok().out == "ok\n"
