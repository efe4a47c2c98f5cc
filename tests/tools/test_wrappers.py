"""oshcc and oshc++ stand in for the compiler, by hand and under build systems."""

import os
import shlex
import shutil

import pytest
from harness import PREFIX, TESTS, execute, run

OSHCC = PREFIX / "bin" / "oshcc"
RING = TESTS / "interop" / "ring.c"
ON_PATH = {"PATH": f"{PREFIX / 'bin'}:{os.environ['PATH']}"}


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(RING, "ring.c")


def oshcc(*arguments, **options):
    return execute([OSHCC, *arguments], **options)


def shown(*arguments, **options):
    return shlex.split(oshcc(*arguments, **options).ok().out)


def assert_runs(program="./a.out"):
    assert execute(["env", "-i", program]).ok().out == "ring of 1\n"


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_no_step_gets_flags_that_it_would_warn_about(compiler):
    steps = ["-E ring.c -o ring.i", "-S ring.c", "-fsyntax-only ring.c", "-MM ring.c",
             "-c -MD ring.c", "ring.o"]
    for step in steps:
        assert oshcc("-Werror", *step.split(), env={"ISOHEAP_CC": compiler}).ok().err == ""
    assert "shmem.h" in open("ring.d").read()
    assert_runs()


@pytest.mark.parametrize("name", ["oshc++", "oshcxx", "oshCC"])
def test_cxx_wrapper_links_the_cxx_library(name):
    with open("ring.cpp", "w") as source:
        source.write('#include <string>\nstd::string text(99, 0);\n#include "ring.c"\n')
    execute([PREFIX / "bin" / name, "-O2", "-Wall", "-Werror", "ring.cpp"]).ok()
    assert_runs()


def test_source_on_standard_input():
    oshcc("-x", "c", "-", stdin=RING.read_text()).ok()
    assert_runs()


def test_library_survives_as_needed_behind_an_archive():
    oshcc("-c", "ring.c").ok()
    execute(["ar", "rc", "libring.a", "ring.o"]).ok()
    oshcc("-Wl,--as-needed", "-L", ".", "-lring").ok()
    assert_runs()


def test_shared_object_finds_the_library_by_itself():
    plugin = ["-I", TESTS / "support", TESTS / "interop" / "plugin.c"]
    oshcc("-shared", "-fPIC", "-Wl,--no-undefined", *plugin, "-o", "job.so").ok()
    caller = "void run_job(long *); long word; int main(void) { run_job(&word); return word + 6; }"
    execute(["cc", "-x", "c", "-", "-x", "none", "./job.so"], stdin=caller).ok()
    assert execute(["env", "-i", "./a.out"]).status == 7


def test_maths_and_threads_need_no_flags():
    source = """#include <math.h>
        #ifndef _REENTRANT
        #error no -pthread
        #endif
        int main(int argc, char **argv) { return (int)cbrt(argc * 30.0); }"""
    oshcc("-xc", "-", stdin=source).ok()
    assert execute(["./a.out"]).status == 3


def test_static_library():
    oshcc("-static-libisoheap", "-O2", "-x", "c", "ring.c").ok()
    assert "libisoheap" not in execute(["ldd", "a.out"]).ok().out
    for layout, pes in ("2", 2), ("2+1", 3):
        assert run(os.path.abspath("a.out"), layout).ok().out == f"ring of {pes}\n"


@pytest.mark.parametrize("flag", ["-static", "--static", "-static-pie", "@static.rsp"])
def test_fully_static_link_is_refused_in_one_sentence(flag, tmp_path):
    (tmp_path / "static.rsp").write_text("-static\n")
    oshcc(flag, "-c", "ring.c").ok()
    result = oshcc(flag, "ring.o")
    (sentence,) = result.err.splitlines()
    assert result.status == 2 and sentence.startswith("oshcc: cannot link with -")
    assert "use -static-libisoheap" in sentence


