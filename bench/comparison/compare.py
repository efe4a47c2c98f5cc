"""Builds the same benchmarks with Isoheap, with each Open MPI and with no library, runs them in
turn, and prints times and ratios as Markdown. The exit status is 1 if Isoheap fails to run a row
or gets a wrong result.
"""

import argparse
import dataclasses
import sys
import tempfile
from fnmatch import fnmatchcase
from pathlib import Path

from . import chart, contenders, launch, tables
from .contenders import Builder, BuildError, Contender, Role
from .processes import progress
from .runner import Runner
from .scenarios import SCENARIOS, Row, Scenario, for_all_cores
from .summary import summarise


def _words(text: str) -> list[str]:
    return text.split(",")


def _parse_arguments() -> argparse.Namespace:
    names = [*(scenario.name for scenario in SCENARIOS), "cores"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-s", "--scenarios", type=_words, metavar="A,B",
                        default=[each.name for each in SCENARIOS if not each.is_sweep],
                        help=f"any of {', '.join(names)} (default: all but the last three)")
    parser.add_argument("-r", "--rows", type=_words, default=[], metavar="A,B",
                        help="names or patterns, which may match any row of shmem-bench --list "
                             "(default: each scenario's own)")
    parser.add_argument("-n", "--rounds", type=launch.positive, default=5, help="(default: 5)")
    parser.add_argument("--time", type=launch.positive, default=80, metavar="MS",
                        help="for each row in each round (default: 80)")
    parser.add_argument("--best", action="store_true", help="report the best round, not the median")
    parser.add_argument("--baseline", type=Path, metavar="PREFIX",
                        help="another installation of Isoheap to run beside this one")
    parser.add_argument("--no-peers", action="store_true", help="leave out the other libraries")
    parser.add_argument("--no-floor", action="store_true", help="leave out the floor")
    parser.add_argument("--chart", type=Path, metavar="FILE",
                        help="where to write the SVG chart (default: build-dev/compare.svg)")
    contenders.add_options(parser)
    launch.add_options(parser)
    options = parser.parse_args()
    for name in options.scenarios:
        if name not in names:
            parser.error(f"unknown scenario '{name}'; choose from {', '.join(names)}")
    return options


def _choose_rows(scenarios: list[Scenario], patterns: list[str],
                 bench_rows: list[str]) -> list[Scenario]:
    chosen = []
    for scenario in scenarios:
        rows = {row.name: row for row in scenario.rows}
        if not scenario.whole_programs:
            rows = {name: rows.get(name, Row(name)) for name in bench_rows}
        matches = tuple(row for name, row in rows.items()
                        if any(fnmatchcase(name, pattern) for pattern in patterns))
        if matches:
            chosen.append(dataclasses.replace(scenario, rows=matches, is_sweep=False))
    for pattern in patterns:
        if not any(fnmatchcase(row.name, pattern) for each in chosen for row in each.rows):
            sys.exit(f"no row matches '{pattern}'; the benchmark has {', '.join(bench_rows)}")
    return chosen


def _find_contenders(options: argparse.Namespace) -> list[Contender]:
    found = [contenders.ours(options.prefix)]
    if options.baseline:
        found.append(contenders.ours(options.baseline, Role.BASELINE))
    if not options.no_peers:
        found += contenders.peers(options.peer, options.conda)
    if not options.no_floor:
        found.append(contenders.floor())
    progress(f"comparing {', '.join(contender.name for contender in found)}")
    return found


def _entrants(scenario: Scenario, everyone: list[Contender]) -> list[Contender]:
    takes = {Role.FLOOR: scenario.has_floor, Role.PEER: scenario.has_peers}
    return [*(each for each in everyone if takes.get(each.role, True)),
            *(contenders.variant(everyone[0], settings) for settings in scenario.variants)]


def _run_rounds(runner: Runner, scenario: Scenario, entrants: list[Contender], rounds: int) -> None:
    """Takes turns, with another contender first each round, so that drift affects all alike."""
    for index in range(rounds):
        progress(f"{scenario.name}: round {index + 1} of {rounds}")
        first = index % len(entrants)
        for contender in entrants[first:] + entrants[:first]:
            runner.run_round(scenario, contender)


def _write_chart(picture: str, path: Path) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(picture, encoding="utf-8")
    except OSError as error:
        sys.exit(f"cannot write the chart: {error}")
    progress(f"wrote {path}")


def main() -> int:
    options = _parse_arguments()
    everyone = _find_contenders(options)
    scenarios = [scenario for scenario in SCENARIOS if scenario.name in options.scenarios]
    scenarios += for_all_cores() if "cores" in options.scenarios else []
    sections = []
    with tempfile.TemporaryDirectory(prefix="isoheap-compare-") as scratch:
        runner = Runner(Builder(Path(scratch)), options.cores or launch.default_cores(),
                        options.time, options.timeout)
        if options.rows:
            try:
                scenarios = _choose_rows(scenarios, options.rows, runner.rows_of(everyone[0]))
            except BuildError as error:
                sys.exit(str(error))
        for scenario in scenarios:
            entrants = _entrants(scenario, everyone)
            _run_rounds(runner, scenario, entrants, options.rounds)
            sections.append(summarise(runner, scenario, entrants, options.best))

    print(tables.report(sections, options.rounds, options.best), flush=True)
    if picture := chart.svg(sections):
        _write_chart(picture, options.chart or contenders.ROOT / "build-dev" / "compare.svg")
    return int(any(line.we_failed for section in sections for line in section.lines))
