"""The headers, the module, oshfort and the packages; and that C programs pay nothing for them."""

import re
import shlex
import shutil

import pytest
from fortran.programs import HERE, OSHFORT, needs_fortran
from harness import PREFIX, ROOT, execute, run

pytestmark = needs_fortran

CONSTANTS = """MAJOR_VERSION MINOR_VERSION MAX_NAME_LEN CMP_EQ CMP_NE CMP_GT CMP_GE CMP_LT CMP_LE
    SYNC_VALUE SYNC_SIZE BARRIER_SYNC_SIZE BCAST_SYNC_SIZE COLLECT_SYNC_SIZE REDUCE_SYNC_SIZE
    ALLTOALL_SYNC_SIZE ALLTOALLS_SYNC_SIZE REDUCE_MIN_WRKDATA_SIZE""".split()
# Between them they need the module, mpp/shmem.fh, both flags and the archive.
SOURCES = ["checks.f90", "endings.f90", "legacy.f"]


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in SOURCES:
        shutil.copy(HERE / name, name)


def libdir(prefix=PREFIX):
    return next(prefix.rglob("libisoheap.so")).parent


def assert_both_work(folder):
    assert run(folder / "legacy", "2").ok().out == "verified\n"
    assert execute([folder / "endings", "error"], cwd=folder).status == 1
    assert (folder / "newunit.0").read_text() == "kept"


@pytest.mark.parametrize("header", ["shmem.fh", "mpp/shmem.fh"])
@pytest.mark.parametrize("form", ["-ffixed-form", "-ffree-form", "-ffixed-line-length-132"])
def test_the_header_has_the_constants_of_c_in_any_form(header, form, tmp_path):
    names = [f"SHMEM_{name}" for name in CONSTANTS]
    lines = ["implicit none", f"include '{header}'", *(f"print *, {n}" for n in names), "end"]
    (tmp_path / "show.f").write_text("".join(f"      {line}\n" for line in lines))
    execute([OSHFORT, form, "-std=f95", "-Wall", "-Werror", "show.f"]).ok()
    (tmp_path / "show.c").write_text("#include <shmem.h>\n" + " ".join(names))
    in_c = execute([PREFIX / "bin/oshcc", "-E", "-P", "show.c"]).ok().out.split()[-len(names):]
    assert execute(["./a.out"]).ok().out.split() == [value.rstrip("L") for value in in_c]


def test_the_module_for_older_compilers_works_too(tmp_path):
    source = libdir() / "isoheap/fortran/shmem.F90"
    programs = ["checks.f90", HERE / "modern.f90"]
    execute([OSHFORT, "-U__GNUC__", "-fsyntax-only", source]).ok()  # found first, being here
    execute([OSHFORT, "-O2", *programs]).ok()
    assert "_desc_" not in execute(["nm", "a.out"]).ok().out
    assert run(tmp_path / "a.out", "3").ok().out == "verified\n"


def test_a_block_data_can_have_the_constants(tmp_path):
    (tmp_path / "sync.f90").write_text(
        "block data\nuse shmem\ninteger a(SHMEM_SYNC_SIZE)\ncommon /c/ a\n"
        "data a /SHMEM_SYNC_SIZE*SHMEM_CMP_NE/\nend\n"
        "integer a(16)\ncommon /c/ a\nprint *, sum(a)\nend\n"
    )
    execute([OSHFORT, "sync.f90"]).ok()
    assert execute(["./a.out"]).ok().out.split() == ["32"]


@pytest.mark.parametrize(
    "call, complaint",
    [
        ("shmem_integer_put(x, i, 1, 0)", "Type mismatch in argument .dest"),
        ("shmem_logical_put(i, i, 1, 0)", "Type mismatch in argument .dest"),
        ("shmem_putmem(x, x, 1_8, 0)", "Type mismatch in argument .nelems"),
        ("shmem_put8(x, x, 1)", "Missing actual argument for argument .pe"),
        ("shmem_int8_add(wide, 1, 0)", "Type mismatch in argument .value"),
        ("shmem_real8_sum_to_all(x, x, 1, 0, 0, 1, x, i)", "Type mismatch in argument .dest"),
        ("shmem_real_get(1.0, x, 1, 0)", "Non-variable expression"),
        ("shmem_team_destroy(0)", "Type mismatch in argument .team"),
    ],
)
def test_the_module_rejects_a_wrong_argument(call, complaint, tmp_path):
    text = f"use shmem\ninteger i(16)\ninteger(8) wide\nreal x(16)\ncall {call}\nend\n"
    (tmp_path / "wrong.f90").write_text(text)
    result = execute([OSHFORT, "-c", "wrong.f90"])
    assert result.status != 0 and re.search(f"Error: {complaint}", result.err), result.err


