"""The benchmarks run, check themselves and report in shape. No test here depends on a speed."""

import csv
import os
import re
import sys
from xml.etree import ElementTree

import pytest
from harness import PREFIX, ROOT, SCRATCH, build, execute, run

BENCH = ROOT / "bench"
SOURCES = sorted(BENCH.glob("*.c"))
COLUMNS = ["row", "pes", "bytes", "count", "median_ns", "min_ns", "max_ns", "check"]
DURATION = r"[\d.,]+ [nµm]?s"
BRIEFLY = ["--csv", "--time", "0.2"]
SLOW_ROWS = {"add-random", "malloc-fill", "broadcast-overlap"}

needs_two_cpus = pytest.mark.skipif(len(os.sched_getaffinity(0)) < 2, reason="needs two CPUs")


def bench(*flags):
    return build(SOURCES[0], *SOURCES[1:], "-std=c17", *flags)


def default_rows():
    lines = run(bench(), "alone", "--list").ok().out.splitlines()
    return [line.split()[0] for line in lines if not line.endswith("(on request)")]


def correct_rows(result, pes):
    """The names in a run's CSV, once its shape and its self-checks have been found right."""
    assert result.ok().messages == []
    reader = csv.DictReader(result.out.splitlines())
    assert reader.fieldnames == COLUMNS
    records = list(reader)
    for record in records:
        assert (record["pes"], record["check"]) == (str(pes), "ok"), record
        assert int(record["count"]) >= 1 and int(record["bytes"]) >= 0
        assert 0 <= float(record["min_ns"]) <= float(record["median_ns"]) <= float(record["max_ns"])
    return [record["row"] for record in records]


def test_all_rows_but_those_on_request_run_by_default():
    expected = default_rows()
    assert correct_rows(run(bench(), "2", *BRIEFLY), 2) == expected
    assert {"barrier-team", "sum-8-team", "alltoall-4k-team"} <= set(expected)


@pytest.mark.parametrize(
    "layout, pes, env",
    [("alone", 1, {}), ("3", 3, {"ISOHEAP_CHECK": "1"}), ("2+1", 3, {})],
    ids=["alone", "checked", "2+1"],
)
def test_rows_check_out_on_other_layouts(layout, pes, env):
    names = [name for name in default_rows() if name not in SLOW_ROWS and "-1m" not in name]
    assert correct_rows(run(bench(), layout, *BRIEFLY, *names, env=env), pes) == names


def test_rows_are_chosen_by_name_or_pattern():
    result = run(bench(), "alone", "live-10k", *BRIEFLY, "*-static", "g")
    expected = {"g", "g-static", "round-trip-static", "fetch-add-static", "live-10k"}
    assert sorted(correct_rows(result, 1)) == sorted(expected)


def test_quick_prints_a_short_table():
    lines = run(bench(), "alone", "--quick", "--time", "1").ok().out.splitlines()
    assert lines[1].split()[:2] == ["row", "ns"]
    assert 5 < len(lines) < 20


def test_lost_puts_are_noticed():
    lossy = SCRATCH / "lossy.h"
    lossy.write_text("#include <shmem.h>\n#define shmem_long_iput(...) (void)words\n")
    program = bench("-D_POSIX_C_SOURCE=200809L", "-include", lossy)
    result = run(program, "alone", *BRIEFLY, "g", "iput")
    checks = {record["row"]: record["check"] for record in csv.DictReader(result.out.splitlines())}
    assert (result.status, checks) == (1, {"g": "ok", "iput": "wrong"})


@pytest.mark.parametrize(
    "arguments, complaint",
    [
        (["--fast"], "unknown option '--fast'"),
        (["putt"], "no row matches 'putt'"),
        (["--time"], "--time cannot be ''"),
        (["--time", "-1"], "--time cannot be '-1'"),
        (["--time", "nan"], "--time cannot be 'nan'"),
        (["--time", "5s"], "--time cannot be '5s'"),
    ],
)
def test_bad_arguments_are_named(arguments, complaint):
    result = run(bench(), "alone", *arguments)
    assert (result.status, result.out) == (2, "")
    assert complaint in result.err


