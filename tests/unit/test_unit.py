"""Runs the cmocka programs of tests/unit, which meson has built in ISOHEAP_TEST_BUILD."""

import os
from pathlib import Path

import pytest
from harness import ROOT, TESTS, execute

BUILD = Path(os.environ.get("ISOHEAP_TEST_BUILD", ROOT / "build-dev" / "test"))
PROGRAMS = sorted(
    path.stem for path in (TESTS / "unit").glob("*.c") if "cmocka_run_group" in path.read_text()
)


@pytest.mark.parametrize("name", PROGRAMS)
def test_unit(name):
    result = execute([BUILD / "tests" / "unit" / name]).ok()
    assert "[  PASSED  ]" in result.err + result.out