@pytest.mark.parametrize("compiler", ["gcc", "clang"])
def test_makefile_for_open_mpi_gets_isoheap(compiler):
    flags = ["-Wl,--no-as-needed", "-loshmem", "-lmpi"]
    result = oshcc("ring.c", *flags, env={"ISOHEAP_CC": compiler}).ok()
    assert result.err.startswith("oshcc: ignoring -loshmem")
    loaded = execute(["ldd", "a.out"]).ok().out
    assert "libisoheap" in loaded and "libmpi" in loaded and "liboshmem" not in loaded
    assert run(os.path.abspath("a.out"), "2").ok().out == "ring of 2\n"


@pytest.mark.parametrize(
    "arguments, kept",
    [("-l oshmem", ""), ("-lsma", ""), ("-l:liboshmem.so.40", ""), ("/usr/lib/liboshmem.so", ""),
     ("lib/libsma.a", ""), ("-Xlinker -loshmem", ""), ("-Wl,-loshmem", ""),
     ("-Wl,-z,now,-loshmem,-lmpi", "-Wl,-z,now,-lmpi")],
)
def test_another_openshmem_library_is_left_out_however_it_is_named(arguments, kept):
    result = oshcc("-show", "ring.c", *arguments.split()).ok()
    assert shlex.split(result.out) == shown("-show", "ring.c", *kept.split())
    assert "another OpenSHMEM library" in result.err


@pytest.mark.parametrize(
    "arguments",
    ["-lsmart", "-o liboshmem.so", "-Wl,-soname,liboshmem.so", "-L/opt/oshmem", "-c -loshmem"],
)
def test_what_only_looks_like_another_library_is_kept(arguments):
    result = oshcc("-show", "ring.c", *arguments.split()).ok()
    assert f"ring.c {arguments}" in result.out and result.err == ""


def test_another_openshmem_library_in_a_response_file_is_refused(tmp_path):
    (tmp_path / "link.rsp").write_text("ring.c\n-loshmem\n")
    result = oshcc("@link.rsp")
    assert result.status == 2 and "-loshmem is another OpenSHMEM library" in result.err


@pytest.mark.parametrize("arguments", ["", "-v", "--version", "-dumpversion", "-o out", "-I ."])
def test_without_input_it_is_the_compiler(arguments):
    ours, theirs = oshcc(*arguments.split()), execute(["cc", *arguments.split()])
    assert (ours.status, ours.out, ours.err) == (theirs.status, theirs.out, theirs.err)


@pytest.mark.parametrize(
    "arguments, links",
    [
        ("ring.c -Xlinker -E", True),
        ("ring.c -o -c", True),
        ("-MD -MT -S ring.c", True),
        ("-shared -Wl,--whole-archive,libring.a,--no-whole-archive", True),
        ("-Xlinker ring.o", True),
        ("-Xlinker --version", False),
        ("@link.rsp", True),
        ("@compile.rsp", False),
        ("-M ring.c", False),
        ("-r ring.o", False),
        ("ring.h", False),
        ("-x c-header ring.c", False),
    ],
)
def test_tells_linking_from_other_steps(arguments, links, tmp_path):
    (tmp_path / "link.rsp").write_text("ring.o\n-o ring\n")
    (tmp_path / "compile.rsp").write_text('"-c" ring.c\n')
    assert ("-lisoheap" in shown("-show", *arguments.split())) == links


def test_compiler_errors_come_through():
    result = oshcc("-c", "-x", "c", "-", stdin="#error broken\n")
    assert result.status == 1 and "broken" in result.err


def test_show_prints_a_command_and_runs_nothing():
    command = oshcc("-show", "ring.c", "-o", "it's a $ring").ok().out
    assert os.listdir() == ["ring.c"]
    execute(["sh", "-c", command]).ok()
    assert_runs("./it's a $ring")
    assert set(shown("--showme:compile")) < set(shown("-show", "-c"))
    assert "-lisoheap" in shown("-show") and shown("--showme") == shown("-show")


