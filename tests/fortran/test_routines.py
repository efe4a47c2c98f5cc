"""Every routine of the Fortran interface does its job, with the header and with the module."""

import functools
import json
import re

import harness
import pytest
from fortran import families
from fortran.programs import HERE, STRICT, build, needs_fortran
from harness import PREFIX, ROOT, SCRATCH, execute, run

pytestmark = needs_fortran

SMALL_HEAP = {"SHMEM_SYMMETRIC_SIZE": "64M"}
CONFIGURATIONS = {
    "alone": ("alone", {}),
    "3": ("3", {}),
    "2+1": ("2+1", {}),
    "2+2": ("2+2", {}),
    "checked": ("3", {"ISOHEAP_CHECK": "1"}),
}
OLDER_NAMES = ["my_pe", "num_pes", "shmem_put"]


def families_program(use_module):
    source = SCRATCH / f"families_{use_module}.f90"
    source.write_text(families.program(use_module))
    return build(source)


PROGRAMS = {
    "families-header": functools.partial(families_program, False),
    "families-module": functools.partial(families_program, True),
    "singles-header": lambda: build("singles.F90", "-O2"),
    "singles-module": lambda: build("singles.F90", "-DMODULE", *STRICT),
    "temporaries-header": lambda: build("temporaries.F90", "-O2"),
    "temporaries-module": lambda: build("temporaries.F90", "-DMODULE", *STRICT),
    "sections": lambda: build("sections.f90", *STRICT),
    "sections-unoptimised": lambda: build("sections.f90", "-O0"),
    "locks": lambda: build("locks.f90", *STRICT),
    "legacy": lambda: build("legacy.f", "-O2"),
    "modern": lambda: build("modern.f90", *STRICT),
    "mixed": lambda: build("mixed.f90", harness.build("fortran/mixed.c", "-c"), *STRICT),
    "example": lambda: build("../../examples/heat.f90", "-std=f2018", "-Wextra", *STRICT),
}


def symbols(path, which):
    lines = execute(["nm", "--dynamic", which, path]).ok().out.splitlines()
    return {line.split()[-1] for line in lines}


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_program_verifies_its_results(name, configuration):
    layout, env = CONFIGURATIONS[configuration]
    result = run(PROGRAMS[name](), layout, env={**SMALL_HEAP, **env}).ok()
    assert result.out.endswith("verified\n")


@pytest.mark.parametrize("name", ["locks", "mixed"])
def test_locks_queue_in_a_list_on_one_host(name):
    assert run(PROGRAMS[name](), "9").ok().out == "verified\n"


@pytest.mark.parametrize("layout", ["alone", "3", "2+1"])
def test_threads_share_locks(layout):
    assert run(build("threads.f90", "-fopenmp", *STRICT), layout).ok().out == "verified\n"


def test_the_program_in_the_manual_works(tmp_path):
    (text,) = re.findall("```fortran\n(.*?)```", (ROOT / "docs/fortran.md").read_text(), re.S)
    (tmp_path / "ring.f90").write_text(text)
    lines = run(build(tmp_path / "ring.f90", *STRICT), "3").ok().out.splitlines()
    assert sorted(lines) == ["PE 0 received 2", "PE 1 received 0", "PE 2 received 1"]


def test_the_programs_call_every_routine():
    called = set()
    for name in ("families-header", "singles-module", "locks", "legacy"):
        called |= symbols(PROGRAMS[name](), "--undefined-only")
    assert len(set(families.ROUTINES)) == 169
    assert [name for name in families.ROUTINES + OLDER_NAMES if f"{name}_" not in called] == []


def test_the_symbols_are_the_standards_and_have_twins():
    exported = symbols(next(PREFIX.rglob("libisoheap.so")), "--defined-only")
    fortran = {name for name in exported if name.endswith("_")}
    assert {name.removesuffix("_").removesuffix("_desc") for name in fortran} == {
        twin + name for twin in ("", "p")
        for name in [*families.ROUTINES, *OLDER_NAMES, "shmemx_forall", "shmemx_forall_stop"]
    }


@pytest.mark.parametrize("layout, flags, mapped", [
    ("3", (), "T"), ("1+1", (), "F"), ("3", ("-fopenmp",), "T"),  # whose idle threads do no harm
])
def test_static_storage_is_symmetric_and_mapped_on_a_node(layout, flags, mapped):
    kinds = ["module", "initialized", "blank", "named", "data", "save"]
    idle = {"OMP_WAIT_POLICY": "passive"}
    lines = run(build("storage.f90", *STRICT, *flags), layout, env=idle).ok().out.splitlines()
    assert lines == [f"{kind} {mapped}" for kind in kinds]


@pytest.mark.parametrize("name", ["families-header", "families-module"])
def test_the_profile_counts_calls_under_their_fortran_names(name, tmp_path):
    run(PROGRAMS[name](), "3", env={"ISOHEAP_PROFILE": tmp_path / "run.json"}).ok()
    rows = {row["name"]: row for row in json.loads((tmp_path / "run.json").read_text())["routines"]}
    assert set(families.MEMBERS) <= set(rows) <= set(families.ROUTINES)
    assert (rows["shmem_put8"]["calls"], rows["shmem_put8"]["bytes"]) == (3, 3 * 3 * 8)


def test_a_routine_that_both_languages_call_has_one_row_in_the_profile(tmp_path):
    run(PROGRAMS["mixed"](), "3", env={"ISOHEAP_PROFILE": tmp_path / "run.json"}).ok()
    rows = json.loads((tmp_path / "run.json").read_text())["routines"]
    assert [row["calls"] for row in rows if row["name"] == "shmem_barrier_all"] == [3 * 3]


def test_a_tool_can_wrap_a_routine(tmp_path):
    tool = tmp_path / "tool.f90"
    tool.write_text("subroutine start_pes(n)\nprint '(a)', 'wrapped'\ncall pstart_pes(n)\nend\n")
    assert run(build(HERE / "legacy.f", tool), "alone").ok().out == "wrapped\nverified\n"
