"""SIGUSR1 and SIGTERM print every PE's state, a crash prints a backtrace, and the program's own
handlers stay."""

import contextlib
import os
import re
import signal
import subprocess
import time

import pytest

import harness
from harness import TESTS, execute, run

LAYOUTS = ["3", "2+1"]
SOURCE = TESTS / "hangs" / "stuck.c"
PATIENCE = 60  # seconds
NOTHING = "; nothing is outstanding"
IN_BARRIER = "in shmem_barrier_all for PE 2, in a collective of 3 PEs" + NOTHING
FOR_FLAG = "PE 2 waits in shmem_long_wait_until for the variable flag to be == 7; it is 0" + NOTHING


def program():
    # A tail call would be reported at its caller's line.
    return harness.build("hangs/stuck.c", "-pthread", "-fno-optimize-sibling-calls")


def line_of(mark):
    (number,) = (i for i, line in enumerate(SOURCE.read_text().splitlines(), 1) if mark in line)
    return f"{SOURCE}:{number}"


def wait_for(condition, explain):
    deadline = time.monotonic() + PATIENCE
    while not condition():
        assert time.monotonic() < deadline, explain()
        time.sleep(0.02)


def descendants(pid):
    yield pid
    with contextlib.suppress(OSError):
        for thread in os.listdir(f"/proc/{pid}/task"):
            with open(f"/proc/{pid}/task/{thread}/children") as children:
                for child in children.read().split():
                    yield from descendants(int(child))


def read(path):
    with contextlib.suppress(OSError), open(path, errors="replace") as file:
        return file.read()
    return ""


class Job:
    """A job that runs until its test ends it."""

    def __init__(self, folder, case, layout, launcher="mpirun"):
        self.folder = folder
        command = [program(), case]
        if layout != "alone":
            command = [*harness.launch_command(layout, launcher), *command]
        if "+" in layout:
            command = harness.on_hosts(layout.count("+") + 1, command)
        # As users have it, mpirun waits a second between SIGTERM and SIGKILL.
        env = {**harness.LAUNCHER_ENV, "OMPI_MCA_odls_base_sigkill_timeout": "1"}
        self.size = sum(map(int, re.findall(r"\d+", layout))) or 1
        with open(folder / "out", "w") as out, open(folder / "err", "w") as err:
            self.process = subprocess.Popen(
                [str(word) for word in command],
                env={**os.environ, **env, "TMPDIR": str(harness.SCRATCH)},
                cwd=folder,
                stdin=subprocess.DEVNULL,
                stdout=out,
                stderr=err,
            )

    def __enter__(self):
        try:
            wait_for(lambda: self.out().count("ready") == self.size, self.err)
        except BaseException:
            self.__exit__()
            raise
        return self

    def __exit__(self, *_):
        if self.process.poll() is None:
            for pid in list(descendants(self.process.pid)):
                if read(f"/proc/{pid}/comm") == "stuck\n":
                    with contextlib.suppress(ProcessLookupError):
                        os.kill(pid, signal.SIGKILL)
        try:
            self.process.wait(PATIENCE)
        finally:
            self.process.kill()

    def out(self):
        return read(self.folder / "out")

    def err(self):
        return read(self.folder / "err")

    def pid(self, pe):
        """Of a PE, or with None of the launcher, as this test's namespace numbers it."""
        for pid in descendants(self.process.pid):
            name = read(f"/proc/{pid}/comm")
            if pe is None and re.match("mpirun|prterun", name):
                return pid
            if name == "stuck\n" and f"\0PMIX_RANK={pe}\0" in "\0" + read(f"/proc/{pid}/environ"):
                return pid
        return self.process.pid

    def stop(self, pe):
        """Returns when every thread has stopped, which each does in its own time."""
        pid = self.pid(pe)
        os.kill(pid, signal.SIGSTOP)
        wait_for(lambda: all(") T " in read(f"/proc/{pid}/task/{thread}/stat")
                             for thread in os.listdir(f"/proc/{pid}/task")), self.err)

    def dumps(self):
        return re.findall(r"^isoheap: SIG.*\n(?:    .*\n)+", self.err(), re.M)

    def dump(self, pe, *expected):
        """Asks until a dump has all the lines, since the PEs take a moment to get stuck."""

        def shows_them():
            before = len(self.dumps())
            os.kill(self.pid(pe), signal.SIGUSR1)
            wait_for(lambda: len(self.dumps()) > before, self.err)
            return all(line in self.dumps()[-1] for line in expected)

        wait_for(shows_them, self.err)
        return self.dumps()[-1]

    def finish(self):
        (self.folder / "go").touch()
        assert self.process.wait(PATIENCE) == 0, self.err()


