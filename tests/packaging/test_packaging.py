"""Every way to get the library and build against it, outside the checkout.

Two tests build the library anew, without optimisation to save time: from a release tarball, and as
a subproject fetched from a git URL.
"""

import os
import re
import shlex
import shutil

import pytest
from harness import PREFIX, ROOT, TESTS, execute, run


@pytest.fixture(autouse=True)
def in_scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copy(TESTS / "interop" / "ring.c", "ring.c")


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    """A git repository of the sources as they are now, committed or not."""
    folder = tmp_path_factory.mktemp("repository")
    git = ["git", "--git-dir", folder / ".git", "--work-tree", ROOT, "-c", "user.name=Test",
           "-c", "user.email=test@example.org", "-c", "commit.gpgsign=false"]
    execute(["git", "init", folder]).ok()
    execute([*git, "add", "--all"], cwd=ROOT).ok()
    execute([*git, "commit", "--no-verify", "--message", "Snapshot"], cwd=ROOT).ok()
    execute(["git", "reset", "--hard"], cwd=folder).ok()
    return folder


def libdir(prefix=PREFIX):
    return next(prefix.rglob("libisoheap.so")).parent


def pkg_config(*arguments, prefix=PREFIX):
    """With no other packages in sight, as on a machine without our dependencies' headers."""
    env = {"PKG_CONFIG_LIBDIR": str(libdir(prefix) / "pkgconfig"), "PKG_CONFIG_PATH": ""}
    return shlex.split(execute(["pkg-config", *arguments, "isoheap"], env=env).ok().out)


def assert_runs(program, shared=True):
    assert ("libisoheap.so" in execute(["ldd", program]).ok().out) == shared
    assert run(os.path.abspath(program), "2").ok().out == "ring of 2\n"


def test_the_readme_installs_from_a_tarball_and_the_sources_can_go(repository, tmp_path):
    execute(["meson", "setup", "dist", repository]).ok()
    execute(["meson", "dist", "-C", "dist", "--no-tests"]).ok()
    (tarball,) = (tmp_path / "dist" / "meson-dist").glob("isoheap-*.tar.xz")
    shutil.unpack_archive(tarball, "unpacked")
    (sources,) = (tmp_path / "unpacked").iterdir()

    prefix = tmp_path / "my home" / "isoheap"
    (script,) = re.findall("```sh\n(.*?)```", (ROOT / "README.md").read_text(), re.S)
    env = {"HOME": str(prefix.parent), "CFLAGS": "-O0"}
    output = execute(["bash", "-ec", script], env, cwd=sources, timeout=600).ok().out
    assert len(re.findall(r"PE \d of 4 received", output)) == 4
    shutil.rmtree(sources)

    execute([prefix / "bin/oshcc", "-O2", "ring.c"]).ok()
    assert str(prefix) in execute(["ldd", "a.out"]).ok().out
    assert execute([prefix / "bin/oshrun", "-np", 3, "./a.out"]).ok().out == "ring of 3\n"
    (version,) = pkg_config("--modversion", prefix=prefix)
    assert version in execute([prefix / "bin/isoheap-info", "--version"]).ok().out

    execute(["cc", "ring.c", *pkg_config("--cflags", "--libs", prefix=prefix), "-o", "ring"]).ok()
    assert_runs("ring")


def test_meson_subproject_from_a_git_url_without_gfortran(repository, tmp_path, monkeypatch):
    monkeypatch.setenv("FC", "no-such-compiler")
    (tmp_path / "subprojects").mkdir()
    (tmp_path / "subprojects" / "isoheap.wrap").write_text(
        f"[wrap-git]\nurl = {repository.as_uri()}\nrevision = HEAD\n"
        "[provide]\ndependency_names = isoheap\nprogram_names = oshrun\n"
    )
    (tmp_path / "meson.build").write_text(
        "project('ring', 'c')\n"
        "ring = executable('ring', 'ring.c', dependencies: dependency('isoheap'))\n"
        "executable('static', 'ring.c', dependencies: dependency('isoheap', static: true))\n"
        "test('ring', find_program('oshrun'), args: ['-np', '3', ring])\n"
    )
    prefix = tmp_path / "prefix"
    options = ["--wrap-mode=forcefallback", f"--prefix={prefix}"]
    execute(["meson", "setup", "default", *options]).ok()
    assert " -O3 " in (tmp_path / "default" / "compile_commands.json").read_text()
    execute(["meson", "setup", "build", *options, "-Dbuildtype=plain"]).ok()
    log = execute(["meson", "test", "-C", "build", "--verbose"], timeout=600).ok().out
    assert "ring of 3" in log and "subprojects/isoheap/tools/wrappers/oshrun" in log

    execute(["meson", "install", "-C", "build"], timeout=600).ok()
    assert_runs("build/static", shared=False)
    shutil.rmtree("build")
    shutil.rmtree("subprojects")
    execute([prefix / "bin/oshcc", "ring.c"]).ok()
    assert_runs("a.out")
    result = execute([prefix / "bin/oshf90", "legacy.f"])
    assert result.status == 2 and "built without Fortran" in result.err


