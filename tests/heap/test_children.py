"""What a forked child has of the symmetric memory."""

import pytest
from harness import build, run

HEAP = {"SHMEM_SYMMETRIC_SIZE": "1100M"}


@pytest.mark.parametrize("case, layout, kind", [
    ("checkpoints", "alone", "memfd"),
    ("checkpoints", "2+1", "memfd"),
    *(("checkpoints", "3", kind) for kind in ("memfd", "sysv")),
    ("closes_descriptors", "2", "memfd"),
    ("forks_again", "2", "memfd"),
    ("stops_itself", "2", "memfd"),
    ("has_a_writing_thread", "alone", "memfd"),
    ("is_cancelled", "2+1", "memfd"),
])
def test_neither_side_sees_the_others_stores(case, layout, kind):
    env = {**HEAP, "ISOHEAP_SEGMENT": kind}
    assert run(build("heap/children.c"), layout, case, env=env, timeout=30).ok().messages == []


@pytest.mark.parametrize("case, flags", [
    ("has_a_guard_page", "-DREMAPS"),
    ("remaps", "-DREMAPS"),
    ("raw", "-DRAW"),
    ("raw", "-DRAW -static-libisoheap"),
    ("checkpoints", "-static-libisoheap"),
    ("checkpoints", "-fsanitize=address"),
])
def test_so_it_is_however_the_program_is_built(case, flags):
    program = build("heap/children.c", *flags.split())
    assert run(program, "2", case, env=HEAP, timeout=30).ok().messages == []


@pytest.mark.parametrize("case, layout", [("execs", "2+1"), ("execs_beside_an_idle_thread", "2")])
def test_a_child_that_calls_exec_copies_little(case, layout):
    assert run(build("heap/children.c"), layout, case, env=HEAP, timeout=30).ok().messages == []
