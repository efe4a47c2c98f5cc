"""Runs a job on the test hosts under a seeded series of network faults, and prints their counts.

    faults.py HOSTS SEED SECONDS LAUNCHER... PROGRAM...

It must run inside testhosts. The job listens on ports 20000 to 20009, makes the file "ready", and
ends once the file "stop" is there. Each kind of fault comes at least once.
"""

import json
import os
import random
import re
import socket
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

PORTS = "20000-20009"
counts = Counter()


def on(host, *words, stdin=""):
    command = ["ip", "netns", "exec", host, *map(str, words)]
    return subprocess.run(command, input=stdin, check=True, capture_output=True, text=True).stdout


def drop(host, rule, seconds):
    """Returns how many packets were dropped. The launcher's are spared."""
    rules = "\n".join(f"tcp {end} {PORTS} {rule} counter drop" for end in ("sport", "dport"))
    on(host, "nft", "-f", "-",
       stdin=f"table ip fault {{\nchain in {{\ntype filter hook input priority 0\n{rules}\n}}\n}}")
    time.sleep(seconds)
    listing = on(host, "nft", "list", "table", "ip", "fault")
    on(host, "nft", "delete", "table", "ip", "fault")
    return sum(map(int, re.findall(r"counter packets (\d+)", listing)))


def resets(host, draw, _):
    for _ in range(draw.randint(1, 3)):  # the later ones meet handshakes and resending
        end = draw.choice(["sport", "dport"])
        killed = on(host, "ss", "-HKtn", "state", "established",
                    f"{end} >= :20000 and {end} <= :20009")
        counts["connections reset"] += len(killed.splitlines())
        time.sleep(draw.uniform(0, 0.02))


def outages(host, draw, longest):
    seconds = draw.uniform(0, 1) ** 4 * longest
    if draw.random() < 0.5:  # in one direction only
        counts["packets dropped"] += drop(host, "", seconds)
        return
    on(host, "ip", "link", "set", "eth0", "down")
    time.sleep(seconds)
    on(host, "ip", "link", "set", "eth0", "up")


def losses(host, draw, _):
    rule = f"numgen random mod 100 < {draw.choice([5, 10, 30])}"
    counts["packets dropped"] += drop(host, rule, draw.uniform(0.2, 0.5))


def delays(host, draw, longest):
    """A slow link with a long queue, and then another fault while data waits in it."""
    rate = f"{draw.choice([2, 20, 100])}mbit"
    on(host, "tc", "qdisc", "add", "dev", "eth0", "root", "tbf", "rate", rate, "burst", "32k",
       "limit", "1m")
    time.sleep(draw.uniform(0.1, 0.4))
    inject(draw.choice([resets, resets, outages, losses]), host, draw, longest)
    on(host, "tc", "qdisc", "del", "dev", "eth0", "root")


def inject(fault, host, draw, longest):
    counts[fault.__name__] += 1
    fault(host, draw, longest)


def main(hosts, seed, seconds, *command):
    assert socket.gethostname() == "host0" and b"testhosts" in Path("/proc/1/cmdline").read_bytes()
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    job = subprocess.Popen(command)
    while job.poll() is None and not Path("ready").exists():
        time.sleep(0.01)
    draw = random.Random(int(seed))
    longest = min(float(seconds) / 8, 14)  # past the 10 s after which a connection is replaced
    end = time.monotonic() + float(seconds)
    while job.poll() is None and (time.monotonic() < end or len(+counts) < 6):
        assert time.monotonic() < end + 60, f"some fault has no effect here: {counts}"
        for fault in draw.sample([resets, resets, outages, losses, delays], 5):
            inject(fault, f"host{draw.randrange(int(hosts))}", draw, longest)
            time.sleep(draw.uniform(0, min(longest, 1)))
    Path("stop").touch()
    status = job.wait()
    print(json.dumps(counts))
    return status


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
