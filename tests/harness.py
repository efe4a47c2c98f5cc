"""Builds test programs with the installed wrappers and launches them, always with a time-out.

ISOHEAP_TEST_PREFIX names the installation under test, and ISOHEAP_TEST_CONDA a conda-forge
environment with prterun and a newer UCX. MPICH's is beside that. scripts/test provides all three.
"""

import atexit
import functools
import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from dataclasses import dataclass
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent
TESTS = ROOT / "tests"
TESTHOSTS = TESTS / "support" / "testhosts"
PREFIX = Path(os.environ.get("ISOHEAP_TEST_PREFIX", ROOT / "build-dev" / "test" / "prefix"))
CONDA = Path(os.environ.get("ISOHEAP_TEST_CONDA", ROOT / ".deps" / "conda"))
MPICH = CONDA.with_name("mpich")
SCRATCH = Path(tempfile.mkdtemp(prefix="isoheap-tests-"))
atexit.register(shutil.rmtree, SCRATCH, ignore_errors=True)

# A shell ignores it in what it starts in the background, and jobs would inherit that.
signal.signal(signal.SIGINT, signal.default_int_handler)

LAUNCHER_ENV = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_ALLOW_RUN_AS_ROOT": "1",
    "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Otherwise mpirun sleeps a second or two whenever it ends a failed job.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
    # Launchers that start together race to make and remove their common folder.
    "TMPDIR": str(SCRATCH),
}
# mpirun and prterun warn when they lose a harmless race with a daemon that they have just forked.
LAUNCHER_NOISE = re.compile(r"^\[\S+\] plm:[rs]sh: Warning: setpgid\(.*\n", re.MULTILINE)


@dataclass
class Result:
    status: int
    out: str
    err: str
    seconds: float

    @property
    def messages(self):
        """The lines that the library wrote."""
        return [line for line in self.err.splitlines() if line.startswith("isoheap:")]

    def ok(self):
        """Asserts that the command succeeded."""
        assert self.status == 0, f"status {self.status}\n{self.out}\n{self.err}"
        return self


def execute(command, env=None, timeout=120, cwd=None, stdin=""):
    """Runs a command in a process group of its own, which is ended if the time runs out."""
    started = time.monotonic()
    with subprocess.Popen(
        [str(word) for word in command],
        env={**os.environ, **LAUNCHER_ENV, **(env or {})},
        cwd=cwd,
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        encoding="utf-8",
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            out, err = process.communicate(stdin, timeout=timeout)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGTERM)  # lets a launcher take its PEs along
            try:
                out, err = process.communicate(timeout=5)
            except subprocess.TimeoutExpired:
                os.killpg(process.pid, signal.SIGKILL)
                out = err = ""
            pytest.fail(f"still running after {timeout} s: {command}\n{out}\n{err}")
    return Result(process.returncode, out, LAUNCHER_NOISE.sub("", err), time.monotonic() - started)


@functools.lru_cache(maxsize=None)
def build(source, *flags, wrapper="oshcc"):
    """Compiles one file, named relative to tests/, once for each set of flags."""
    program = Path(tempfile.mkdtemp(dir=SCRATCH)) / Path(source).stem
    common = ["-O2", "-g", "-Wall", "-Wextra", "-Werror", "-I", TESTS / "support"]
    execute([PREFIX / "bin" / wrapper, *common, TESTS / source, *flags, "-lm", "-o", program]).ok()
    return program


@functools.lru_cache(maxsize=None)
def _hosts_refusal():
    probe = execute([TESTHOSTS, "1", "true"])
    return probe.err.strip() if probe.status else None


def on_hosts(count, command):
    """The command line that runs a command on the first of `count` throw-away hosts."""
    if _hosts_refusal() is not None:
        pytest.skip(f"test hosts need network namespaces: {_hosts_refusal()}")
    return [TESTHOSTS, count, *command]


def launcher_command(launcher):
    if launcher == "mpirun":
        return [shutil.which("mpirun.openmpi") or "mpirun", "--oversubscribe"]
    if launcher == "hydra":
        if not (MPICH / "bin" / "mpiexec.hydra").exists():
            pytest.skip("MPICH comes from conda-forge: install micromamba and run scripts/test")
        return [MPICH / "bin" / "mpiexec.hydra"]
    if not (CONDA / "bin" / "prterun").exists():
        pytest.skip("prterun comes from conda-forge: install micromamba and run scripts/test")
    return [CONDA / "bin" / "prterun"]


def _hydra_options(counts, cyclic, env):
    words = [word for setting in env.items() for word in ("-genv", *setting)]
    if len(counts) > 1:
        places = [(turn, host) for host, count in enumerate(counts) for turn in range(count)]
        hosts = ",".join(f"host{host}" for _, host in (sorted(places) if cyclic else places))
        words += ["-launcher", "rsh", "-launcher-exec", TESTHOSTS, "-hosts", hosts]
    return words


def launch_command(layout, launcher="mpirun", env=None):
    """The launcher's words for a layout, without the test hosts around them.

    "3" is three PEs on this host, "2+1" two hosts, and "2+2/cyclic" deals ranks round-robin.
    """
    shape, _, dealing = layout.partition("/")
    counts = [int(count) for count in shape.split("+")]
    words = launcher_command(launcher)
    if launcher == "hydra":
        return [*words, *_hydra_options(counts, dealing, env or {}), "-n", sum(counts)]
    if len(counts) > 1:
        words += ["--host", ",".join(f"host{i}:{count}" for i, count in enumerate(counts))]
        words += ["--map-by", "node" if dealing else "slot"]
    elif launcher == "prterun":
        words += ["--map-by", ":OVERSUBSCRIBE"]
    for name, value in (env or {}).items():
        words += ["-x", f"{name}={value}"]
    return [*words, "-n", sum(counts)]


def run(program, layout, *args, env=None, launcher="mpirun", timeout=120):
    """Runs a job whose PEs get `env`. The layout "alone" uses no launcher."""
    if layout == "alone":
        return execute([program, *args], env=env, timeout=timeout)
    command = [*launch_command(layout, launcher, env), program, *args]
    if "+" in layout:
        command = on_hosts(layout.count("+") + 1, command)
    return execute(command, timeout=timeout)
