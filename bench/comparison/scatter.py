"""Has one PE scatter atomic adds over the PEs of other test hosts, and prints the time, packets,
bytes and sockets that it takes. The targets share two cores, and only wait.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from . import contenders, launch
from .contenders import Builder, BuildError, Contender
from .processes import execute, progress
from .summary import three_figures
from .tables import markdown

FIGURES = ("ns an add", "Adds a packet", "Bytes an add", "Sockets")
PRIVATE = {"ISOHEAP_SHARE_GLOBALS": "0"}


@dataclass(frozen=True)
class Case:
    label: str
    hosts: tuple[int, ...]  # the PEs of each but the sender's
    table: str = "heap"
    env: dict[str, str] = field(default_factory=dict)


CASES = {
    "1": Case("1 PE", (1,)),
    "384": Case("384 PEs on one host", (384,)),
    "messages": Case("384 PEs on one host, by active messages", (384,), "messages"),
    "uneven": Case("120 PEs on four hosts, uneven", (57, 9, 33, 21)),
    "private-heap": Case("300 PEs with private globals, on the heap", (300,), "heap", PRIVATE),
    "private": Case("300 PEs with private globals, on a global", (300,), "globals", PRIVATE),
}


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("-c", "--case", action="append", choices=CASES,
                        help="repeatable (default: all)")
    parser.add_argument("-n", "--rounds", type=launch.positive, default=3, help="(default: 3)")
    parser.add_argument("--adds", type=launch.positive, default=20_000_000,
                        help="(default: 20,000,000)")
    contenders.add_options(parser)
    launch.add_options(parser)
    return parser.parse_args()


def _sample(ours: Contender, program: Path, case: Case, options: argparse.Namespace) -> list[float]:
    """One value for each of FIGURES."""
    layout = launch.Layout((1, *case.hosts))
    env = {"SHMEM_SYMMETRIC_SIZE": "4M", **case.env}
    command = launch.job(ours, layout, options.cores or launch.default_cores(),
                         [program, "1", str(options.adds), case.table], env)
    outcome = execute(command, options.timeout + layout.pes)
    lines = [line for line in outcome.out.splitlines() if line.startswith("scatter,")]
    if outcome.status != 0 or not lines:
        sys.exit(f"{case.label} failed: {outcome.problem}")
    return [float(figure) for figure in lines[0].split(",")[1:]]


def main() -> int:
    options = _parse_arguments()
    ours = contenders.ours(options.prefix)
    samples: dict[str, list[list[float]]] = {name: [] for name in options.case or CASES}
    with tempfile.TemporaryDirectory(prefix="isoheap-scatter-") as scratch:
        try:
            program = Builder(Path(scratch)).build(ours, "scatter")
        except BuildError as error:
            sys.exit(str(error))
        for index in range(options.rounds):
            for name, taken in samples.items():
                progress(f"{CASES[name].label}: round {index + 1} of {options.rounds}")
                taken.append(_sample(ours, program, CASES[name], options))

    table = [["Targets", *FIGURES]]
    for name, taken in samples.items():
        *rates, sockets = (statistics.median(column) for column in zip(*taken))
        table.append([CASES[name].label, *map(three_figures, rates), f"{sockets:g}"])
    print(markdown(table))
    return 0