def barrier_dump(cause):
    return (
        f"isoheap: {cause}: the state of the job's 3 PEs\n"
        f"    PEs 0-1 wait {IN_BARRIER}\n"
        f"        called from barrier at {line_of('the barrier */')}\n"
        f"               from main at {line_of('the case */')}\n"
        f"    {FOR_FLAG}\n"
        f"        called from barrier at {line_of('the wait */')}\n"
        f"               from main at {line_of('the case */')}\n"
    )


def without_awaited_pes(dump):
    """Which PE a member of a collective waits for depends on the collective's tree."""
    calls = {}
    pattern = r"^    PEs? ([-\d, ]+) (?:waits?|polls?|last) \w+ (\w+)"
    for pes, routine in re.findall(pattern, dump, re.M):
        for first, last in re.findall(r"(\d+)(?:-(\d+))?", pes):
            calls.update(dict.fromkeys(range(int(first), int(last or first) + 1), routine))
    return [calls[pe] for pe in sorted(calls)]


@pytest.mark.parametrize("launcher", ["mpirun", "prterun"])
def test_sigusr1_to_the_launcher_or_to_one_pe_groups_all_pes(tmp_path, launcher):
    with Job(tmp_path, "barrier", "3", launcher) as job:
        job.dump(None, barrier_dump("SIGUSR1"))
        job.dump(1, barrier_dump("SIGUSR1"))


@pytest.mark.parametrize("layout", ["2+1", "2+2+1/cyclic"])
def test_one_dump_covers_all_hosts(tmp_path, layout):
    with Job(tmp_path, "barrier", layout) as job:
        last = job.size - 1
        expected = [f"of the job's {job.size} PEs", FOR_FLAG.replace("PE 2", f"PE {last}")]
        for target in (None, last, 1):
            dump = job.dump(target, *expected)
            assert without_awaited_pes(dump) == ["shmem_barrier_all"] * last + [
                "shmem_long_wait_until"
            ]


@pytest.mark.parametrize("layout", LAYOUTS)
def test_loops_of_tests_and_of_inlined_gets_are_seen(tmp_path, layout):
    with Job(tmp_path, "polls", layout) as job:
        job.dump(
            None,
            f"PE 0 polls with shmem_long_test for the variable flag to be > 4; it is 0{NOTHING}\n"
            f"        called from polls at {line_of('the test */')}\n",
            "2 poll" + "s" * (layout != "3") + " with shmem_long_g for a change in PE 0's variable",
            f"called from polls at {line_of('the get */')}\n",
        )


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_dump_names_the_holder_of_a_lock_and_the_job_goes_on(tmp_path, layout):
    with Job(tmp_path, "lock", layout) as job:
        job.dump(
            0,
            "PEs 0-1 wait in shmem_set_lock for the lock gate, held by PE 2",
            f"PE 2 last called shmem_sync_all{NOTHING}\n"
            f"        called from lock at {line_of('the sync */')}\n",
        )
        job.finish()
        assert job.out().count("finished") == 3


def test_many_states_in_one_call_are_one_group(tmp_path):
    with Job(tmp_path, "flags", "5") as job:
        job.dump(
            3,
            "PEs 0-4 wait in shmem_long_wait_until, with details that differ; PE 0, for one: "
            "for the variable flags to be != 0; it is 0",
        )


def test_pes_that_have_left_main_are_named(tmp_path):
    with Job(tmp_path, "leaves", "3") as job:
        job.dump(0, "PEs 1-2 have left without shmem_finalize", "PE 0 last called shmem_barrier")
        job.finish()


