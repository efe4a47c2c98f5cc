"""Isoheap beside MPI, OpenMP, dlopen, memory checkers and profiling tools."""

import functools
import os

import pytest
from harness import PREFIX, TESTS, build, execute, launcher_command, run

SHARED = ("-shared", "-fPIC")


@functools.lru_cache(maxsize=None)
def mpi_program():
    flags = execute(["pkg-config", "--cflags", "--libs", "ompi-c"]).ok().out.split()
    return build("interop/mpi.c", *flags)


@pytest.mark.parametrize("layout", ["3", "2+1/cyclic"])
@pytest.mark.parametrize("finalized_first", ["mpi", "shmem"])
@pytest.mark.parametrize("initialized_first", ["mpi", "shmem"])
def test_beside_mpi_in_any_order(initialized_first, finalized_first, layout):
    job = run(mpi_program(), layout, initialized_first, finalized_first, timeout=60)
    assert job.ok().messages == []


def test_the_main_thread_may_end_though_mpi_started_the_launchers():
    assert run(mpi_program(), "2", "mpi", "shmem", "pthread_exit", timeout=30).ok().messages == []


def test_mpicc_can_be_the_compiler(tmp_path):
    command = [PREFIX / "bin/oshcc", "-I", TESTS / "support", TESTS / "interop/mpi.c"]
    execute(command, env={"ISOHEAP_CC": "mpicc.openmpi"}, cwd=tmp_path).ok()
    assert run(tmp_path / "a.out", "2", "mpi", "mpi", timeout=60).ok().messages == []


def test_beside_open_mpi_5_in_any_order(tmp_path):
    folder = launcher_command("prterun")[0].parent
    env = {"ISOHEAP_CC": "mpicc", "OMPI_CC": "cc", "PATH": f"{folder}:{os.environ['PATH']}"}
    command = [PREFIX / "bin/oshcc", "-I", TESTS / "support", TESTS / "interop/mpi.c"]
    execute(command, env=env, cwd=tmp_path).ok()
    for order in ["mpi", "shmem"], ["shmem", "mpi"], ["shmem", "shmem"]:
        job = [PREFIX / "bin/oshrun", "-np", 2, tmp_path / "a.out", *order]
        assert execute(job, env=env, timeout=60).ok().messages == []


@pytest.mark.parametrize("layout", ["2", "2+1"])
@pytest.mark.parametrize("arguments", [[], ["early"]], ids=["threads-later", "threads-first"])
def test_beside_openmp(arguments, layout):
    job = run(build("interop/openmp.c", "-fopenmp"), layout, *arguments, timeout=60)
    assert job.ok().messages == []


@pytest.mark.parametrize(
    "layout, flags", [("alone", []), ("2", []), ("2+1", []), ("2", ["-static-libisoheap"])]
)
def test_loaded_by_a_program_that_has_threads(layout, flags, tmp_path):
    loader = tmp_path / "loader"
    execute(["cc", "-O2", "-pthread", TESTS / "interop/loader.c", "-ldl", "-o", loader]).ok()
    plugin = build("interop/plugin.c", *SHARED, *flags)
    assert run(loader, layout, plugin, timeout=60).ok().messages == []


def sanitized():
    return build("interop/memory.c", "-fsanitize=address,undefined", "-fno-sanitize-recover=all")


def under_valgrind(layout, *arguments):
    options = ["--quiet", "--error-exitcode=99"]
    return run("valgrind", layout, *options, build("interop/memory.c"), *arguments)


@pytest.mark.parametrize("launcher", ["mpirun", "prterun"])
@pytest.mark.parametrize("layout", ["alone", "2", "2+1"])
def test_correct_program_is_clean_under_sanitizers(layout, launcher):
    assert run(sanitized(), layout, launcher=launcher).ok().err == ""


@pytest.mark.parametrize("layout", ["2", "2+1"])
def test_correct_program_is_clean_under_valgrind(layout):
    assert under_valgrind(layout).ok().messages == []


def line_of(mistake):
    """Where memory.c makes a mistake, as a checker reports it."""
    lines = (TESTS / "interop/memory.c").read_text().splitlines()
    condition = next(i for i, line in enumerate(lines, 1) if f'"{mistake}"' in line)
    return f"memory.c:{condition + 1}"


MISTAKES = ["overrun", "overrun-aligned", "use-after-free"]


@pytest.mark.parametrize("mistake", MISTAKES)
def test_address_sanitizer_sees_a_mistake_in_a_symmetric_block(mistake):
    job = run(sanitized(), "2", mistake)
    assert job.status != 0
    assert "WRITE of size 1" in job.err and line_of(mistake) in job.err, job.err


@pytest.mark.parametrize("mistake", MISTAKES)
def test_valgrind_sees_a_mistake_in_a_symmetric_block(mistake):
    job = under_valgrind("alone", mistake)
    assert job.status == 99
    assert "Invalid write of size 1" in job.err and line_of(mistake) in job.err, job.err


CALLS = {
    "shmem_init": 1,
    "shmem_my_pe": 1,
    "shmem_n_pes": 1,
    "shmem_long_p": 30,
    "shmem_fence": 10,
    "shmem_putmem": 10,
    "shmem_quiet": 10,
    "shmem_long_g": 10,
    "shmem_long_atomic_fetch_add": 10,
    "shmem_barrier_all": 1,
    "shmem_finalize": 1,
}


def run_with_tool(way, program_flags, tool_flags=(), layout="2"):
    """Returns the lines that the tool printed, sorted."""
    env = {}
    if way == "preloaded":
        env["LD_PRELOAD"] = str(build("interop/tool.c", *SHARED, *tool_flags))
    elif way == "shared":
        program_flags += (build("interop/tool.c", *SHARED, *tool_flags),)
    else:
        program_flags += (TESTS / "interop/tool.c", *tool_flags)
        program_flags += ("-static-libisoheap",) if way == "static" else ()
    job = run(build("interop/profiled.c", *program_flags), layout, env=env)
    return sorted(job.ok().out.splitlines())


def printed_by_two_pes(routines):
    return sorted(2 * [f"{routine} {CALLS[routine]}" for routine in routines])


WAYS = ["linked", "shared", "preloaded", "static"]


@pytest.mark.parametrize("flags", [("-fPIE", "-pie"), ("-fno-PIE", "-no-pie")], ids=" ".join)
@pytest.mark.parametrize("way", WAYS)
def test_tool_sees_every_call_once(way, flags):
    assert run_with_tool(way, flags) == printed_by_two_pes(CALLS)


@pytest.mark.parametrize("way", WAYS)
def test_tool_that_wraps_one_routine_sees_every_call_once(way):
    assert run_with_tool(way, (), ("-DONLY_PUT",)) == printed_by_two_pes(["shmem_long_p"])


def test_tool_sees_every_call_once_between_hosts():
    assert run_with_tool("preloaded", (), layout="1+1") == printed_by_two_pes(CALLS)


def test_tool_sees_every_call_once_with_clang(tmp_path):
    sources = [TESTS / "interop/profiled.c", TESTS / "interop/tool.c"]
    execute([PREFIX / "bin/oshcc", "-O2", *sources], env={"ISOHEAP_CC": "clang"}, cwd=tmp_path).ok()
    assert sorted(run(tmp_path / "a.out", "2").ok().out.splitlines()) == printed_by_two_pes(CALLS)
