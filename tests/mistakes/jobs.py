"""Runs the jobs of a test module a few at a time, since they mostly sleep, and judges messages.

A test takes a `job` parameter and the `result` fixture. Only the selected tests' jobs are run.
"""

import os
import re
import tempfile
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import pytest

import harness

LAYOUTS = ("3", "2+1")  # PE 2 is the odd one out
REPEATS = int(os.environ.get("ISOHEAP_TEST_REPEATS", "0"))
AT_ONCE = 6
PROMPT = 20  # seconds, with room for a busy machine
ADDRESS = "0x[0-9a-f]+"


def program(source):
    # A tail call would be reported at its caller's line.
    return harness.build(source, "-rdynamic", "-pthread", "-fno-optimize-sibling-calls")


@dataclass
class Job:
    source: str
    case: str
    layout: str
    env: dict = field(default_factory=dict)
    number: int = 0
    launcher: str = "mpirun"
    in_order: bool = False  # messages go through one file, as a launcher may swap two PEs' lines

    def __str__(self):
        settings = [f"{name}={value}" for name, value in self.env.items()]
        words = [self.case, self.number, self.layout, self.launcher, *settings]
        return "-".join(str(word) for word in words if word)

    def program(self):
        return program(self.source)

    def command(self):
        words = [self.program(), self.case, self.number]
        if self.layout == "alone":
            return ["env", *(f"{name}={value}" for name, value in self.env.items()), *words]
        launch = harness.launch_command(self.layout, self.launcher, self.env)
        if self.in_order:
            launch = ["sh", "-c", '"$@"; status=$?; cat messages >&2; exit $status', "sh", *launch,
                      "sh", "-c", 'exec "$@" 2>>messages', "sh"]
        words = [*launch, *words]
        hosts = self.layout.count("+") + 1
        return harness.on_hosts(hosts, words) if hosts > 1 else words


def everywhere(source, case, prterun=False, **options):
    """The case on one host and on two."""
    launchers = ["mpirun", "prterun"] if prterun else ["mpirun"]
    return [
        Job(source, case, layout, launcher=launcher, **options)
        for launcher in launchers
        for layout in LAYOUTS
    ]


def for_jobs(*groups):
    return pytest.mark.parametrize("job", [job for group in groups for job in group], ids=str)


def _run(command):
    # Launchers that start together race to make and remove their common folder.
    folder = tempfile.mkdtemp(dir=harness.SCRATCH)
    result = harness.execute(command, env={"TMPDIR": folder}, timeout=60, cwd=folder)
    result.folder = Path(folder)
    return result


@pytest.fixture(scope="module")
def started(request):
    futures = {}
    with ThreadPoolExecutor(AT_ONCE) as pool:
        for item in request.session.items:
            if getattr(item, "module", None) is request.module and "result" in item.fixturenames:
                try:
                    futures[item] = pool.submit(_run, item.callspec.params["job"].command())
                except pytest.skip.Exception:
                    pass  # raised again for the test that it concerns
        yield futures
        pool.shutdown(cancel_futures=True)


@pytest.fixture
def result(request, started, job):
    return started[request.node].result() if request.node in started else _run(job.command())


def expand(pattern, result):
    """Replaces <block+N> with that address in the job's first block, and <address> with any."""
    def in_block(match):
        start = re.search(f"^block ({ADDRESS})", result.out, re.MULTILINE)
        assert start, result.out + result.err
        return hex(int(start[1], 16) + int(match[1] or 0))

    return re.sub(r"<block(\+\d+)?>", in_block, pattern).replace("<address>", ADDRESS)


def assert_says(result, *patterns):
    """The library wrote one message for each pattern, and no other."""
    assert len(result.messages) == len(patterns), result.err
    for message, pattern in zip(result.messages, patterns):
        assert re.match("isoheap: " + expand(pattern, result), message), result.err


def assert_stopped(result, *patterns, status=1):
    assert_says(result, *patterns)
    assert result.status == status, result.err
    assert "finished" not in result.out
    assert result.seconds < PROMPT


def assert_finished(result, *patterns):
    assert "finished" in result.ok().out
    assert_says(result, *patterns)


def disagreement(usual, odd, remedy):
    """Either side may be the one to notice."""
    return (
        rf"PE (\d): \w+: PE \1 calls (?:(?<=[01] calls ){usual}, but PE 2 calls {odd}"
        rf"|(?<=2 calls ){odd}, but PE [01] calls {usual}); .*{remedy}"
    )


def cited_lines(result, verb):
    """The source lines that the messages give after "<verb> from"."""
    places = re.findall(rf"{verb} from \w+ at (\S+):(\d+)$", result.err, re.MULTILINE)
    return [Path(path).read_text().splitlines()[int(line) - 1] for path, line in places]