def test_a_stopped_host_shows_as_silent_and_as_outstanding_messages(tmp_path):
    with Job(tmp_path, "quiet", "2+1") as job:
        job.stop(2)
        (tmp_path / "go").touch()
        job.dump(
            1,
            "PE 0 waits in shmem_quiet for its operations to complete at the node of PE 2; "
            "1 message is outstanding to the node of PE 2",
            "batches that left: alone 1, library ",
            "PE 2 did not answer",
        )
        os.kill(job.pid(2), signal.SIGCONT)
        job.finish()


def test_another_pe_stands_in_for_a_stopped_first_one(tmp_path):
    with Job(tmp_path, "barrier", "3") as job:
        job.stop(0)
        job.dump(2, "PE 0 did not answer", FOR_FLAG)


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("target", [None, 2], ids=["launcher", "pe"])
def test_sigterm_prints_the_states_and_ends_the_job(tmp_path, layout, target):
    with Job(tmp_path, "barrier", layout) as job:
        job.dump(None, FOR_FLAG)
        os.kill(job.pid(target), signal.SIGTERM)
        status = job.process.wait(PATIENCE)
        # On a busy machine the deadlines may pass, which splits the dump and leaves out the lines.
        last = "".join(dump for dump in job.dumps() if "SIGTERM" in dump)
        assert FOR_FLAG in last and "in shmem_barrier_all" in last, job.err()
        assert status == 128 + signal.SIGTERM if target else status != 0
        assert "lost PE" not in job.err()


@pytest.mark.parametrize("case", ["sleeps", "polls"])
def test_the_process_dies_of_sigterm_and_a_sleep_does_not_return(tmp_path, case):
    with Job(tmp_path, case, "alone") as job:
        if case == "sleeps":
            wait_for(lambda: ") S " in read(f"/proc/{job.process.pid}/stat"), job.err)
        job.process.terminate()
        assert job.process.wait(PATIENCE) == -signal.SIGTERM
        assert "woke" not in job.out()
        routine = "last called shmem_" if case == "sleeps" else "polls with shmem_long_test"
        assert f"SIGTERM: the state of the job's 1 PE\n    PE 0 {routine}" in job.err()


def crash(how, layout, env=None):
    job = run(program(), layout, "crash", how, env=env, timeout=PATIENCE)
    assert "survived" not in job.out
    return job


@pytest.mark.parametrize("layout", LAYOUTS)
def test_a_crash_prints_the_pe_and_its_lines(layout):
    job = crash("store", layout)
    assert job.status == 128 + signal.SIGSEGV
    assert (
        "isoheap: PE 2: crashed with SIGSEGV (segmentation fault) at address 0x10\n"
        f"    #0 store at {line_of('the store */')}\n"
        f"    #1 crash at {line_of('the call */')}\n"
    ) in job.err


@pytest.mark.parametrize(
    "how, number, expected",
    [
        ("abort", signal.SIGABRT, r"SIGABRT \(aborted\)\n(.*\n)+.*#\d+ crash at "),
        ("overflow", signal.SIGSEGV, r"#31 recurse at .*\n    and more frames\n"),
        ("jump", signal.SIGSEGV, r"at address 0, which it called as a function\n    #0 crash at "),
        ("thread", signal.SIGSEGV, r"#0 store at "),
    ],
)
def test_every_kind_of_crash_keeps_its_signal(how, number, expected):
    job = crash(how, "alone")
    assert job.status == -number
    assert re.search(expected, job.err), job.err


def test_a_crash_gives_lines_with_no_other_program():
    assert f"#0 store at {line_of('the store */')}" in crash("store", "alone", {"PATH": ""}).err


def test_when_all_pes_crash_one_gives_lines():
    job = crash("all", "3")
    assert job.status == 128 + signal.SIGSEGV
    assert job.err.count("#0 store at ") == 1


@pytest.mark.parametrize("case", ["before", "after", "ignored", "default", "chains", "children"])
def test_the_programs_own_signals_behave_as_without_the_library(tmp_path, case):
    job = execute([program(), case], cwd=tmp_path).ok()
    assert "finished" in job.out
    assert not job.messages


def test_handlers_stay_across_hosts():
    assert run(program(), "1+1", "before").ok().out.count("finished") == 2


def test_the_setting_installs_no_handler():
    execute([program(), "untouched"], {"ISOHEAP_SIGNALS": "off"}).ok()
    assert execute([program(), "untouched"]).status != 0
