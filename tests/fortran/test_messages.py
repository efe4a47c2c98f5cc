"""Mistakes are reported in Fortran's terms, and a job that is ended keeps its Fortran output."""

import re

import pytest
from fortran.programs import HERE, STRICT, build, needs_fortran
from harness import execute, run

pytestmark = needs_fortran

CHECKED = {"ISOHEAP_CHECK": "1", "ISOHEAP_DEADLOCK_TIMEOUT": "1", "SHMEM_SYMMETRIC_SIZE": "64M"}
MISTAKES = {
    "pe": "shmem_integer_put: PE 7 is out of range",
    "stack": "shmem_put4: dest .* is on the stack; .*COMMON, SAVE",
    "count": "shmem_get8: the size of source .* negative",
    "stride": r"shmem_iput64: the strides are -3 \(dst\) and 1 \(sst\); each must be at least 1",
    "overrun": "shmem_integer_get: .*40-byte block",
    "gaps": "shmem_integer_get_nbi: source .* is not symmetric.* section with gaps",
    "component": "shmem_integer_put: dest .* is not symmetric.* section with gaps",
    "reduced_component": "shmem_int4_sum_to_all: source .* is not symmetric.* section with gaps",
    "remote_gaps": "shmem_put32: dest .* is not symmetric.* section with gaps",
    "reduced_gaps": "shmem_int4_sum_to_all: dest .* is not symmetric.* section with gaps",
    "twice": "shmem_set_lock: this PE already holds the lock",
    "unheld": "shmem_clear_lock: this PE does not hold the lock",
    "hoard": "shmem_set_lock: this PE holds at least 4096 Fortran locks",
    "length": r"shpalloc: length is 0 \(error -1\)",
    "memory": r"shpclmove: .* no room for 1073741824 words \(error -2\)",
    "inside": r"shpdeallc: addr .* is not the start of its block \(error -5\)",
}


def make_mistake(name, layout="alone", env=CHECKED):
    result = run(build("mistakes.f90", "-Wall", "-Werror"), layout, name, env=env)
    assert result.status == 1, result.err
    return result.err


def place_of(name):
    lines = (HERE / "mistakes.f90").read_text().splitlines()
    (number,) = [i for i, line in enumerate(lines, start=1) if line.endswith(f"! {name}")]
    return f"mistakes.f90:{number}\n"


@pytest.mark.parametrize("name", MISTAKES)
def test_the_checker_names_the_routine_and_the_line(name):
    message = make_mistake(name)
    assert re.search(MISTAKES[name], message) and place_of(name) in message, message


@pytest.mark.parametrize("name", ["component", "reduced_component"])
def test_a_component_section_is_not_taken_for_symmetric(name):
    assert re.search(MISTAKES[name], make_mistake(name, "2+1", env={}))


def test_messages_name_the_routine_without_the_checker():
    assert "shmem_quiet: called before shmem_init" in make_mistake("early", env={})
    assert re.search(MISTAKES["pe"], make_mistake("pe", "2", env={}))
    crossed = make_mistake("crossed", "2", env={})
    assert "PE 0 calls shmem_barrier_all" in crossed and "PE 1 calls shpdeallc" in crossed


@pytest.mark.parametrize("name", ["deadlock1", "deadlock3"])
def test_a_deadlock_names_the_holder_of_a_lock(name):
    report = make_mistake(name, "2")
    assert re.search("PE 0 waits in shmem_set_lock .*, held by PE 1\n", report), report
    assert place_of("deadlock") in report


def assert_files_are_whole(folder, pes):
    for pe in range(pes):
        for kind in ("numbered", "newunit", "stream"):
            assert (folder / f"{kind}.{pe}").read_text().strip() == "kept", (kind, pe)


@pytest.mark.parametrize("layout", ["3", "2+1"])
@pytest.mark.parametrize(
    "how, status", [("global_exit", 7), ("error", 1), ("error_in_print", 1), ("stop", 7)]
)
def test_buffered_output_survives(how, status, layout, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    result = run(build("endings.f90", *STRICT), layout, how)
    assert result.status == status, result.err
    assert sorted(result.out.splitlines()) == [f"printed by {pe}" for pe in range(3)]
    assert_files_are_whole(tmp_path, 3)


@pytest.mark.parametrize("flags", [(), ("-static-libisoheap", "-static-libgfortran")])
@pytest.mark.parametrize("how", ["global_exit", "error", "finalized"])
def test_standard_output_survives_in_a_file(how, flags, tmp_path):
    program = build("endings.f90", *STRICT, *flags)
    assert execute(["sh", "-c", 'exec "$@" >out', "sh", program, how], cwd=tmp_path).status != 0
    assert (tmp_path / "out").read_text() == "printed by 0\n"
    assert_files_are_whole(tmp_path, 1)


def test_the_checker_warns_of_a_psync_in_fortrans_terms():
    result = run(build("mistakes.f90", "-Wall", "-Werror"), "alone", "psync", env=CHECKED).ok()
    assert "shmem_barrier: warning: pSync(16) is 4" in result.messages[0]
