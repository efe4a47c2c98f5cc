"""Between nodes: batching, bounded memory, an idle progress thread, and what grows with the job."""

import re

import pytest
from harness import build, run


def play(scene, layout, **options):
    """The numbers that the PEs printed."""
    result = run(build("network/traffic.c"), layout, scene, **options).ok()
    numbers = [int(line.split()[1]) for line in result.out.splitlines()]
    assert numbers and result.messages == []
    return numbers


@pytest.mark.parametrize("scene", ["flood", "fetch_flood"])
def test_a_flood_with_no_quiet_takes_bounded_memory(scene):
    assert max(play(scene, "1+1")) < 64 * 1024


def test_an_idle_pe_uses_under_one_percent_of_a_core():
    assert max(play("idle", "2+1")) < 2_000_000 / 100


def test_small_operations_share_packets_unless_batching_is_off():
    (batched,) = play("stream", "1+1")
    (unbatched,) = play("stream", "1+1", env={"ISOHEAP_BATCH": "0"})
    assert batched < 1000 < unbatched


def test_quiet_does_not_wait_for_what_other_threads_issue_later():
    assert max(play("busy_siblings", "1+6")) == 20


def test_only_a_job_on_several_hosts_loads_ucx():
    assert max(play("libraries", "3")) == 0
    assert min(play("libraries", "2+1")) > 0


def test_32_pes_on_16_hosts_connect_only_to_their_partners():
    env = {"ISOHEAP_PEER_TIMEOUT": "0"}  # so that hosts do not also watch each other
    sockets = sorted(play("connections", "+".join(["2"] * 16) + "/cyclic", env=env))
    assert sockets[:16] == [0] * 16  # a leader speaks for its neighbour
    assert 4 <= sockets[-1] <= 2 * 4  # log2(16) partners, each may dial too


@pytest.mark.parametrize("layout", ["19", "11+1+10", "1+1+1+1+1+1+1"])
def test_collectives_work_through_trees_and_folded_cubes(layout):
    assert len(play("connections", layout)) == sum(map(int, layout.split("+")))


def test_start_up_takes_the_same_fences_however_large_the_job():
    def fences(layout):
        result = run(build("network/traffic.c"), layout, "none", env={"SHMEM_DEBUG": "1"}).ok()
        return set(re.findall(r"(\d+) fences", result.err))

    assert len(fences("5+4")) == 1
    assert fences("5+4") == fences("6+6+6+6")


@pytest.mark.parametrize("launcher", ["mpirun", "prterun"])
@pytest.mark.parametrize("layout", ["3", "2+2"])
def test_init_again_works_when_pes_finalize_at_different_times(layout, launcher):
    assert set(play("restarts", layout, launcher=launcher)) == {8}