@needs_two_cpus
def test_compare_prints_a_table_with_the_floor():
    cores = ",".join(map(str, sorted(os.sched_getaffinity(0))[:2]))
    options = ["--no-peers", "--rounds", 1, "--time", 1, "--rows", "fetch-add,empty"]
    result = execute([BENCH / "compare", PREFIX, *options, "-s", "node,startup", "--cores", cores])
    table = [
        [cell.strip() for cell in line.strip("|").split("|")]
        for line in result.ok().out.splitlines()
        if line.startswith(("| fetch-add", "| empty"))
    ]
    assert [cells[0] for cells in table] == ["fetch-add", "empty"]
    for _, ours, floor, *_ in table:
        assert re.match(DURATION, ours) and re.match(DURATION, floor)


# Stands in for a launcher and its benchmark. A row takes 100 ns, or does as its name says.
FAKE_LAUNCHER = """#!/bin/sh
case "$*" in *--list) printf '%s\\n' first crash hang wrong last; exit ;; esac
echo row,pes,bytes,count,median_ns,min_ns,max_ns,check
for word; do
  case $word in
    first | last) echo "$word,2,0,1,100,100,100,ok" ;;
    wrong) echo wrong,2,0,1,100,100,100,wrong ;;
    crash) exit 139 ;;
    hang) exec sleep 60 ;;
  esac
done
"""


def test_compare_survives_a_failing_peer_and_reports_the_other_rows(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", [str(BENCH), *sys.path])
    from comparison import chart, contenders, launch, runner, scenarios, summary

    launcher = tmp_path / "launcher"
    launcher.write_text(FAKE_LAUNCHER)
    launcher.chmod(0o755)
    peer = contenders.Contender("peer", contenders.Role.PEER, "true", launcher)
    ours = contenders.Contender("ours", contenders.Role.OURS, "true", launcher)
    names = ["first", "crash", "hang", "wrong", "last"]
    rows = tuple(map(scenarios.Row, names))
    scenario = scenarios.Scenario("test", "A & B", launch.Layout((2,)), rows)

    samples = runner.Runner(contenders.Builder(tmp_path), (0, 1), row_ms=1, patience=3)
    samples.run_round(scenario, peer)
    for name in names:
        samples.nanoseconds["test", ours, name] = [10, 20, 90]
    section = summary.summarise(samples, scenario, [ours, peer])

    assert [(line.times_faster, line.failures.get(peer)) for line in section.lines] == [
        (5, None),
        (None, "exit status 139"),
        (None, "timed out"),
        (None, "wrong result"),
        (5, None),
    ]
    picture = ElementTree.fromstring(chart.svg([section]))
    assert {"A & B", "first", "last"} <= set(picture.itertext())
    assert summary.summarise(samples, scenario, [ours, peer], best=True).lines[0].times_faster == 10


def test_a_sweep_is_a_grid_of_operations_and_sizes(monkeypatch):
    monkeypatch.setattr(sys, "path", [str(BENCH), *sys.path])
    from comparison import chart, contenders, runner, scenarios, summary, tables

    sweep = next(each for each in scenarios.SCENARIOS if each.is_sweep)
    listed = [line.split()[0] for line in run(bench(), "alone", "--list").ok().out.splitlines()]
    assert {row.name for row in sweep.rows} <= set(listed)

    peer = contenders.Contender("peer", contenders.Role.PEER, "true", "true")
    ours = contenders.Contender("ours", contenders.Role.OURS, "true", "true")
    samples = runner.Runner(None, (0, 1), row_ms=1, patience=3)
    samples.nanoseconds[sweep.name, ours, "sum-4k-set"] = [10]
    samples.nanoseconds[sweep.name, peer, "sum-4k-set"] = [35]
    section = summary.summarise(samples, sweep, [ours, peer])
    report = tables.report([section], 1, False)
    assert re.search(r"faster \| +4k \|.*\| sum +\| 3.50 \|", report, re.S)
    assert {"sum", "4k", "3.50"} <= set(ElementTree.fromstring(chart.svg([section])).itertext())
