"""Runs commands so that none can hang the caller or outlive it."""

import contextlib
import os
import select
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

Command = Sequence[str | Path]

ENVIRONMENT = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "PRTE_ALLOW_RUN_AS_ROOT": "1",
    "PRTE_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    # Otherwise mpirun sleeps a second or two whenever it ends a failed job.
    "OMPI_MCA_odls_base_sigkill_timeout": "0",
}
GRACE_SECONDS = 3


@dataclass(frozen=True)
class Outcome:
    status: int | None  # None if the command had to be ended
    out: str
    err: str
    seconds: float

    @property
    def problem(self) -> str:
        """How the command failed, with the first words of its error output."""
        if self.status is None:
            return "timed out"
        lines = [line.strip() for line in self.err.splitlines() if line.strip("- \t")]
        return f"exit status {self.status}" + (f" ({lines[0][:160]})" if lines else "")


def progress(message: str) -> None:
    print(message, file=sys.stderr, flush=True)


def _end(process: subprocess.Popen[bytes]) -> None:
    """Asks first, which lets a launcher take its PEs along."""
    for request in (signal.SIGTERM, signal.SIGKILL):
        with contextlib.suppress(ProcessLookupError):
            os.killpg(process.pid, request)
        with contextlib.suppress(subprocess.TimeoutExpired):
            process.wait(GRACE_SECONDS)
            return


def _read_until_exit(process: subprocess.Popen[bytes], patience: float) -> bytes:
    """Gives up after `patience` seconds of silence."""
    assert process.stdout
    pipe = process.stdout.fileno()
    # Popen.wait with a time-out sleeps between polls, which would blur a start-up time.
    exited = os.pidfd_open(process.pid)
    watched = [pipe, exited]
    output = b""
    deadline = time.monotonic() + 20 * patience  # for a job that is stuck but keeps printing
    try:
        while time.monotonic() < deadline:
            ready, _, _ = select.select(watched, [], [], patience)
            if not ready:
                break
            if pipe not in ready:
                process.wait()
                break
            if chunk := os.read(pipe, 1 << 16):
                output += chunk
            else:
                watched.remove(pipe)
    finally:
        os.close(exited)
    return output


def execute(command: Command, patience: float, env: Mapping[str, str] | None = None) -> Outcome:
    """Runs a command in its own process group, and ends it if it is silent for too long."""
    with tempfile.TemporaryFile() as errors:
        started = time.monotonic()
        try:
            process = subprocess.Popen(
                command,
                env={**os.environ, **ENVIRONMENT, **(env or {})},
                stdin=subprocess.DEVNULL,
                stdout=subprocess.PIPE,
                stderr=errors,
                start_new_session=True,
            )
        except OSError as error:
            return Outcome(127, "", str(error), 0)
        with process:
            try:
                output = _read_until_exit(process, patience)
                seconds = time.monotonic() - started
                status = process.returncode
            finally:
                if process.returncode is None:
                    _end(process)
        errors.seek(0)
        return Outcome(
            status, output.decode(errors="replace"), errors.read().decode(errors="replace"), seconds
        )