def test_pkg_config_for_the_static_library():
    libraries = pkg_config("--static", "--libs")
    libraries[libraries.index("-lisoheap")] = "-l:libisoheap.a"
    execute(["cc", *pkg_config("--cflags"), "ring.c", *libraries]).ok()
    assert_runs("a.out", shared=False)


def test_meson_can_link_the_installed_static_library(tmp_path):
    (tmp_path / "meson.build").write_text(
        "project('ring', 'c')\n"
        "executable('ring', 'ring.c', dependencies: dependency('isoheap', static: true))\n"
    )
    execute(["meson", "setup", "out", f"--pkg-config-path={libdir() / 'pkgconfig'}"]).ok()
    execute(["meson", "compile", "-C", "out"]).ok()
    assert_runs("out/ring", shared=False)


def cmake_project(folder, version):
    (folder / "CMakeLists.txt").write_text(
        f"cmake_minimum_required(VERSION 3.13)\nproject(ring C)\n"
        f"find_package(isoheap {version} REQUIRED)\nfind_package(isoheap REQUIRED)\n"
        "add_executable(ring ring.c)\ntarget_link_libraries(ring isoheap::isoheap)\n"
        "add_executable(static ring.c)\ntarget_link_libraries(static isoheap::isoheap_static)\n"
        "enable_testing()\nadd_test(NAME ring COMMAND isoheap::oshrun -np 3 $<TARGET_FILE:ring>)\n"
    )


def test_cmake_package_of_a_moved_installation(tmp_path):
    moved = shutil.copytree(PREFIX, tmp_path / "new place", symlinks=True)
    cmake_project(tmp_path, *pkg_config("--modversion"))
    execute(["cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={moved}"]).ok()
    execute(["cmake", "--build", "out"]).ok()
    assert str(moved) in execute(["ldd", "out/ring"]).ok().out
    assert "ring of 3" in execute(["ctest", "--verbose"], cwd="out").ok().out
    assert_runs("out/static", shared=False)


def test_modulefile_and_pkg_config_of_a_moved_installation(tmp_path):
    moved = shutil.copytree(PREFIX, tmp_path / "moved", symlinks=True)
    script = (f". /usr/share/modules/init/bash; module use {moved}/share/modulefiles\n"
              "module load isoheap; cc ring.c $(pkg-config --cflags --libs isoheap)\n"
              "command -v oshrun; man -w oshrun; ldd a.out")
    oshrun, page, *rest = execute(["bash", "-ec", script]).ok().out.split("\n")
    assert (oshrun, page) == (f"{moved}/bin/oshrun", f"{moved}/share/man/man1/oshrun.1")
    assert any(f"libisoheap.so.1 => {moved}/" in line for line in rest)


def test_cmake_package_refuses_to_stand_in_for_a_later_version(tmp_path):
    cmake_project(tmp_path, "0.999")
    result = execute(["cmake", "-B", "out", f"-DCMAKE_PREFIX_PATH={PREFIX}"])
    assert result.status != 0 and "not accepted" in result.err


def test_every_command_has_a_manual_page_that_formats_cleanly():
    for name in ["isoheap", *(path.name for path in (PREFIX / "bin").iterdir())]:
        page = execute(["man", "--warnings", "-M", PREFIX / "share/man", name]).ok()
        assert name in page.out and page.err == ""
