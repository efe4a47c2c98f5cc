"""Prints start-up time and memory per PE as a job grows over test hosts, and for a small and a
huge symmetric heap. All PEs share two cores, so the times grow with the total work of starting,
which a cluster would do in parallel.
"""

import argparse
import statistics
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

from . import contenders, launch
from .contenders import Builder, BuildError, Contender, Role
from .launch import Layout
from .processes import execute, progress
from .summary import three_figures
from .tables import markdown

MOST_HOSTS = 16
CAPACITIES = ("64M", "64G")
FIGURES = ("Whole job, ms", "shmem_init, ms", "Resident, MiB", "Proportional, MiB")
FOOTNOTE = (
    "shmem_init is the slowest PE's time. Memory is the mean per PE: resident counts a shared page "
    "in\nevery PE that touched it, and proportional divides it among them. On several hosts, the "
    "whole job\nincludes creating them."
)


@dataclass(frozen=True)
class Case:
    label: str
    layout: Layout
    env: dict[str, str]


class JobError(Exception):
    pass


def _pe_counts(text: str) -> list[int]:
    counts = [launch.positive(word) for word in text.split(",")]
    if any(count % 2 or count > 2 * MOST_HOSTS for count in counts):
        raise argparse.ArgumentTypeError(f"give even numbers up to {2 * MOST_HOSTS}")
    return counts


def _parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pes", type=_pe_counts, default=[2, 4, 8, 16, 32], metavar="A,B",
                        help="job sizes, at two PEs per host (default: 2,4,8,16,32)")
    parser.add_argument("-n", "--rounds", type=launch.positive, default=3, help="(default: 3)")
    parser.add_argument("--with-peers", action="store_true", help="measure each Open MPI too")
    contenders.add_options(parser)
    launch.add_options(parser)
    return parser.parse_args()


def _sample(contender: Contender, program: Path, case: Case,
            options: argparse.Namespace) -> list[float]:
    """One value for each of FIGURES."""
    cores = options.cores or launch.default_cores()
    outcome = execute(launch.job(contender, case.layout, cores, [program], case.env),
                      options.timeout + case.layout.pes)
    reports = [[float(field) for field in line.split(",")[1:]]
               for line in outcome.out.splitlines() if line.startswith("footprint,")]
    if outcome.status != 0:
        raise JobError(outcome.problem)
    if len(reports) != case.layout.pes:
        raise JobError(f"only {len(reports)} PEs reported")
    init_ms, resident_kib, proportional_kib = zip(*reports)
    return [outcome.seconds * 1000, max(init_ms),
            statistics.mean(resident_kib) / 1024, statistics.mean(proportional_kib) / 1024]


def _print_table(heading: str, cases: list[Case], contender: Contender, program: Path,
                 options: argparse.Namespace) -> bool:
    """Returns whether every job ran."""
    samples: dict[str, list[list[float]]] = {case.label: [] for case in cases}
    for index in range(options.rounds):
        progress(f"{contender.name}, {heading}: round {index + 1} of {options.rounds}")
        for case in (case for case in cases if case.label in samples):
            try:
                samples[case.label].append(_sample(contender, program, case, options))
            except JobError as error:
                progress(f"  {case.label} failed: {error}")
                del samples[case.label]

    table = [[heading, *FIGURES]]
    for case in cases:
        columns = zip(*samples.get(case.label, []))
        medians = [three_figures(statistics.median(column)) for column in columns]
        table.append([case.label, *(medians or ["failed"] * len(FIGURES))])
    print(markdown(table), end="\n\n", flush=True)
    return len(samples) == len(cases)


def main() -> int:
    options = _parse_arguments()
    everyone = [contenders.ours(options.prefix)]
    if options.with_peers or options.peer:
        everyone += contenders.peers(options.peer, options.conda)
    tables = {
        "PEs / hosts": [Case(f"{pes} / {pes // 2}", Layout((2,) * (pes // 2)), {})
                        for pes in options.pes],
        "Heap of 2 PEs": [Case(size, Layout((2,)), {"SHMEM_SYMMETRIC_SIZE": size})
                          for size in CAPACITIES],
    }

    status = 0
    with tempfile.TemporaryDirectory(prefix="isoheap-scaling-") as scratch:
        builder = Builder(Path(scratch))
        for contender in everyone:
            try:
                program = builder.build(contender, "footprint")
            except BuildError as error:
                sys.exit(f"{contender.name}: {error}")
            print(f"### {contender.name}\n")
            for heading, cases in tables.items():
                all_ran = _print_table(heading, cases, contender, program, options)
                if not all_ran and contender.role is Role.OURS:
                    status = 1
    print(FOOTNOTE)
    return status
