"""Outages shorter than ISOHEAP_PEER_TIMEOUT, and other things that must not end a job."""

import pytest
from harness import build, execute, launch_command, on_hosts
from mistakes.jobs import Job, assert_finished, for_jobs

pytest_plugins = ["mistakes.jobs"]


def survivor(case, layout, timeout, seconds=0):
    return Job("network/outages.c", case, layout, {"ISOHEAP_PEER_TIMEOUT": timeout}, seconds)


@for_jobs(
    [
        # TCP sends again after about 6.4 and 12.8 seconds, so it alone would be too late.
        survivor("amid_traffic", "1+1", 11, seconds=7),
        survivor("amid_traffic", "2+2", 11, seconds=7),
        survivor("at_first_contact", "2+2", 30, seconds=1),
        survivor("at_first_contact", "2+2", 0, seconds=4),
        survivor("idle_connections_are_not_probed", "1+1", 600),
        survivor("beside_fencing_threads", "1+1", 3, seconds=6),
    ]
)
def test_job_goes_on_and_says_nothing(job, result):
    assert_finished(result)
    assert "UCX" not in result.out + result.err


@pytest.mark.parametrize("link", ["tcp", "ucx"])
def test_a_peer_behind_a_slow_link_is_not_lost(link, tmp_path):
    """Each put of 100 KiB takes longer than the time-out."""
    (tmp_path / "stop").touch()
    env = {"ISOHEAP_LINK": link, "ISOHEAP_PEER_TIMEOUT": 2}
    slow = '/sbin/tc qdisc add dev eth0 root tbf rate 300kbit burst 8k limit 1m && exec "$@"'
    job = [*launch_command("1+1", env=env), build("network/exchanging.c")]
    result = execute(on_hosts(2, ["sh", "-c", slow, "sh", *job]), cwd=tmp_path).ok()
    assert len(result.messages) == (link == "ucx")
