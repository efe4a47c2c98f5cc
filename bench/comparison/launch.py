"""Turns a layout of PEs into a command line. Every contender gets the same hosts and cores."""

import argparse
import os
import sys
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path

from .contenders import BENCH, ROOT, Contender, Role
from .processes import Command

TESTHOSTS = ROOT / "tests" / "support" / "testhosts"

Cores = tuple[int, ...]


@dataclass(frozen=True)
class Layout:
    hosts: tuple[int, ...]  # the PEs of each
    spreads: bool = False  # over as many cores

    @property
    def pes(self) -> int:
        return sum(self.hosts)

    @property
    def crowded(self) -> bool:
        """Other jobs get two cores on any machine, so that a scenario means the same everywhere."""
        return self.pes > 2 and not self.spreads


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise argparse.ArgumentTypeError(f"'{text}' is not a whole number above 0")
    return int(text)


def _parse_cores(text: str) -> Cores:
    cpus = sorted({int(word) if word.isdecimal() else -1 for word in text.split(",")})
    if len(cpus) != 2 or not set(cpus) <= os.sched_getaffinity(0):
        raise argparse.ArgumentTypeError(f"'{text}' is not two CPUs that this process may use")
    return cpus[0], cpus[1]


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--cores", type=_parse_cores, metavar="A,B",
                        help="the two CPUs to run on (default: the first two separate cores)")
    parser.add_argument("--timeout", type=positive, default=20, metavar="SECONDS",
                        help="end a job that is silent for this long (default: 20)")


def separate_cores() -> Cores:
    """Two hardware threads of one core would share their caches, and flatter every latency."""
    first_of_core: dict[str, int] = {}
    for cpu in sorted(os.sched_getaffinity(0)):
        siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list")
        first_of_core.setdefault(siblings.read_text() if siblings.exists() else str(cpu), cpu)
    return tuple(first_of_core.values())


def default_cores() -> Cores:
    cpus = separate_cores()
    if len(cpus) < 2:
        sys.exit("two separate cores are needed; --cores also accepts two threads of one core")
    return cpus[0], cpus[1]


def job(contender: Contender, layout: Layout, cores: Cores, program: Command,
        env: Mapping[str, str] | None = None) -> Command:
    words: list[str | Path] = [contender.launcher, "--oversubscribe", "--bind-to", "none"]
    if len(layout.hosts) > 1:
        hosts = ",".join(f"host{i}:{pes}" for i, pes in enumerate(layout.hosts))
        words = [TESTHOSTS, str(len(layout.hosts)), *words, "--host", hosts]
    if contender.role is Role.PEER:
        words += ["--mca", "memory", "^patcher"]  # Open MPI 4 crashes at exit without it
        words += ["--mca", "mpi_yield_when_idle", str(int(layout.crowded))]
    for setting in (*contender.settings, *map("=".join, (env or {}).items())):
        words += ["-x", setting]
    if layout.spreads:
        cores = separate_cores()[:layout.pes]
    cpu_sets = ("," if layout.crowded else ":").join(map(str, cores))
    return [*words, "-n", str(layout.pes), BENCH / "pin", cpu_sets, *program]


def without_launcher(cores: Cores, program: Command) -> Command:
    return ["taskset", "-c", ",".join(map(str, cores)), *program]