def test_shown_flags_suffice_for_the_bare_compiler():
    execute(["cc", *shown("--showme:compile"), "-c", "ring.c"]).ok()
    execute(["cc", "ring.o", *shown("--showme:link")]).ok()
    assert_runs()


def test_unknown_query_is_refused():
    result = oshcc("--showme:everything")
    assert result.status == 2 and "compile, link or version" in result.err


def test_our_header_wins_over_open_mpis_even_from_a_system_folder():
    mpi = execute(["pkg-config", "--cflags", "ompi-c"]).ok().out.split()
    oshcc("-isystem", PREFIX / "include", *mpi, "ring.c").ok()
    assert_runs()


def test_compiler_comes_from_a_variable(tmp_path):
    assert shown("-show", env={"ISOHEAP_CC": "env gcc", "ISOHEAP_CXX": "no"})[:2] == ["env", "gcc"]
    cxx = execute([PREFIX / "bin/oshc++", "--version"], env={"ISOHEAP_CXX": "clang++"})
    assert "clang" in cxx.ok().out
    (tmp_path / "my cc").symlink_to(shutil.which("gcc"))
    oshcc("ring.c", env={"ISOHEAP_CC": str(tmp_path / "my cc")}).ok()
    assert_runs()


@pytest.mark.parametrize("compiler", ["no-such-compiler", " ", "oshcc", str(OSHCC)])
def test_unusable_compiler_is_reported(compiler):
    result = oshcc("ring.c", env={**ON_PATH, "ISOHEAP_CC": compiler}, timeout=60)
    assert result.status == 2 and "set ISOHEAP_CC" in result.err


def test_moved_installation_through_a_link_with_spaces_everywhere(tmp_path):
    moved = shutil.copytree(PREFIX, tmp_path / "new place", symlinks=True)
    (tmp_path / "my oshcc").symlink_to("new place/bin/oshcc")
    shutil.move("ring.c", "my ring.c")
    execute(["./my oshcc", "my ring.c", "-o", "my ring"]).ok()
    assert str(moved) in execute(["ldd", "my ring"]).ok().out
    assert execute([moved / "bin/oshrun", "-np", 2, "./my ring"]).ok().out == "ring of 2\n"


def test_under_make(tmp_path):
    (tmp_path / "Makefile").write_text("CFLAGS = -O2 -MMD\nring: ring.o\n-include ring.d\n")
    execute(["make", "CC=oshcc"], env=ON_PATH).ok()
    assert_runs("./ring")
    assert execute(["make", "--question", "CC=oshcc"], env=ON_PATH).status == 0


def test_under_autoconf(tmp_path):
    (tmp_path / "configure.ac").write_text(
        "AC_INIT([ring], [1])\nAC_PROG_CC\nAC_PROG_CPP\n"
        "AC_CHECK_HEADER([shmem.h], [], [AC_MSG_ERROR([no header])])\n"
        "AC_CHECK_FUNCS([shmem_init shmem_no_such_routine])\n"
        "AC_CONFIG_FILES([Makefile])\nAC_OUTPUT\n"
    )
    (tmp_path / "Makefile.in").write_text("CC = @CC@\nCFLAGS = @CFLAGS@\nring:\n")
    execute(["autoconf"]).ok()
    checks = execute(["./configure", "CC=oshcc"], env=ON_PATH).ok().out
    assert "shmem_init... yes" in checks and "shmem_no_such_routine... no" in checks
    execute(["make"], env=ON_PATH).ok()
    assert_runs("./ring")


def test_under_cmake(tmp_path):
    shutil.copy("ring.c", "ring.cpp")
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(ring C CXX)\n"
        "add_executable(c_ring ring.c)\nadd_executable(cxx_ring ring.cpp)\n"
    )
    execute(["cmake", "-B", "out"], env={**ON_PATH, "CC": "oshcc", "CXX": "oshc++"}).ok()
    execute(["cmake", "--build", "out"]).ok()
    assert_runs("out/c_ring")
    assert_runs("out/cxx_ring")
