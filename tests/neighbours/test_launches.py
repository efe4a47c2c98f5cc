"""Scripts, children and PEs that never start."""

import pytest
from harness import TESTS, build, execute, run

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


@pytest.mark.parametrize("how, layout, launcher, flags", [
    ("system", "3", "mpirun", ()),
    ("system", "1+1", "prterun", ("-static-libisoheap",)),
    ("fork", "2+1", "mpirun", ("-fno-plt",)),
    ("fork", "2", "prterun", ("-no-pie",)),
])
def test_so_is_one_that_it_starts_before_its_own_init(how, layout, launcher, flags):
    child = f"{build('neighbours/plain.c')} 1"
    job = run(build("neighbours/early_child.c", *flags), layout, how, child, launcher=launcher)
    assert job.ok().out == 2 * "ok\n" and job.messages == []


def test_a_parent_that_keeps_the_place_and_never_takes_it_fails_the_job():
    job = run(build("neighbours/early_child.c"), "2", "instead", f"{build('neighbours/plain.c')} 1")
    assert job.status != 0 and "ran as a job of one PE; have that one launched" in job.err, job.err


def test_a_shell_that_has_the_library_loaded_leaves_the_place_to_its_child():
    tool = build("interop/tool.c", "-shared", "-fPIC")
    job = run("sh", "3", "-c", '"$0" 3 && true', build("neighbours/plain.c"),
              env={"LD_PRELOAD": tool})
    assert "ok\n" in job.ok().out and job.messages == []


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


@pytest.mark.parametrize("how, layout, launcher, flags", [
    *((how, "2", "mpirun", ()) for how in (
        "_Exit quick_exit handler execl execle execv execve execvp execvpe fexecve failed_exec "
        "daemon closefrom close_range_exec"
    ).split()),
    ("_exit", "2+1", "mpirun", ()),
    ("_exit", "3", "prterun", ("-static-libisoheap",)),
    ("execlp", "1+2", "prterun", ()),
])
def test_a_pe_that_has_finalized_may_end_as_it_likes(how, layout, launcher, flags):
    job = run(build("neighbours/sudden_exit.c", *flags), layout, how, launcher=launcher)
    assert job.ok().out == "ok\n" and job.messages == []


@LAUNCHERS
def test_pes_that_have_finalized_may_become_another_program(launcher):
    words = build("neighbours/sudden_exit.c"), "2+1", "all", build("neighbours/plain.c"), 3
    assert run(*words, launcher=launcher).ok().out == "ok\n"


@pytest.mark.parametrize("layout", ["alone", "3"])
def test_a_job_can_end_though_the_c_library_is_searched_first(layout, tmp_path):
    source = "neighbours/behind_a_library.c"
    library = build(source, "-DLIBRARY", "-shared", "-fPIC")
    execute(["cc", TESTS / source, library, "-o", tmp_path / "program"]).ok()
    job = run(tmp_path / "program", layout, timeout=30)
    assert job.status == 5 and job.messages == [], job.err


def test_a_pe_cannot_start_again_after_an_exec_has_failed():
    job = run(build("neighbours/sudden_exit.c"), "2", "init_again")
    assert job.status != 0 and "for an exec, which then failed" in job.messages[0], job.err


def test_a_child_does_not_get_the_nodes_key():
    assert run(build("neighbours/key_in_child.c"), "2+1", timeout=30).ok().out == "ok\n"
