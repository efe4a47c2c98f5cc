"""Runs many jobs on the emulated hosts in one boot, as booting is slow.

An emulated host can hang, which says nothing of the job in hand and would fail all that follow. So
if a host no longer answers after a job, the hosts boot again and repeat that job, once.
"""

import re
import shlex
import warnings

from harness import SCRATCH, TESTS, Result, execute

SECONDS_A_JOB = 200
USUAL_SECONDS_A_JOB = 15

JOB = """SECONDS=0; timeout -k 5 {seconds} {command} 2>$TMPDIR/err; status="$? $SECONDS"
[[ $(timeout 30 $RDMAHOSTS host1 echo up) ]] || {{ cat $TMPDIR/err >&2; exit 125; }}
echo @status $status; cat $TMPDIR/err; echo @end
"""


def _boot(commands):
    """The results of the commands that ended on sound hosts, and what was said after them."""
    script = SCRATCH / "rdma-jobs"
    script.write_text("".join(
        JOB.format(seconds=SECONDS_A_JOB, command=shlex.join(map(str, command)))
        for command in commands))
    seconds = 2 * SECONDS_A_JOB + USUAL_SECONDS_A_JOB * len(commands)  # in case host0 hangs
    hosts = execute(["timeout", "-k", 5, seconds, TESTS / "support" / "rdmahosts", "bash", script],
                    cwd=SCRATCH, timeout=seconds + 30)
    parts = re.findall(r"(.*?)@status (\d+) (\d+)\n(.*?)@end\n", hosts.out, re.S)
    results = [Result(int(status), out, err, int(took)) for out, status, took, err in parts]
    return results, hosts.out.rpartition("@end\n")[2] + hosts.err


def run_all(commands):
    """A result for each command, in order."""
    results = []
    repeated = None
    while True:
        finished, rest = _boot(commands[len(results):])
        results += finished
        if len(results) == len(commands):
            return results
        story = f"the emulated hosts failed under {commands[len(results)]}\n{rest}"
        assert repeated != len(results), f"for the second time, {story}"
        warnings.warn(story)
        repeated = len(results)
