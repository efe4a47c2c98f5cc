"""Hosts, links and PEs that fail, and PEs that were started differently.

ISOHEAP_TEST_REPEATS=200 raises the number of random runs.
"""

import json
import random
import re
import signal
import sys
from dataclasses import dataclass

import pytest

import harness
from mistakes.jobs import (
    LAYOUTS, PROMPT, REPEATS, Job, assert_finished, assert_says, assert_stopped, for_jobs, program
)

pytest_plugins = ["mistakes.jobs"]

VICTIM = "faults/victim.c"
TIMEOUT = {"ISOHEAP_PEER_TIMEOUT": "2"}


@dataclass
class Faulty(Job):
    fault: str = ""
    oshrun: bool = False

    def __str__(self):
        return f"{self.fault}-{super().__str__()}"

    def command(self):
        launch = harness.launch_command(self.layout, self.launcher, self.env)
        if self.oshrun:
            launch[:1] = ["env", f"ISOHEAP_LAUNCHER={launch[0]}", harness.PREFIX / "bin" / "oshrun"]
        pe = ["sh", "-c", 'echo $$ >pid$PMIX_RANK; exec "$@"', "sh", program(VICTIM), self.case]
        inject = [sys.executable, harness.TESTS / "faults" / "inject.py", self.fault]
        return harness.on_hosts(self.layout.count("+") + 1, [*inject, *launch, *pe])


def outcome_of(result):
    outcome = json.loads((result.ok().folder / "outcome.json").read_text())
    assert outcome["survivors"] == [] and outcome["segments"] == [], (outcome, result.err)
    assert outcome["pe_seconds"] < PROMPT, (outcome, result.err)
    return outcome


def on_two_hosts(fault, case, launcher="mpirun", oshrun=False):
    return Faulty(VICTIM, case, "2+1", TIMEOUT, launcher=launcher, fault=fault, oshrun=oshrun)


@for_jobs(
    [on_two_hosts("cut-link", case) for case in ("communicating", "sleeping", "finalizing")],
    [on_two_hosts("cut-link", "communicating", "prterun")],
    [on_two_hosts("power-off", case) for case in ("communicating", "sleeping")],
)
def test_silent_host_is_named_within_the_timeout(job, result):
    # Load can only delay the ending. outcome_of bounds it below the default of 30 seconds.
    assert outcome_of(result)["pe_seconds"] > 1
    assert_says(
        result, r"PE [01]: (\w+: )?lost PE 2( on host1: no answer|: the launcher .*) within \w+=2 "
    )


@for_jobs(
    [
        on_two_hosts("cut-link", case, launcher, oshrun=True)
        for case in ("communicating", "init_late")
        for launcher in ("mpirun", "prterun")
    ],
    [on_two_hosts("power-off", "sleeping", oshrun=True)],
)
def test_oshrun_does_not_wait_for_a_silent_host(job, result):
    assert outcome_of(result)["status"] in (1, -signal.SIGKILL, 128 + signal.SIGKILL), result.err
    assert "oshrun: lost host1: no answer within ISOHEAP_PEER_TIMEOUT=2 " in result.err
    assert job.case == "init_late" or "lost PE 2" in result.err


@for_jobs([Faulty(VICTIM, "resuming", "2+1", {"ISOHEAP_PEER_TIMEOUT": "12"}, fault="outage:4",
                  oshrun=True)])
def test_job_survives_an_outage_shorter_than_the_timeout(job, result):
    assert (outcome_of(result)["status"], result.err) == (0, "")


@for_jobs([Faulty(VICTIM, "leaving", "2+1", fault="outage:9", oshrun=True)])
def test_pe_that_leaves_main_in_an_outage_waits_for_its_end(job, result):
    assert outcome_of(result)["status"] == 0 and "ending the job" not in result.err, result.err


def test_peer_behind_a_slow_link_is_not_lost():
    throttle = 'tc qdisc add dev eth0 root tbf rate 10mbit burst 32k latency 100ms && exec "$@"'
    job = [*harness.launch_command("1+1", env=TIMEOUT), program(VICTIM), "large_put"]
    assert_finished(harness.execute(harness.on_hosts(2, ["sh", "-c", throttle, "sh", *job])))


@for_jobs([Job(VICTIM, "source_too_short", "1+1")])
def test_unmapped_source_is_not_blamed_on_the_peer(job, result):
    assert "Segmentation fault" in result.err and "PE 0: shmem_putmem: lost" not in result.err


@for_jobs([on_two_hosts("cut-link", case) for case in ("erring", "exiting")])
def test_job_that_is_ending_does_not_wait_for_a_silent_host(job, result):
    outcome_of(result)
    if job.case == "erring":
        assert_says(result, "PE 0: shmem_long_p: PE -1 is out of range")


@for_jobs([on_two_hosts("kill-host", "communicating")])
def test_host_whose_processes_die_is_named(job, result):
    assert outcome_of(result)["status"] not in (0, None)
    assert re.search("lost PE 2 on host1|Remote daemon.* on node host1", result.err), result.err


@for_jobs([Job(VICTIM, "nameless", "2+1", {"ISOHEAP_LINK": "ucx"})])
def test_ucx_makes_no_segment_that_a_kill_could_strand(job, result):
    assert "finished" in result.ok().out


