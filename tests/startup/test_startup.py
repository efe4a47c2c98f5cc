"""What start-up asks of the launcher, counted from outside the library."""

import functools
import re
from typing import NamedTuple

import pytest
from harness import ROOT, build, execute, run


class Counts(NamedTuple):
    fences: int
    look_ups: int
    published: int


@functools.lru_cache(maxsize=None)
def counts(layout, launcher="mpirun"):
    """Of each PE in an empty job."""
    flags = execute(["pkg-config", "--cflags", "pmix"]).ok().out.split()
    counter = build("startup/count_pmix.c", "-shared", "-fPIC", "-Wl,--as-needed", *flags)
    program = build(ROOT / "bench" / "startup" / "empty.c")
    out = run(program, layout, env={"LD_PRELOAD": counter}, launcher=launcher).ok().out
    rows = sorted([*map(int, row.split())] for row in re.findall("^counts (.*)", out, re.M))
    assert len(rows) == sum(map(int, layout.split("+")))
    return [Counts(*row[1:]) for row in rows]


SMALL, LARGE = "4+4", "+".join(["4"] * 16)


@pytest.mark.parametrize("layout, launcher", [
    ("5", "mpirun"), ("3+1+2", "prterun"), (SMALL, "mpirun"), (LARGE, "mpirun"),
])
def test_a_job_takes_at_most_four_fences(layout, launcher):
    assert all(1 <= pe.fences <= 4 for pe in counts(layout, launcher))


def test_look_ups_grow_with_nodes_rather_than_pes():
    small, large = ([pe.look_ups for pe in counts(layout, "mpirun")] for layout in (SMALL, LARGE))
    assert min(small) < max(large) <= max(small) + 32


def test_only_leaders_look_up_more_than_their_share_of_the_other_nodes():
    least = min(pe.look_ups for pe in counts(SMALL, "mpirun"))
    followers = [pe.look_ups for rank, pe in enumerate(counts(LARGE, "mpirun")) if rank % 4]
    assert max(followers) <= least + 16 // 4


def test_a_pe_publishes_little_for_other_nodes():
    published = [pe.published for pe in counts(LARGE, "mpirun")]
    assert 0 < sum(published) / len(published) < 1024


@pytest.mark.parametrize("layout", ["3", "3+2"])
def test_neighbours_that_share_no_system_v_segment_start_through_the_launcher(layout):
    program = build("suite/allocation_is_symmetric.c")
    result = run("unshare", layout, "--map-current-user", "--ipc", program,
                 env={"SHMEM_DEBUG": "1", "PMIX_MCA_gds": "hash"}).ok()
    assert "so each step is a fence" in result.err


def test_one_pe_of_a_large_node_discovers_the_topology():
    result = run(build(ROOT / "bench" / "startup" / "empty.c"), "9", env={"SHMEM_DEBUG": "1"}).ok()
    assert result.err.count("has the topology from PE 0") == 8
