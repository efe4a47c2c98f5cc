"""Hangs are reported with nothing set, reports name the callers, and sound programs draw none."""

import contextlib
import json
import os
import re
import signal
import subprocess

import pytest
from hangs.test_hangs import PATIENCE, descendants, read, wait_for
from harness import (LAUNCHER_ENV, PREFIX, TESTS, build, execute, launch_command, launcher_command,
                     on_hosts, run)

QUICK = {"ISOHEAP_DEADLOCK_TIMEOUT": "1"}
HANG = "looks like a deadlock"


def program(name, *flags):
    return build(f"reports/{name}", "-pthread", "-Wno-unused-parameter", *flags,
                 wrapper="oshc++" if name.endswith(".cpp") else "oshcc")


def names(said, name, *marks):
    """Whether the report has the line of each mark."""
    lines = list(enumerate((TESTS / "reports" / name).read_text().splitlines(), 1))
    return all(any(re.search(rf"{name}:{number}\b", said) for number, line in lines
                   if f"/* @{mark} */" in line) for mark in marks)


class Running:
    def __init__(self, folder, command, pes):
        # As users have it, mpirun waits a second between SIGTERM and SIGKILL.
        env = {**os.environ, **LAUNCHER_ENV, "OMPI_MCA_odls_base_sigkill_timeout": "1"}
        self.files = folder / "out", folder / "err"
        with open(self.files[0], "w") as out, open(self.files[1], "w") as err:
            self.process = subprocess.Popen(
                list(map(str, command)), stdin=subprocess.DEVNULL, stdout=out, stderr=err,
                cwd=folder, env=env, start_new_session=True)
        self.pes = pes

    def said(self):
        return read(self.files[1])

    def until(self, text):
        wait_for(lambda: text in self.said(), self.said)
        return self.said()

    def __enter__(self):
        wait_for(lambda: read(self.files[0]).count("ready") == self.pes, self.said)
        return self

    def __exit__(self, *_):
        for pid in list(descendants(self.process.pid)) if self.process.poll() is None else []:
            with contextlib.suppress(ProcessLookupError):
                os.kill(pid, signal.SIGKILL)
        self.process.wait()

    def signal_pes(self, number):
        for pid in descendants(self.process.pid):
            if "PMIX_RANK=" in read(f"/proc/{pid}/environ"):
                os.kill(pid, number)


def running(folder, name, layout, env=None):
    command = [*launch_command(layout, env=env), program(name)]
    hosts = layout.split("+")
    return Running(folder, on_hosts(len(hosts), command) if "+" in layout else command,
                   sum(map(int, hosts)))


@pytest.mark.parametrize("name, layout, marks, env", [
    ("silent_wait.c", "3", ["wait", "barrier"], {}),
    ("silent_wait.c", "1+1+1", ["wait", "barrier"], QUICK),
    ("silent_teams.c", "1+1", ["sync", "barrier"], QUICK),
    ("silent_flood.c", "1+1", ["send", "barrier"], QUICK),
    ("silent_loop.c", "1+1", ["body", "loop"], QUICK),
], ids=str)
def test_a_hang_is_reported_once_and_the_job_goes_on(tmp_path, name, layout, marks, env):
    with running(tmp_path, name, layout, env) as job:
        assert names(job.until(HANG), name, *marks), job.said()
        with pytest.raises(subprocess.TimeoutExpired):
            job.process.wait(4 if env else 0)
        job.signal_pes(signal.SIGUSR1)
        assert job.until("SIGUSR1: the state of the job's").count(HANG) == 1


def test_a_hang_is_reported_though_the_main_threads_have_ended(tmp_path):
    with running(tmp_path, "silent_without_main.c", "2", QUICK) as job:
        assert names(job.until(HANG), "silent_without_main.c", "wait"), job.said()


@pytest.mark.parametrize("case", ["computes", "thread", "timed"])
def test_a_slow_job_draws_no_report(case):
    result = run(program("slow_but_sound.c"), "2+1", case, env=QUICK).ok()
    assert "finished" in result.out and result.messages == []


@pytest.mark.parametrize("layout", ["3", "1+4"])
def test_a_cycle_of_locks_is_found_while_another_pe_is_busy(tmp_path, layout):
    with running(tmp_path, "lock_cycle.c", layout, QUICK) as job:
        said = job.until("warning: deadlock: 2 PEs wait for each other's locks")
        assert names(said, "lock_cycle.c", "zero", "one") and "held by PE 1" in said


def test_the_checker_ends_a_job_with_such_a_cycle():
    result = run(program("lock_cycle.c"), "2+1", env={"ISOHEAP_CHECK": 1, **QUICK})
    assert result.status == 1 and names(result.err, "lock_cycle.c", "zero", "one")


@pytest.mark.parametrize("name, marks, words", [
    ("dump_signal_fetch.c", ["loop"], "shmem_signal_fetch for the variable arrived; it is 2"),
    ("dump_atomic_spin.c", ["loop"],
     "PE 0 polls with shmem_long_atomic_fetch for a change in PE 1"),
    ("dump_heap_variable.c", ["wait", "allocation"], "(byte 24 of a 128-byte block)"),
], ids=str)
def test_the_dump_tells_the_truth(tmp_path, name, marks, words):
    def has_it():
        job.signal_pes(signal.SIGUSR1)  # until the PEs have got stuck
        return words in job.said()

    with running(tmp_path, name, "2") as job:
        wait_for(has_it, job.said)
        assert names(job.said(), name, *marks), job.said()


