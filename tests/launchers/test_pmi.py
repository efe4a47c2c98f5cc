"""PMI-1, under MPICH's hydra and under a small server that keeps strictly to the protocol."""

import json
import os
import sys

import pytest
from harness import MPICH, PREFIX, TESTS, build, execute, launcher_command, run
from mistakes.jobs import LAYOUTS, PROMPT, Job, assert_stopped, for_jobs

pytest_plugins = ["mistakes.jobs"]


def serve(size, mapping, *command):
    job = execute([sys.executable, TESTS / "launchers/pmi_server.py", size, mapping, *command],
                  timeout=60).ok()
    *lines, report = job.out.splitlines()
    return job, lines, json.loads(report)


@pytest.mark.parametrize("mapping, here", [
    ("(vector,(0,1,5))", 5),
    ("(vector,(0,2,1))", 3),
    ("(vector,(0,1,2),1,(2,1,2))", 2),
    ("(vector,[(0,1,2),1]x2)", 4),
    ("(vector,[[0]x2,1]x1,2,0)", 3),
    ("absent", 5),
    ("", 5),
    ("(vector,(0,2,1),(2,", 5),
    ("(vector,(0,0,0))", 5),
])
def test_nodes_come_from_the_mapping_or_else_from_the_pes(mapping, here):
    job, lines, report = serve(5, mapping, build("launchers/job.c"))
    assert (lines, job.messages, report["statuses"]) == ([f"5 PEs, {here} here"], [], 5 * [0])
    assert report["most"]["finalize"] == 1


def test_exchanges_do_not_grow_with_the_job():
    small, large = (
        serve(2 * nodes, f"(vector,(0,{nodes},2))", build("interop/ring.c"))[2]["most"]
        for nodes in (2, 7)
    )
    assert (small["barrier_in"], small["put"]) == (large["barrier_in"], large["put"])


def test_keys_are_put_once_though_the_job_starts_again():
    job, _, report = serve(3, "(vector,(0,2,2))", build("suite/init_nests_and_repeats.c"))
    assert (job.messages, report["statuses"]) == ([], [0, 0, 0])


def test_a_lost_pe_ends_the_others_and_the_launcher_is_told():
    job, _, report = serve(3, "(vector,(0,1,3))", build("launchers/job.c"), "kill")
    assert report["statuses"][:2] == [1, 1] and report["most"]["abort"] == 1
    assert len(job.messages) == 1 and "lost PE 2" in job.messages[0]


def test_pes_end_when_the_launcher_is_killed():
    job = execute([sys.executable, TESTS / "launchers/pmi_server.py", 3, "absent",
                   build("launchers/job.c"), "orphan"], timeout=60)
    assert len(job.messages) == 1 and "lost the launcher" in job.messages[0], job.err


@pytest.mark.parametrize("env, cause", [
    ({"PMI_FD": "99"}, "PMI_FD=99 is no open socket"),
    ({"PMI_FD": "1"}, "PMI_FD=1 is no open socket"),
    ({"PMI_SIZE": "two"}, "PMI_RANK=0 is no rank in a job of PMI_SIZE=two"),
])
def test_bad_variables_are_named(env, cause):
    env = {"PMI_FD": "99", "PMI_RANK": "0", "PMI_SIZE": "2", **env}
    assert_stopped(run(build("launchers/job.c"), "alone", env=env), f".*{cause}")


def under_hydra(case, number=0):
    return [Job("mistakes/endings.c", case, layout, {}, number, "hydra") for layout in LAYOUTS]


@for_jobs(under_hydra("others_compute"), under_hydra("others_communicate", 42),
          under_hydra("all_return", 3), under_hydra("others_finalize", 4))
def test_status_and_output_reach_the_shell(job, result):
    assert_stopped(result, status=job.number)
    assert result.out.count("output of PE") == 3


@for_jobs(under_hydra("mistake_after_output"))
def test_a_mistake_gets_one_message(job, result):
    assert_stopped(result, "PE 2: shmem_long_p: PE -1 is out of range")


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("ending", ["kill", "_exit"])
def test_a_lost_pe_ends_the_job(ending, layout):
    job = run(build("launchers/job.c"), layout, ending, launcher="hydra", timeout=60)
    assert job.status != 0 and job.seconds < PROMPT, job.err


@pytest.mark.parametrize("how", ["system", "afterwards"])
def test_a_program_that_a_pe_starts_is_a_job_of_one(how):
    child = f"{build('neighbours/plain.c')} 1"
    job = run(build("neighbours/child_program.c"), "3", how, child, launcher="hydra", timeout=60)
    assert job.ok().out == 2 * "ok\n" and job.messages == []


def test_a_scripts_second_program_is_told_why_it_cannot_start():
    job, lines, report = serve(2, "absent", "sh", "-c", '"$0" && "$0"', build("launchers/job.c"))
    assert (lines, report["statuses"]) == (["2 PEs, 2 here"], [1, 1])
    assert "it serves one program" in job.messages[0]


def test_a_pe_that_has_finalized_may_end_suddenly():
    job = run(build("neighbours/sudden_exit.c"), "2+1", "_exit", launcher="hydra", timeout=60)
    assert job.ok().out == "ok\n" and job.messages == []


def build_with_mpich(source, folder):
    launcher_command("hydra")
    env = {"ISOHEAP_CC": str(MPICH / "bin/mpicc"), "MPICH_CC": os.environ.get("CC", "cc")}
    execute([PREFIX / "bin/oshcc", "-I", TESTS / "support", TESTS / source,
             f"-Wl,-rpath,{MPICH / 'lib'}"], env=env, cwd=folder).ok()
    return folder / "a.out"


@pytest.fixture(scope="module")
def mpich_program(tmp_path_factory):
    return build_with_mpich("interop/mpi.c", tmp_path_factory.mktemp("mpich"))


@pytest.mark.parametrize("finalized_first", ["mpi", "shmem"])
@pytest.mark.parametrize("initialized_first", ["mpi", "shmem"])
def test_beside_mpich_in_any_order(mpich_program, initialized_first, finalized_first):
    job = run(mpich_program, "2+1", initialized_first, finalized_first, launcher="hydra",
              timeout=60)
    assert job.ok().messages == []
