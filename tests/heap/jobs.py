"""Ways of launching the programs of tests/heap that the harness lacks."""

import functools
import json
import os

import pytest
from harness import execute, launch_command, on_hosts

MIB = 1 << 20
GIB = 1 << 30
KINDS = ["memfd", "posix", "sysv", "file", "ucx"]


def reports(result):
    """What `report` in probe.h printed, in order of PE."""
    lines = [json.loads(line) for line in result.out.splitlines() if line.startswith("{")]
    assert lines, f"status {result.status}\n{result.out}\n{result.err}"
    return sorted(lines, key=lambda line: line["pe"])


def agreed(result, field):
    """The value that all PEs of a successful job reported."""
    values = {line[field] for line in reports(result.ok())}
    assert len(values) == 1, values
    return values.pop()


def job(layout, *command, env=None):
    words = [*launch_command(layout, env=env), *command]
    return on_hosts(layout.count("+") + 1, words) if "+" in layout else words


def on_pe(pe, script):
    """Words that go before a program, to run a line of shell first on one PE."""
    return ["sh", "-c", f'if [ "$PMIX_RANK" = {pe} ]; then {script}; fi; exec "$@"', "sh"]


@functools.lru_cache(maxsize=None)
def _refusal(words):
    probe = execute([*words, "true"])
    return probe.err.strip() if probe.status else None


def unshare(*flags):
    """Words that go before a command, to run it in new namespaces."""
    user = ["--user", "--map-root-user"] if os.geteuid() or "--user" in flags else []
    words = ("unshare", *user, *flags)
    if _refusal(words) is not None:
        pytest.skip(f"needs namespaces: {_refusal(words)}")
    return list(words)


def in_private(setup, command, afterwards=":"):
    """Runs a command between two lines of shell, with its own mounts and System V segments."""
    script = f'set -e; {setup}; set +e; "$@"; status=$?; {afterwards}; exit $status'
    return execute([*unshare("--mount", "--ipc"), "sh", "-c", script, "sh", *command])
