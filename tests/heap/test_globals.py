"""Global and static variables in shared memory."""

import platform

import pytest
from harness import build, execute, run
from heap.jobs import agreed, job, unshare

MEDIUM = pytest.mark.skipif(platform.machine() != "x86_64", reason="an x86-64 code model")


@pytest.mark.parametrize("flags", [
    "-fPIE -pie",
    "-fno-PIE -no-pie",
    "-Wl,-z,norelro",
    "-Wl,-z,now -Wl,--build-id=none",
    "-fsanitize=address",
    pytest.param("-mcmodel=medium", marks=MEDIUM),
    pytest.param("-mcmodel=medium -fno-PIE -no-pie", marks=MEDIUM),
])
def test_a_neighbours_statics_have_pointers(flags):
    assert run(build("heap/globals.c", *flags.split()), "3", "mapped").ok().messages == []


@pytest.mark.parametrize("flags", ["-fPIE -pie", pytest.param("-mcmodel=medium", marks=MEDIUM)])
@pytest.mark.parametrize("layout, env", [("2+1", {}), ("2", {"ISOHEAP_SHARE_GLOBALS": "0"})])
def test_statics_that_are_not_mapped_are_still_reached(layout, env, flags):
    assert run(build("heap/globals.c", *flags.split()), layout, env=env).ok().messages == []


def test_statics_stay_private_if_a_thread_may_be_writing_them():
    assert run(build("heap/early_thread.c"), "2").ok().messages == []


@pytest.mark.parametrize("arguments", [[], ["with a handler"]])
def test_statics_are_shared_if_other_threads_cannot_wake(arguments):
    assert run(build("heap/idle_thread.c"), "3", *arguments).ok().messages == []


@pytest.mark.parametrize("flags", ["-fPIE -pie", "-fno-PIE -no-pie"])
def test_fork_and_system_leave_statics_intact_and_a_vast_bss_empty(flags):
    assert run(build("heap/forks.c", *flags.split()), "2").ok().messages == []


def test_the_same_holds_for_neighbours_in_other_user_namespaces():
    program = build("heap/forks.c", "-fPIE", "-pie")
    assert execute(job("2", *unshare("--user"), program)).ok().messages == []


@pytest.mark.parametrize("extra", [2, 100000])
def test_different_executables_share_the_heap_but_not_statics(extra):
    usual, odd = build("heap/programs.c"), build("heap/programs.c", f"-DEXTRA={extra}")
    result = execute(job("2", usual, ":", "-n", "1", odd))
    assert agreed(result, "pointer") and agreed(result, "mapped")
    assert result.messages == []


BUILDS = ["-O2", "-O0 -fno-PIE -no-pie", "-fno-plt", "-static-libisoheap"]


def sharing(*flags, layout="3"):
    result = run(build("heap/private_pages.c", *flags), layout, timeout=30)
    if result.status == 77:
        pytest.skip("this kernel refuses io_uring")
    assert result.ok().messages == []
    return result.out.strip()


@pytest.mark.parametrize("flags", BUILDS)
def test_harmless_calls_of_mmap_and_syscall_leave_statics_shared(flags):
    assert sharing(*flags.split()) == "shared"


@pytest.mark.parametrize("way, flags", [
    *((way, flags) for way in ("ADVISES", "ADVISES_BY_NUMBER", "MAPS_AFTER") for flags in BUILDS),
    ("ADVISES_BY_NUMBER", "-DTAIL_CALL -fno-plt"),
    *((way, "") for way in (
        "CLONES", "CLONES_BY_NUMBER", "MAPS_BEFORE", "MAPS_PRIVATELY_BEFORE", "PINS", "REMAPS",
        "ATTACHES")),
])
def test_statics_stay_private_if_the_program_could_tell(way, flags):
    assert sharing(f"-D{way}", *flags.split()) == "private"


@pytest.mark.parametrize("before, flags, expected", [
    ((), (), "shared"), (("-lisoheap",), (), "private"), ((), ("-static-libisoheap",), "private"),
])
def test_a_librarys_fork_handler_writes_only_the_childs_variables(before, flags, expected):
    library = build("heap/early_handler.c", "-DLIBRARY", "-shared", "-fPIC", "-Wl,--as-needed")
    program = build("heap/early_handler.c", *before, library, *flags)
    assert run(program, "3").ok().out.strip() == expected


def test_so_does_that_of_a_program_that_loads_the_library_later():
    plug_in = build("heap/early_handler.c", "-DPLUG_IN", "-shared", "-fPIC")
    program = build("heap/early_handler.c", "-DLOADS", "-Wl,--as-needed")
    assert run(program, "2+1", plug_in).ok().out.strip() == "private"


def test_statics_stay_private_if_a_library_of_the_programs_could():
    library = build("heap/private_pages.c", "-DADVISES", "-shared", "-fPIC")
    assert sharing("-DLIBRARY_ADVISES", library, layout="2+1") == "private"
