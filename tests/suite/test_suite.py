"""Runs each program of tests/suite on every layout and in every mode.

A suite program is a correct OpenSHMEM program for any number of PEs that checks its own results,
so the library must have nothing to say about it.
"""

import pytest
from harness import TESTS, build, run

PROGRAMS = sorted(path.stem for path in (TESTS / "suite").glob("*.c"))
# The others cannot tell one launcher, or one kind of mapped segment, from another.
STARTING_AND_MAPPING = ["allocation_is_symmetric", "init_nests_and_repeats",
                        "start_pes_finalizes_at_exit", "transfers_keep_every_byte"]

CONFIGURATIONS = {
    "alone": ("alone", {}),
    "2": ("2", {}),
    "3": ("3", {}),
    "5": ("5", {}),
    "2+1": ("2+1", {}),
    "3+1+2-cyclic": ("3+1+2/cyclic", {}),
    "unbatched": ("2+1", {"ISOHEAP_BATCH": "0"}),
    "checked": ("3", {"ISOHEAP_CHECK": "1"}),
    "checked-2+1": ("2+1", {"ISOHEAP_CHECK": "1"}),
    "ucx": ("3", {"ISOHEAP_SEGMENT": "ucx"}),
    "private-globals": ("3", {"ISOHEAP_SHARE_GLOBALS": "0"}),
}


@pytest.mark.parametrize("configuration", CONFIGURATIONS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, configuration):
    layout, env = CONFIGURATIONS[configuration]
    assert run(build(f"suite/{name}.c"), layout, env=env).ok().messages == []


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_over_ucx(name):
    (warning,) = run(build(f"suite/{name}.c"), "2+1", env={"ISOHEAP_LINK": "ucx"}).ok().messages
    assert "warning: ISOHEAP_LINK=ucx runs over TCP here" in warning


@pytest.mark.parametrize("kind", ["posix", "sysv", "file"])
@pytest.mark.parametrize("name", STARTING_AND_MAPPING)
def test_program_on_a_kind_of_segment(name, kind):
    assert run(build(f"suite/{name}.c"), "3", env={"ISOHEAP_SEGMENT": kind}).ok().messages == []


@pytest.mark.parametrize("name", STARTING_AND_MAPPING)
def test_program_under_prterun(name):
    assert run(build(f"suite/{name}.c"), "2+1/cyclic", launcher="prterun").ok().messages == []


@pytest.mark.parametrize("name", PROGRAMS)
def test_program_under_hydra(name):
    assert run(build(f"suite/{name}.c"), "2+1/cyclic", launcher="hydra").ok().messages == []


@pytest.mark.parametrize("layout", ["8", "9"])
def test_locks_on_either_side_of_the_limit_for_tickets(layout):
    assert run(build("suite/locks_exclude_in_arrival_order.c"), layout).ok().messages == []


@pytest.mark.parametrize("layout", ["1+1", "1+1+1+1+1+1"])
def test_collectives_of_pes_that_each_have_a_host(layout):
    assert run(build("suite/team_collectives_match_a_model.c"), layout).ok().messages == []


@pytest.mark.parametrize("layout", ["11", "10+1+3/cyclic", "1+9+2+5+1", "+".join("4" * 16)])
@pytest.mark.parametrize("kind", ["team", "nonblocking"])
def test_collectives_along_trees_and_on_many_hosts(kind, layout):
    program = build(f"suite/{kind}_collectives_match_a_model.c")
    assert run(program, layout, env={"ISOHEAP_PEER_TIMEOUT": "0"}, timeout=300).ok().messages == []
