"""Starts a job of three PEs on the test hosts, injects one fault, and writes outcome.json.

    inject.py kill-pe:PE:SECONDS|kill-host|cut-link|outage:SECONDS|power-off LAUNCHER... CASE

It must run inside testhosts, where every process that it can see belongs to this job. Each PE
writes its process id to the file pid<PE> before it starts.
"""

import json
import os
import re
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

PATIENCE = 25


def wait_until(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not condition():
        if time.monotonic() > deadline:
            return False
        time.sleep(0.002)
    return True


def pid_of(pe):
    path = Path(f"pid{pe}")
    return int(path.read_text() or 0) if path.exists() else 0


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except OSError:
        return False


def threads_but_those_of(*pids):
    """The state of each, and how often it has slept."""
    return {
        path: re.findall(r"^(?:State|voluntary_ctxt_switches):\s*(\w+)", path.read_text(), re.M)
        for path in Path("/proc").glob("[0-9]*/task/*/status")
        if int(path.parts[2]) not in pids
    }


def has_bytes_in_flight(pid):
    """Whether some TCP connection of its host has bytes that are unacknowledged or unread."""
    rows = [line.split() for line in Path(f"/proc/{pid}/net/tcp").read_text().splitlines()]
    return any(row[3] == "01" and row[4] != "00000000:00000000" for row in rows)


def all_wait_for_pe_0():
    """Nobody else ran while the network was found empty, so nothing more can happen without it."""
    try:
        before = threads_but_those_of(os.getpid(), pid_of(0))
        busy = has_bytes_in_flight(pid_of(0)) or has_bytes_in_flight(pid_of(2))
        after = threads_but_those_of(os.getpid(), pid_of(0))
    except OSError:  # a thread has ended
        return False
    return not busy and before == after and all(state in "SZ" for state, _ in after.values())


def all_ready():
    return all(Path(f"ready{pe}").exists() for pe in range(3))


def segments():
    """Those of the first host: another's vanish with its last process."""
    sysv = Path("/proc/sysvipc/shm").read_text().splitlines()[1:]
    # Loading UCX's libucm makes and removes a page, which Isoheap cannot prevent.
    sysv = [line for line in sysv if int(line.split()[3]) != os.sysconf("SC_PAGE_SIZE")]
    return [*os.listdir("/dev/shm"), *sysv, *map(str, Path(os.environ["TMPDIR"]).glob("isoheap*"))]


def ip(*words):
    return subprocess.run(["ip", *words], check=True, capture_output=True, text=True).stdout


def await_moment(fault, case):
    if fault.startswith("kill-pe"):
        _, pe, delay = fault.split(":")
        assert wait_until(lambda: pid_of(pe))
        time.sleep(float(delay))
        return
    assert wait_until(all_ready)
    if case == "init_late":  # a daemon with unacknowledged bytes stays until TCP gives up
        assert wait_until(all_wait_for_pe_0)


def inject(fault):
    if fault.startswith("kill-pe"):
        os.kill(pid_of(fault.split(":")[1]), signal.SIGKILL)
    if fault.startswith(("cut-link", "outage", "power-off")):
        ip("-n", "host1", "link", "set", "eth0", "down")
    if fault.startswith("outage"):
        time.sleep(float(fault.split(":")[1]))
        ip("-n", "host1", "link", "set", "eth0", "up")
    if fault in ("kill-host", "power-off"):
        for pid in ip("netns", "pids", "host1").split():
            if is_alive(pid):
                os.kill(int(pid), signal.SIGKILL)


def main(fault, *command):
    assert socket.gethostname() == "host0" and b"testhosts" in Path("/proc/1/cmdline").read_bytes()
    launcher = subprocess.Popen(command)
    await_moment(fault, case=command[-1])
    injected = time.monotonic()
    inject(fault)
    outcome = {"during_start": not all_ready()}
    Path("done").touch()
    wait_until(lambda: not any(is_alive(pid_of(pe)) for pe in range(3)))
    outcome["pe_seconds"] = time.monotonic() - injected
    # Without oshrun, launchers wait for a silent host until TCP gives up.
    if fault.startswith("kill") or any(word.endswith("/oshrun") for word in command):
        may_hang = fault.startswith("kill") and outcome["during_start"]
        wait_until(lambda: launcher.poll() is not None, 8 if may_hang else PATIENCE)
    outcome["status"] = launcher.poll()
    wait_until(lambda: not any(is_alive(pid_of(pe)) for pe in range(3)))  # started meanwhile
    outcome["survivors"] = [pe for pe in range(3) if is_alive(pid_of(pe))]
    wait_until(lambda: not segments(), 5)  # a dead PE's last threads may still hold one
    outcome["segments"] = segments()
    Path("outcome.json").write_text(json.dumps(outcome))


if __name__ == "__main__":
    main(*sys.argv[1:])
