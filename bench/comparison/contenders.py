"""Finds the libraries to be compared, and builds the same sources with each."""

import argparse
import enum
import os
import re
import shlex
import shutil
import sys
from dataclasses import dataclass
from pathlib import Path

from .processes import Command, execute

BENCH = Path(__file__).resolve().parent.parent
ROOT = BENCH.parent
BUILD_SECONDS = 120
# Where a loop of a few instructions happens to lie can change its time by half.
FLAGS = ("-O2", "-falign-loops=64")


class Role(enum.Enum):
    OURS = enum.auto()
    BASELINE = enum.auto()  # another build of Isoheap
    PEER = enum.auto()
    FLOOR = enum.auto()


@dataclass(frozen=True)
class Contender:
    name: str
    role: Role
    compiler: Path
    launcher: Path
    settings: tuple[str, ...] = ()  # each as NAME=VALUE


class BuildError(Exception):
    pass


def add_options(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "prefix", nargs="?", type=Path,
        default=os.environ.get("ISOHEAP_TEST_PREFIX", ROOT / "build-dev" / "prefix"),
        help="Isoheap's installation (default: ISOHEAP_TEST_PREFIX, or build-dev/prefix)")
    parser.add_argument(
        "--conda", type=Path, metavar="DIR",
        default=os.environ.get("ISOHEAP_TEST_CONDA", ROOT / ".deps" / "conda"),
        help="a conda environment with Open MPI (default: ISOHEAP_TEST_CONDA, or .deps/conda)")
    parser.add_argument(
        "--peer", type=Path, action="append", default=[], metavar="PREFIX",
        help="an Open MPI installation to use instead of those that are found; repeatable")


def _system_launcher() -> Path:
    launcher = shutil.which("mpirun.openmpi") or shutil.which("mpirun")
    if not launcher:
        sys.exit("mpirun is not on PATH; install Open MPI's (Debian: openmpi-bin)")
    return Path(launcher)


def _c_compiler() -> str:
    return os.environ.get("CC", "cc")


def ours(prefix: Path, role: Role = Role.OURS) -> Contender:
    compiler = prefix.absolute() / "bin" / "oshcc"
    if not compiler.exists():
        sys.exit(f"{compiler} does not exist; give the prefix that Isoheap is installed in")
    name = "Isoheap" if role is Role.OURS else "Baseline"
    return Contender(name, role, compiler, _system_launcher())


def variant(of: Contender, settings: tuple[str, ...]) -> Contender:
    return Contender(" ".join(settings), Role.BASELINE, of.compiler, of.launcher, settings)


def floor() -> Contender:
    return Contender("Floor", Role.FLOOR, Path(_c_compiler()), _system_launcher())


def _open_mpi_version(prefix: Path) -> str | None:
    if not all((prefix / "bin" / tool).exists() for tool in ("oshcc", "oshrun", "oshmem_info")):
        return None
    answer = execute([prefix / "bin" / "oshrun", "--version"], 20)
    version = re.search(r"\d+\.\d+\.\d+", answer.out)
    return version[0] if version else None


def peers(given: list[Path], conda: Path) -> list[Contender]:
    """The installations that were given, or else those on PATH and in the conda environment."""
    candidates = given or [*(Path(folder).parent for folder in os.get_exec_path()), conda]
    found: dict[Path, Contender] = {}
    for prefix in candidates:
        tools = (prefix / "bin").resolve()
        if tools in found:
            continue
        if version := _open_mpi_version(prefix):
            name = f"Open MPI {version}"
            if any(peer.name == name for peer in found.values()):
                name += f" ({prefix})"
            found[tools] = Contender(name, Role.PEER, tools / "oshcc", tools / "oshrun")
        elif given:
            sys.exit(f"{prefix} is not an installation of Open MPI with OSHMEM")
    return list(found.values())


def _pmix_flags() -> list[str]:
    answer = execute(["pkg-config", "--cflags", "--libs", "pmix"], 20)
    if answer.status != 0:
        raise BuildError(f"pkg-config cannot find PMIx: {answer.problem}")
    return shlex.split(answer.out)


def _sources(contender: Contender, program: str) -> Command:
    is_floor = contender.role is Role.FLOOR
    if program in ("shmem-bench", "tcp-bench"):
        folder = BENCH / "floor" / ("tcp" if program == "tcp-bench" else "")
        stand_in = [f"-I{folder}", str(folder / "floor.c")] if is_floor else []
        return [*sorted(BENCH.glob("*.c")), *stand_in]
    if program == "empty" and is_floor:
        return [BENCH / "startup" / "bare_pmix.c", *_pmix_flags()]
    if program in ("empty", "footprint"):
        return [BENCH / "startup" / f"{program}.c"]
    if program in ("radix", "noise"):
        is_mpi = program == "radix" and contender.role is Role.PEER
        return [BENCH / "programs" / ("radix_mpi.c" if is_mpi else f"{program}.c")]
    if program == "scatter":
        return [BENCH / "network" / "scatter.c"]
    return [ROOT / "examples" / f"{program}.c"]


class Builder:
    """Builds each program on first use, in a scratch folder."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._built: dict[tuple[Contender, str], Path] = {}

    def build(self, contender: Contender, program: str) -> Path:
        if (contender, program) not in self._built:
            output = self._folder / f"{program}-{len(self._built)}"
            # One compiler for all; conda's wrapper would also ask for one that is seldom installed.
            env = {"OSHMEM_CC": _c_compiler(), "OMPI_CC": _c_compiler()}
            command: Command = [
                contender.compiler, *FLAGS, *_sources(contender, program), "-o", output]
            outcome = execute(command, BUILD_SECONDS, env)
            if outcome.status != 0:
                raise BuildError(f"{program} does not build: {outcome.problem}")
            self._built[contender, program] = output
        return self._built[contender, program]