@pytest.mark.parametrize("name", ["oshfort", "oshf90", "oshf77"])
def test_each_name_of_the_wrapper_works_in_a_moved_installation(name, tmp_path):
    moved = shutil.copytree(PREFIX, tmp_path / "new place", symlinks=True)
    wrapper = moved / "bin" / name
    assert execute([wrapper, "-c", "checks.f90", "endings.f90"]).ok().err == ""
    execute([wrapper, "checks.o", "endings.o", "-o", "endings"]).ok()
    execute([wrapper, "legacy.f", "-o", "legacy"]).ok()
    assert str(PREFIX) not in execute([wrapper, "-show"]).ok().out
    assert_both_work(tmp_path)


def test_the_wrapper_warns_of_other_sizes_and_refuses_other_names():
    warned = execute([OSHFORT, "-fdefault-real-8", "-c", "checks.f90"]).ok()
    assert "warning: -fdefault-real-8 does not change the SHMEM routines" in warned.err
    refused = execute([OSHFORT, "-fno-underscoring", "legacy.f"])
    assert refused.status == 2 and "-fno-underscoring changes how routines are named" in refused.err


def test_pkg_config(tmp_path):
    env = {"PKG_CONFIG_LIBDIR": str(libdir() / "pkgconfig"), "PKG_CONFIG_PATH": ""}
    flags = shlex.split(
        execute(["pkg-config", "--cflags", "--libs", "isoheap-fortran"], env=env).ok().out
    )
    execute(["gfortran", "checks.f90", "endings.f90", *flags, "-o", "endings"]).ok()
    execute(["gfortran", "legacy.f", *flags, "-o", "legacy"]).ok()
    assert_both_work(tmp_path)


def test_cmake(tmp_path):
    (tmp_path / "CMakeLists.txt").write_text(
        "cmake_minimum_required(VERSION 3.13)\nproject(programs Fortran)\n"
        "find_package(isoheap REQUIRED COMPONENTS Fortran)\nlink_libraries(isoheap::fortran)\n"
        "add_executable(legacy legacy.f)\nadd_executable(endings checks.f90 endings.f90)\n"
    )
    execute(["cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={PREFIX}"]).ok()
    execute(["cmake", "--build", "out"]).ok()
    assert_both_work(tmp_path / "out")


def meson_project(folder):
    (folder / "meson.build").write_text(
        "project('programs', 'fortran')\nisoheap = dependency('isoheap-fortran')\n"
        "executable('legacy', 'legacy.f', dependencies: isoheap)\n"
        "executable('endings', 'checks.f90', 'endings.f90', dependencies: isoheap)\n"
    )


def test_meson_subproject(tmp_path):
    meson_project(tmp_path)
    ignored = shutil.ignore_patterns("build*", ".git", ".deps")
    shutil.copytree(ROOT, tmp_path / "subprojects" / "isoheap", ignore=ignored)
    (tmp_path / "subprojects" / "isoheap.wrap").write_text(
        "[wrap-file]\n[provide]\ndependency_names = isoheap-fortran\n"
    )
    execute(["meson", "setup", "out", "-Dbuildtype=plain", "--wrap-mode=forcefallback"]).ok()
    execute(["ninja", "-C", "out", "legacy", "endings"], timeout=600).ok()
    assert_both_work(tmp_path / "out")


def test_the_library_needs_no_fortran_runtime():
    needed = execute(["ldd", libdir() / "libisoheap.so"]).ok().out
    assert "libpmix" in needed and "gfortran" not in needed and "quadmath" not in needed


def test_a_build_that_insists_on_fortran_needs_a_compiler():
    result = execute(["meson", "setup", "out", ROOT, "-Dfortran=enabled"], {"FC": "no-such"})
    assert result.status != 0 and "no-such" in result.out