@pytest.mark.parametrize("launcher", ["mpirun", "prterun"])
def test_the_dump_and_the_profile_survive_a_second_sigterm(tmp_path, launcher):
    command = ["env", f"ISOHEAP_LAUNCHER={launcher_command(launcher)[0]}",
               PREFIX / "bin" / "oshrun", "-np", 2, "-x", "ISOHEAP_PROFILE=run.json",
               program("profile_sigterm.c")]
    with Running(tmp_path, command, 2) as job:
        job.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            job.process.wait(0.02)
        os.killpg(job.process.pid, signal.SIGTERM)
        assert job.process.wait(PATIENCE) != 0 and "PE 1 waits in shmem_barrier_all" in job.said()
    routines = json.loads((tmp_path / "run.json").read_text())["routines"]
    assert {each["name"]: each["calls"] for each in routines}["shmem_long_atomic_add"] == 200


def test_oshrun_passes_on_a_sigterm_that_comes_with_another_signal(tmp_path):
    command = [PREFIX / "bin" / "oshrun", "-np", 2, program("profile_sigterm.c")]
    with Running(tmp_path, command, 2) as job:
        job.process.send_signal(signal.SIGSTOP)
        wait_for(lambda: ") T " in read(f"/proc/{job.process.pid}/stat"), job.said)
        job.process.terminate()
        job.process.send_signal(signal.SIGCONT)
        job.until("PE 1 waits in shmem_barrier_all")
        assert job.process.wait(PATIENCE) != 0


def test_a_profile_of_several_hosts_survives_sigterm(tmp_path):
    with running(tmp_path, "profile_sigterm.c", "1+1", {"ISOHEAP_PROFILE": "run.json"}) as job:
        job.signal_pes(signal.SIGTERM)
        job.process.wait(PATIENCE)
    assert json.loads((tmp_path / "run.json").read_text())["pes"][0]["calls"] >= 100


def test_the_timeline_has_blocking_gets(tmp_path):
    run(program("profile_gets.c"), "1+1", env={"ISOHEAP_PROFILE": tmp_path / "run.json"}).ok()
    events = json.loads((tmp_path / "run.json").read_text())["traceEvents"]
    assert any(event["name"] == "shmem_getmem" for event in events)


CHECKED = {"ISOHEAP_CHECK": 1}


@pytest.mark.parametrize("name, flags, env, marks, words", [
    ("wrapper_misuse.c", [], CHECKED, ["wrapper", "guilty"], "overrun"),
    ("wrapper_misuse.c", ["-flto"], CHECKED, ["wrapper", "guilty"], "from main at"),
    ("wrapper_race.c", ["--race"], {}, ["put", "load", "writer", "reader"], "data race"),
    ("nonblocking_mismatch.c", [], {}, ["start"], "must pass the same arguments"),
    ("names.cpp", ["--race", "-O3"], {}, ["put", "load"], "the variable solver::halo"),
    ("names.cpp", ["--race", "-O3", "-flto"], {}, ["put", "load"], "send_edge"),
    ("crash_null_call.c", [], {}, ["call", "caller"], "which it called as a function"),
    ("crash_thread_overflow.c", [], {}, [], "#0 descend at"),
    ("crash_c11_overflow.c", [], {}, [], "#0 descend at"),
    ("handler_throws.cpp", [], {}, [], "has left take_order"),
], ids=str)
def test_a_report_names_the_callers(name, flags, env, marks, words):
    result = run(program(name, *flags), "1+1" if "race" in name else "2", env=env)
    assert result.status != 0 and words in result.err, result.err
    assert names(result.err, name, *marks), result.err
    assert not names(result.err, name, "innocent")
    assert not re.search(r"\b_Z|\.constprop|\.isra|<artificial>", result.err)


@pytest.mark.parametrize("name", ["race_local_static.cpp", "race_flockfile.c", "race_pipe.c",
                                  "race_fifo.c", "race_mpi_barrier.c"])
def test_the_race_detector_knows_what_orders_a_program(name):
    mpi = execute(["pkg-config", "--cflags", "--libs", "ompi-c"]).ok().out.split()
    built = program(name, "--race", *(mpi if "mpi" in name else []))
    racy = run(built, "2", "racy")
    assert racy.status != 0 and "data race" in racy.err and names(racy.err, name, "first")
    assert run(built, "2").ok().messages == []


def test_wide_atomics_link_with_the_race_detector():
    assert run(program("race_wide_atomics.c", "--race", "-latomic"), "2").ok().messages == []


def test_a_suppression_may_have_no_break_spaces(tmp_path):
    (tmp_path / "ignored").write_text("\xa0bounds:\xa0exchange_halos\xa0# harmless\n", "utf-8")
    env = {"ISOHEAP_CHECK_SUPPRESSIONS": tmp_path / "ignored", **CHECKED}
    assert run(program("pasted_suppressions.c"), "2", env=env).ok().messages == []
