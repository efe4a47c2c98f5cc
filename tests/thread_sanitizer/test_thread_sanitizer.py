"""Whole jobs on a library that is itself built with ThreadSanitizer.

Collected only for such a build, which this makes and tests:

    .ci/run threads

Only a false report inside UCX is suppressed. The sanitizer sees one process at a time, so it finds
races between the threads of a PE, ours and the program's, and none between PEs.
"""

import os

import pytest
from harness import TESTS, build, run

__test__ = os.environ.get("ISOHEAP_TEST_THREAD_SANITIZER") == "1"

LAYOUTS = ["3", "2+1"]
# Every program meets the library's own threads.
PROGRAMS = sorted(path.stem for path in (TESTS / "suite").glob("*.c"))
THREADED = [name for name in PROGRAMS if name.startswith("threads_")]
TOOLS = {"checker": {"ISOHEAP_CHECK": "1"}, "profiler": {"ISOHEAP_PROFILE": "/dev/null"}}


def sanitized(source, layout, settings=None):
    program = build(source, "-fsanitize=thread", "-O1")
    options = f"atexit_sleep_ms=0:suppressions={TESTS}/support/ucx.tsan"
    env = {"TSAN_OPTIONS": options, **(settings or {})}
    # The sanitizer cannot start where the kernel randomises with more than 28 bits.
    return run("setarch", layout, "-R", program, env=env)


def assert_clean(result):
    assert "ThreadSanitizer" not in result.err, result.err
    assert result.ok().messages == []


def test_a_race_inside_the_library_is_seen():
    result = sanitized("thread_sanitizer/deliberate_race.c", "2")
    assert result.status != 0 and "ThreadSanitizer: data race" in result.err


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_program(name, layout):
    assert_clean(sanitized(f"suite/{name}.c", layout))


@pytest.mark.parametrize("layout", LAYOUTS)
@pytest.mark.parametrize("tool", TOOLS)
@pytest.mark.parametrize("name", THREADED)
def test_threads_under_a_tool(name, tool, layout):
    assert_clean(sanitized(f"suite/{name}.c", layout, TOOLS[tool]))


@pytest.mark.parametrize("layout", LAYOUTS)
def test_threads_that_wait_long(layout):
    assert_clean(sanitized("thread_sanitizer/long_waits.c", layout, TOOLS["checker"]))
