"""shmemx_init_with and shmemx_init_mpi: jobs that no launcher starts or ends."""

import shlex
import sys

import pytest
from harness import PREFIX, ROOT, TESTHOSTS, build, execute, on_hosts, run
from launchers.test_pmi import build_with_mpich
from mistakes.jobs import PROMPT


def start(folder, hosts, *arguments, env=None):
    """Starts a process on each of the hosts, given as digits. Also returns their statuses."""
    parts = dict.fromkeys(hosts, "wait")  # a host is entered once, so that its PEs can be a node
    for pe, host in enumerate(hosts):
        words = [build("launchers/lent.c", "-pthread"), folder, pe, len(hosts), *arguments]
        line = f"{shlex.join(map(str, words))}; echo $? >{folder}/status{pe}"
        parts[host] = f"({line}) & {parts[host]}"
    if len(parts) == 1:
        command = ["sh", "-c", parts["0"]]
    else:
        entries = [shlex.join([str(TESTHOSTS), f"host{host}", parts[host]]) for host in parts]
        command = on_hosts(len(parts), ["sh", "-c", " & ".join([*entries, "wait"])])
    job = execute(command, env=env, timeout=60).ok()
    return job, [int((folder / f"status{pe}").read_text()) for pe in range(len(hosts))]


@pytest.mark.parametrize("hosts, env", [
    ("0", {}), ("000", {"WORLD_SIZE": "3", "RANK": "1"}), ("01020", {}),
    ("001", {"ISOHEAP_CHECK": "1"}), ("000", {"ISOHEAP_SEGMENT": "ucx"}),
])
def test_processes_become_a_job_twice(hosts, env, tmp_path):
    job, statuses = start(tmp_path, hosts, "", env=env)
    here = 1 if "ISOHEAP_SEGMENT" in env else hosts.count("0")
    assert job.out == 2 * f"{len(hosts)} PEs, {here} here\n", job.err
    assert (statuses, job.messages) == (len(hosts) * [0], [])


@pytest.mark.parametrize("hosts", ["000", "0011", "012345"])
@pytest.mark.parametrize("ending, last, others", [("kill", 137, 1), ("global_exit", 7, 7)])
def test_one_pes_end_is_everyones(hosts, ending, last, others, tmp_path):
    job, statuses = start(tmp_path, hosts, ending, env={"ISOHEAP_PEER_TIMEOUT": "5"})
    assert statuses == (len(hosts) - 1) * [others] + [last], job.err
    assert job.seconds < PROMPT
    assert sum("PEER_TIMEOUT" in message for message in job.messages) <= 2, "the rest were told"
    assert bool(job.messages) == (ending == "kill")
    assert all("lost PE" in message for message in job.messages), job.err


def test_a_pe_that_dies_before_its_threads_have_run_is_noticed(tmp_path):
    delay = build("launchers/slow_life.c", "-shared", "-fPIC", "-Wl,--as-needed")
    job, statuses = start(tmp_path, "00", "kill", env={"LD_PRELOAD": str(delay)})
    assert statuses == [1, 137] and "lost PE 1" in job.err, job.err


@pytest.mark.parametrize("call", range(1, 8))
def test_a_failed_allgather_is_returned_and_another_start_can_follow(call, tmp_path):
    job, statuses = start(tmp_path, "001", "", call)
    assert statuses == [0, 0, 0] and job.out == 2 * "3 PEs, 2 here\n", job.err
    assert len(job.messages) == 3 and all("allgather returned 5" in line for line in job.messages)


def test_neighbours_do_not_wait_for_a_pe_whose_allgather_has_failed(tmp_path):
    job, statuses = start(tmp_path, "000", "", 4, 1)
    assert statuses == [0, 0, 0] and "given up during start-up" in job.err, job.err


def test_bad_arguments_are_returned_with_a_message(tmp_path):
    job, statuses = start(tmp_path, "0", "bad")
    causes = ["allgather is NULL", "pe is -1", "pe is 1", "boot is NULL", "requested is 99",
              "cannot also be PE 0 of 2"]
    assert statuses == [0] and len(job.messages) == len(causes), job.err
    assert all(cause in message for cause, message in zip(causes, job.messages)), job.err


@pytest.mark.parametrize("launcher", ["mpirun", "hydra"])
def test_halves_of_an_mpi_job_are_two_jobs(launcher, tmp_path):
    if launcher == "hydra":
        program = build_with_mpich("../examples/mpi_halves.c", tmp_path)
    else:
        flags = execute(["pkg-config", "--cflags", "--libs", "ompi-c"]).ok().out.split()
        program = build("../examples/mpi_halves.c", *flags)
    job = run(program, "3+2", launcher=launcher, timeout=60).ok()
    assert sorted(job.out.splitlines()) == [
        "half 0: 3 PEs, whose MPI ranks add up to 6", "half 1: 2 PEs, whose MPI ranks add up to 4"
    ]
    assert job.messages == []


def test_an_intercommunicator_is_refused_and_its_merger_starts_under_the_race_detector():
    flags = execute(["pkg-config", "--cflags", "--libs", "ompi-c"]).ok().out.split()
    job = run(build("launchers/intercommunicator.c", "--race", *flags), "2+1", timeout=60).ok()
    assert len(job.messages) == 3 and all("an intercommunicator" in line for line in job.messages)


def test_the_mpi_header_is_cxx_too(tmp_path):
    flags = execute(["pkg-config", "--cflags", "ompi-c"]).ok().out.replace("-I", "-isystem").split()
    execute([PREFIX / "bin/oshc++", "-Wall", "-Wold-style-cast", "-Werror", "-fsyntax-only",
             "-DOMPI_SKIP_MPICXX", *flags, "-xc++", "-"], stdin="#include <shmemx_mpi.h>\n").ok()


def test_python_example():
    (library,) = PREFIX.glob("lib*/**/libisoheap.so.1")
    job = execute([sys.executable, ROOT / "examples/processes.py", 3],
                  env={"LD_LIBRARY_PATH": str(library.parent)}, timeout=60).ok()
    assert (job.out, job.messages) == ("3 PEs, whose numbers add up to 3\n", [])
