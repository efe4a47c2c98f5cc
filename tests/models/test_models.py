"""Holds the library against plain models: exhaustively at small sizes, and with random programs."""

import json
import os
import re
import shutil
import sys

import pytest
from harness import TESTS, build, execute, launch_command, on_hosts, run

SEVEN_PES = ["7", "4+3/cyclic"]


def check(name, layout, *args, env=None):
    """Runs a program that checks itself, and returns what it printed."""
    result = run(build(f"models/{name}.c"), layout, *args, env=env).ok()
    assert result.messages == []
    return result.out


def count_triplets(strides):
    """How many sequences of distinct PEs out of seven have one of these strides."""
    return sum(
        0 <= start + (size - 1) * stride < 7 and (stride != 0 or size == 1)
        for start in range(7)
        for stride in strides
        for size in range(1, 8)
    )


@pytest.mark.parametrize("layout", SEVEN_PES)
def test_every_team(layout):
    teams, refusals = count_triplets(range(-7, 8)), 7 * 15
    assert check("every_team", layout) == f"{2 * teams} teams, {2 * refusals} refusals\n"


@pytest.mark.parametrize("layout", SEVEN_PES)
def test_every_active_set(layout):
    assert check("every_active_set", layout) == f"{count_triplets([1, 2, 4, 8])} sets\n"


@pytest.mark.parametrize("layout", ["2", "1+1"])
def test_every_wait_set(layout):
    check("every_wait_set", layout)


@pytest.mark.parametrize("layout", ["2", "1+1"])
def test_counts_past_two_gibibytes(layout):
    if os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") < 8 << 30:
        pytest.skip("needs 8 GiB of memory")
    check("huge_counts", layout, env={"ISOHEAP_HUGE_PAGES": "always"})  # fewer faults to wait for


@pytest.mark.parametrize("layout", ["5", "2+1+2"])
def test_float_sums_have_the_same_bits_in_every_run(layout):
    first, *others = (check("float_sums", layout, delays).split() for delays in range(3))
    assert len(first) == 12
    assert others == [first, first]


@pytest.mark.parametrize(
    "seed, layout, env",
    [
        (1, "4", {}),
        (2, "3", {"ISOHEAP_SEGMENT": "ucx"}),
        (3, "1+1", {}),
        (4, "2+1", {}),
        (5, "3+1+2/cyclic", {}),
        (6, "1+1", {"ISOHEAP_BATCH": "0"}),
        (7, "2+2/cyclic", {"ISOHEAP_BATCH": "0"}),
        (8, "2+1", {"ISOHEAP_CHECK": "1"}),
    ],
)
def test_random_program(seed, layout, env):
    check("random_program", layout, seed, 30, env=env)


def need_nftables():
    if not shutil.which("nft", path=f"{os.environ['PATH']}:/usr/sbin:/sbin"):
        pytest.skip("packet loss needs nftables")


@pytest.mark.parametrize("seed, env", [(9, {}), (10, {"ISOHEAP_BATCH": "0"})])
def test_random_program_with_packet_loss(seed, env):
    need_nftables()
    job = [*launch_command("2+1", env=env), build("models/random_program.c"), seed, 8]
    result = execute(on_hosts(2, [TESTS / "models" / "lossy", 2, 2, *job])).ok()
    assert result.messages == []
    dropped = [int(count) for count in re.findall(r"^dropped (\d+)$", result.out, re.MULTILINE)]
    assert len(dropped) == 2 and min(dropped) > 0


def test_random_program_under_random_faults(tmp_path):
    """ISOHEAP_TEST_FAULT_SECONDS=600 is the long form, and ISOHEAP_TEST_SEED picks another run."""
    need_nftables()
    seconds = int(os.environ.get("ISOHEAP_TEST_FAULT_SECONDS", 4))
    seed = int(os.environ.get("ISOHEAP_TEST_SEED", 11))
    job = [*launch_command("2+1+1", env={"ISOHEAP_TCP_PORTS": "20000-20009"}),
           build("models/random_program.c"), seed, 10**9, "mixed"]
    command = [sys.executable, TESTS / "models" / "faults.py", 3, seed, seconds, *job]
    result = execute(on_hosts(3, command), cwd=tmp_path, timeout=seconds + 120).ok()
    print(result.out)
    epochs, faults = result.out.splitlines()
    assert result.messages == [] and int(epochs.split()[0]) > 1
    assert len(json.loads(faults)) == 6 and min(json.loads(faults).values()) > 0