def killings():
    """The delays are spread evenly in their logarithm, so that many fall within start-up."""
    draw = random.Random(1)
    return [
        Faulty(
            VICTIM,
            "communicating",
            LAYOUTS[i % 2],
            {"ISOHEAP_SEGMENT": draw.choice(["auto", "auto", "posix", "sysv", "file"])},
            launcher="prterun" if i % 5 == 4 else "mpirun",
            fault=f"kill-pe:{draw.randrange(3)}:{0.002 * 400 ** draw.random():.4f}",
        )
        for i in range(REPEATS or 10)
    ]


@for_jobs(killings())
def test_killing_a_pe_at_any_moment_leaves_nothing(job, result, record_property):
    outcome = outcome_of(result)
    record_property("outcome", outcome)
    assert outcome["status"] != 0, result.err
    # With no PE left, a launcher may still hang over one that died while connecting to it.
    assert outcome["status"] is not None or outcome["during_start"], result.err


@for_jobs([Job(VICTIM, "busy", "2+1", TIMEOUT, number=4000)])
def test_pe_that_makes_no_calls_is_not_lost(job, result):
    assert_finished(result)


@for_jobs(
    [
        Job(VICTIM, "init_staggered", ("2+1", "1+1+2", "3")[seed % 3], number=seed)
        for seed in range(REPEATS or 6)
    ]
)
def test_staggered_finalize_completes_everything(job, result):
    assert_finished(result)


def run_with_odd_pe(layout, setting, launcher="mpirun", env=None):
    """Only PE 2 gets the setting."""
    script = '[ $PMIX_RANK != 2 ] || export "$0"; exec "$@"'
    words = ["-c", script, setting, program(VICTIM), "nothing"]
    return harness.run("/bin/sh", layout, *words, launcher=launcher, env=env, timeout=60)


@pytest.mark.parametrize(
    "layout, setting, text",
    [
        ("2+1", "ISOHEAP_CHECK=1", "ISOHEAP_CHECK is 0 on PE 0 but 1 on PE 2; give all PEs the"),
        ("3", "ISOHEAP_SEGMENT=sysv", "ISOHEAP_SEGMENT is auto on PE 0 but sysv on PE 2; give"),
        ("2+7", "ISOHEAP_BATCH=0", "ISOHEAP_BATCH is 0 on PE 2 but 1 on PE 3; give"),
        ("2+1", "ISOHEAP_BATCH=2", "on PE 2, ISOHEAP_BATCH=2: .*; give 0 or 1"),
        ("2+1", "ISOHEAP_LINK=ucx", "ISOHEAP_LINK is auto on PE 0 but ucx on PE 2; give"),
        ("2+1", "UCX_NET_DEVICES=eth9", "on PE 2, UCX_NET_DEVICES=eth9 leaves no .* has lo, eth0"),
    ],
)
def test_setting_of_one_pe_stops_start_up(layout, setting, text):
    assert_stopped(run_with_odd_pe(layout, setting), f"PE 0: shmem_init: {text}")


def test_ucx_that_cannot_start_on_one_host_stops_start_up():
    result = run_with_odd_pe("2+1", "UCX_TLS=none", env={"ISOHEAP_LINK": "ucx"})
    assert_stopped(result, "PE 0: shmem_init: on PE 2, UCX cannot start: .*; check the UCX_")


def test_other_ucx_on_one_host_stops_start_up():
    libraries = [harness.CONDA / "lib" / f"lib{name}.so.0" for name in ("ucp", "uct", "ucs", "ucm")]
    if not libraries[0].exists():
        pytest.skip("the second UCX comes from conda-forge: run scripts/test")
    preload = "LD_PRELOAD=" + ":".join(map(str, libraries))
    result = run_with_odd_pe("2+1", preload, env={"ISOHEAP_LINK": "ucx"})
    text = r"PE 0 has loaded UCX ([\d.]+) but PE 2 has UCX (?!\1)[\d.]+, .*; install the same"
    assert_stopped(result, f"PE 0: shmem_init: {text}")


def pmix_shim(source):
    flags = harness.execute(["pkg-config", "--cflags", "pmix"]).ok().out
    return harness.build(source, "-shared", "-fPIC", *re.sub("(^| )-I", " -isystem", flags).split())


def test_launcher_that_never_gives_an_address_is_not_waited_for():
    script = 'LD_PRELOAD="$0" exec "$@"'
    words = ["-c", script, pmix_shim("faults/silent_launcher.c"), program(VICTIM), "nothing"]
    result = harness.run("/bin/sh", "1+1", *words, env=TIMEOUT, timeout=60)
    assert result.status == 1 and "the launcher has not said where it is within" in result.err


@pytest.mark.parametrize("layout", ["2+1", "9"])
def test_other_isoheap_on_one_pe_stops_start_up(layout):
    assert_stopped(
        run_with_odd_pe(layout, f"LD_PRELOAD={pmix_shim('faults/other_version.c')}"),
        r"PE 0: shmem_init: PE 0 has loaded Isoheap [\d.]+ but PE 2 has Isoheap 9\.9\.9; install",
    )


@pytest.mark.parametrize("launcher", ["mpirun", "prterun"])
def test_pes_do_not_outlive_a_killed_launcher(launcher, tmp_path):
    # On a test host, whose end takes along any PE that does.
    script = """"$@" >/dev/null 2>&1 & until [ -e ready0 -a -e ready1 ]; do sleep 0.02; done
        pgrep -x victim && kill -KILL $! || exit 1
        while pgrep -x -r R,S,D victim >/dev/null; do sleep 0.02; done"""
    job = [*harness.launch_command("2", launcher), program(VICTIM), "communicating"]
    command = harness.on_hosts(1, ["bash", "-c", script, "bash", *job])
    harness.execute(command, timeout=60, cwd=tmp_path).ok()
