"""Warnings once for each place, going on after errors, and suppressions."""

import pytest

import harness
from mistakes.jobs import Job, assert_finished, assert_stopped, everywhere, for_jobs, program

pytest_plugins = ["mistakes.jobs"]

SOURCE = "mistakes/findings.c"
CHECK = {"ISOHEAP_CHECK": "1"}
CONTINUE = {**CHECK, "ISOHEAP_CHECK_CONTINUE": "1"}
OVERRUN_LINE = 6


@for_jobs(everywhere(SOURCE, "harmless_in_a_loop", env=CHECK))
def test_each_call_site_warns_once_in_the_job(job, result):
    assert_finished(result, *[r"PE \d: shmem_put128: warning: dest .* is misaligned"] * 2)


@for_jobs(everywhere(SOURCE, "two_errors", env=CONTINUE))
def test_continuing_reports_each_error_once_and_fails_at_the_end(job, result):
    assert result.status == 1 and "finished" in result.out, result.err
    assert len(result.messages) == 3, result.err
    assert result.err.count("overrun the") == result.err.count("overlap; use") == 1
    assert "summary: 2 errors (1 bounds, 1 overlap), 0 warnings, 0 suppressed" in result.err


@for_jobs(
    everywhere(SOURCE, "error_without_finalize", env=CONTINUE),
    everywhere(SOURCE, "error_then_global_exit", env=CONTINUE),
)
def test_every_way_of_ending_fails_after_an_error(job, result):
    assert result.status == 1 and "finished" in result.out, result.err
    assert result.err.count("summary: 1 error (1 bounds)") == 1, result.err


@for_jobs(everywhere("mistakes/disagreements.c", "sizes_differ", env=CONTINUE))
def test_continuing_passes_unequal_sizes(job, result):
    assert result.status == 1 and "finished" in result.out, result.err
    assert "summary: 1 error (1 portability)" in result.err


@for_jobs([Job(SOURCE, "error_then_null", "3", CONTINUE, in_order=True)])
def test_continuing_stops_where_it_is_not_safe(job, result):
    assert_stopped(result, r"PE \d: shmem_long_p: .* overrun", r"PE \d: shmem_long_p: dest .*NULL")


def run_with(tmp_path, content, layout="alone", env=CHECK):
    path = tmp_path / "ignored findings"
    path.write_bytes(content)
    env = {**env, "ISOHEAP_CHECK_SUPPRESSIONS": str(path)}
    return harness.run(program(SOURCE), layout, "two_errors", env=env)


@pytest.mark.parametrize(
    "content",
    [
        b"bounds:overrun\noverlap:shmem_long_put",
        b"*:findings.c\n",
        b"bounds:mistakes/findings.c:%d\noverlap:over*\n" % OVERRUN_LINE,
        b"\xef\xbb\xbf# ours\r\n\r\n  Bounds : overrun  # known\r\nOVERLAP\t*\r\n",
    ],
)
def test_suppressed_errors_are_silent(tmp_path, content):
    assert_finished(run_with(tmp_path, content))


def test_suppression_needs_both_kind_and_place(tmp_path):
    content = b"bounds:overrun\nbounds:overlap\noverlap:overrun\noverlap:dings.c\n"
    assert_stopped(run_with(tmp_path, content, "2+1"), r"PE \d: shmem_long_put: .* overlap")
    assert "1 error (1 overlap), 0 warnings, 1 suppressed" in run_with(
        tmp_path, content, "3", CONTINUE
    ).err


@pytest.mark.parametrize(
    "content, cause",
    [
        (b"\nbonds:main\n", "line 2: 'bonds' is no kind of finding"),
        (b"bounds:\n", "line 1: no function or file follows"),
        ("bounds:main\n".encode("utf-16"), "save the file as UTF-8"),
    ],
)
def test_bad_file_is_refused_with_its_line(tmp_path, content, cause):
    result = run_with(tmp_path, content)
    assert result.status == 1 and cause in result.err, result.err


def test_missing_file_is_refused(tmp_path):
    env = {**CHECK, "ISOHEAP_CHECK_SUPPRESSIONS": str(tmp_path / "none")}
    result = harness.run(program(SOURCE), "2", "two_errors", env=env)
    assert_stopped(result, ".*none cannot be read: No such file")
