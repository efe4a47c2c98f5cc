"""Starts a job of network/exchanging.c, prints where its PEs listen, and may call on them there.

    ports.py HOSTS PES look|call LAUNCHER... PROGRAM

It must run inside testhosts, where the only sockets are the job's own.
"""

import json
import os
import random
import resource
import socket
import subprocess
import sys
import time
from pathlib import Path

IDLE_CALLS = 1000


def listening(hosts, pids):
    """The protocol, address and port of each socket, by process."""
    for host in range(hosts):
        command = ["ip", "netns", "exec", f"host{host}", "ss", "-Hltunp"]
        table = subprocess.run(command, check=True, capture_output=True, text=True).stdout
        assert "pid=" in table  # the launcher's, at least
        for row in map(str.split, table.splitlines()):
            if any(f"pid={pid}," in row[-1] for pid in pids):
                address, _, port = row[4].rpartition(":")
                yield row[0], address.strip("[]"), int(port)


def call(place):
    """Returns the connections that stay open."""
    for data in (b"GET / HTTP/1.0\r\n\r\n", random.Random(1).randbytes(4096)):
        with socket.create_connection(place) as connection:
            connection.sendall(data)
            try:
                assert connection.recv(1) == b""
            except ConnectionResetError:
                pass
    idle = [socket.create_connection(place) for _ in range(IDLE_CALLS // 2)]
    for connection in idle[::2]:
        connection.sendall(b"i")
    return idle


def main(hosts, pes, action, *command):
    assert socket.gethostname() == "host0" and b"testhosts" in Path("/proc/1/cmdline").read_bytes()
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    job = subprocess.Popen(command)
    while len(pids := [path.suffix[1:] for path in Path().glob("pid.*")]) < int(pes):
        if job.poll() is not None:
            return job.returncode or 1
        time.sleep(0.01)
    sockets = list(listening(int(hosts), pids))
    resource.setrlimit(resource.RLIMIT_NOFILE, (resource.getrlimit(resource.RLIMIT_NOFILE)[1],) * 2)
    held = [call(place[1:]) for place in sockets if action == "call"]
    descriptors = max(len(os.listdir(f"/proc/{pid}/fd")) for pid in pids)
    Path("stop").touch()
    status = job.wait()
    print(json.dumps({"sockets": sockets, "descriptors": descriptors, "held": sum(map(len, held))}))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
