"""Holds the library and its headers against the standard's list of names, and calls every one."""

import functools
import re

import pytest
from api.generate import generate
from api.names import CACHE_ROUTINES, CONSTANTS, FUNCTIONS, GENERICS, TYPES
from harness import PREFIX, SCRATCH, TESTS, build, execute, run

ROUTINES = {**FUNCTIONS, **CACHE_ROUTINES}
EXTENSIONS = {
    "shmemx_alltoallv",
    "shmemx_device_ptr",
    *(f"shmemx_am_{verb}" for verb in ("create", "send", "poll", "drain", "destroy")),
    "shmemx_forall",
    "shmemx_forall_stop",
    "shmemx_heap_info",
    "shmemx_init_with",
    "shmemx_team_world",
    "shmemx_team_shared",
    "shmemx_ctx_default",
    "shmemx_wtime",
    "shmemx_req_test",
    "shmemx_req_wait",
    *(name.replace("shmem_", "shmemx_") + "_nb" for name in FUNCTIONS
      if re.search(r"(_broadcast|_alltoall|(broadcast|alltoall)mem|_reduce|team_sync)$", name)),
    "shmemx_signal_wait_until_timed",
    *(name.replace("shmem_", "shmemx_") + "_timed" for name in FUNCTIONS
      if re.fullmatch(r"shmem_\w+_wait_until", name)),
    "shmem_swap",
}
HANDLES = [name for name in CONSTANTS if re.search("_(WORLD|SHARED|DEFAULT|INVALID)$", name)]


def symbols(path, *flags):
    """Maps each dynamic symbol, less its version, to the words that nm prints before it."""
    lines = execute(["nm", "--dynamic", *flags, path]).ok().out.splitlines()
    return {line.split()[-1].partition("@")[0]: line.split()[:-1] for line in lines}


@pytest.fixture(scope="module")
def exported():
    (library,) = PREFIX.glob("lib*/**/libisoheap.so")
    return symbols(library, "--defined-only")


def compile_lines(name, lines, *flags):
    (SCRATCH / name).write_text("\n".join(lines) + "\n")
    return build(SCRATCH / name, *flags)


def test_the_list_is_whole():
    assert [len(names) for names in (FUNCTIONS, GENERICS, CONSTANTS, TYPES)] == [1788, 73, 54, 4]


def test_exports_are_the_api_and_nothing_else(exported):
    short_waits = {
        f"shmemx_{type_name}_{verb}_{which}{vector}"
        for type_name in ("short", "ushort")
        for verb in ("wait_until", "test")
        for which in ("all", "any", "some")
        for vector in ("", "_vector")
    }
    functions = {*ROUTINES, *short_waits, *EXTENSIONS}
    others = {"isoheap_fast", "isoheap_contexts", "PMIx_Initialized", "mlockall", "_Fork"}
    others |= {"isoheap_atomics_left", "pthread_create", "thrd_create"}
    # tests/fortran has the names that end in _, tests/neighbours the ways to exit and exec, and
    # only libisoheap_race calls the others.
    elsewhere = "_$|^_[eE]xit$|^f?exec[lv]|^daemon$|^close(from|_range)$|^isoheap_race_"
    in_c = {name for name in exported if not re.search(elsewhere, name)}
    assert in_c == {*functions, *(f"p{name}" for name in functions), *others}


def test_names_that_stand_for_another_vendor_are_absent(exported):
    headers = "".join(path.read_text() for path in (PREFIX / "include").rglob("*.h"))
    assert "shmemx_team_alltoallv" not in {*exported, *re.findall(r"\w+", headers)}


def test_every_function_is_a_weak_alias_of_its_twin(exported):
    for name in [*ROUTINES, *EXTENSIONS]:
        address, binding = exported[name]
        assert (binding, exported[f"p{name}"]) == ("W", [address, "T"]), name


@pytest.mark.parametrize("header, prefix", [("shmem.h", ""), ("pshmem.h", "p")])
def test_every_function_is_declared_with_its_exact_type(header, prefix):
    lines = [f"#include <{header}>"]
    for name, signature in ROUTINES.items():
        same = f"__builtin_types_compatible_p(__typeof__({prefix}{name}), {signature})"
        lines.append(f'_Static_assert({same}, "{prefix}{name}");')
    compile_lines(f"types_{prefix}.c", lines, "-c")


def test_constants_and_types_have_the_properties_that_the_standard_gives():
    lines = ["#include <shmem.h>", *(f"{name} a_{name};" for name in TYPES)]
    for name in CONSTANTS:
        if name in HANDLES:
            lines.append(f"shmem_{name.split('_')[1].lower()}_t a_{name} = {name};")
        elif name.endswith("VENDOR_STRING"):
            lines.append(f'_Static_assert(sizeof("" {name}) <= SHMEM_MAX_NAME_LEN, "{name}");')
        else:
            lines.append(f'_Static_assert({name} == {name.lstrip("_")}, "{name}");')
    lines.append((TESTS / "api" / "constants.h").read_text())
    compile_lines("constants.c", lines, "-c")


@functools.lru_cache(maxsize=None)
def caller(language, optimization):
    """The program that calls everything, and the names that its generated part calls."""
    text, called = generate()
    source = SCRATCH / f"routines.{language}"
    source.write_text(text)
    wrapper, standard = ("oshcc", "c11") if language == "c" else ("oshc++", "c++11")
    flags = [optimization, "-g0", f"-std={standard}", "-I", TESTS / "api"]
    checks = [build(f"api/{name}.c", "-c") for name in ("one_sided", "waits", "collectives")]
    callers = [build(f"api/{name}.c", "-c", optimization) for name in ("main", "singles")]
    return build(source, *flags, *checks, *callers, wrapper=wrapper), called


def test_no_name_is_left_uncalled():
    program, called = caller("c", "-O0")
    assert set(ROUTINES) - set(symbols(program, "--undefined-only")) == set()
    assert {name for name, kind in called if kind == "generic"} == set(GENERICS)


@pytest.mark.parametrize("language, optimization, layout", [
    ("c", "-O0", "3"), ("c", "-O0", "2+1"), ("c", "-O2", "3"), ("c", "-O2", "2+1"),
    ("cc", "-O2", "3"),  # C++ differs only in its headers
])
def test_every_call_gives_the_right_result(language, optimization, layout):
    program, called = caller(language, optimization)
    result = run(program, layout)
    assert result.status == 42, result.err
    reports = sorted(line for line in result.out.splitlines() if line.startswith("PE"))
    assert reports == [f"PE {pe} checked {len(called)} routines" for pe in range(3)]
