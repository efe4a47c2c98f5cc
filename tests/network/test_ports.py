"""Where PEs listen, whom they let in, and how they find each other."""

import json
import re
import shlex
import sys

import pytest
from harness import TESTS, build, execute, launch_command, on_hosts


@pytest.fixture
def job(tmp_path):
    def start(layout, action="look", prepare=":", around=(), **env):
        """`prepare` is run for each host, with its name in $h and its number from 1 in $n."""
        counts = list(map(int, layout.split("+")))
        command = [sys.executable, TESTS / "network" / "ports.py", len(counts), sum(counts), action,
                   *launch_command(layout, env=env), *around, build("network/exchanging.c")]
        script = (f"set -e; PATH=$PATH:/usr/sbin:/sbin; for n in $(seq {len(counts)}); do "
                  f"h=host$((n - 1)); {prepare}; done; exec {shlex.join(map(str, command))}")
        return execute(on_hosts(len(counts), ["sh", "-c", script]), cwd=tmp_path)
    return start


def sockets_of(result):
    return sorted(map(tuple, json.loads(result.ok().out)["sockets"]))


def addresses_of(result):
    assert result.messages == []
    return {address for _, address, _ in sockets_of(result)}


@pytest.mark.parametrize("env", [
    {"ISOHEAP_SHARE_GLOBALS": 0},
    {"ISOHEAP_SHARE_GLOBALS": 0, "UCX_NET_DEVICES": "eth9"},
    {"ISOHEAP_SHARE_GLOBALS": 0, "ISOHEAP_LINK": "ucx"},
    {"ISOHEAP_SEGMENT": "ucx"},
    {"ISOHEAP_SEGMENT": "ucx", "ISOHEAP_LINK": "tcp"},
    {"ISOHEAP_SEGMENT": "ucx", "UCX_TLS": "all"},
    {"ISOHEAP_SEGMENT": "ucx", "UCX_TLS": "tcp,self"},  # so UCX cannot serve, and is replaced
], ids=str)
def test_a_job_on_one_host_listens_on_no_port(job, env):
    assert addresses_of(job("3", **env)) == set()


def test_strangers_cost_nothing_and_are_reported_once(job):
    result = job("1+1", "call", around=["sh", "-c", 'ulimit -Sn 100; exec "$0"'])
    report = json.loads(result.ok().out)
    assert report["held"] == 1000 and report["descriptors"] < 70
    (message,) = result.messages
    assert re.search(r"PE 0: .*refused a connection from 10.77.0.1 port \d+, which is not", message)


def test_ucx_over_tcp_says_once_what_it_exposes(job):
    (message,) = job("2+1", ISOHEAP_LINK="ucx").ok().messages
    assert "anybody who can reach a PE's port can read and write its memory" in message


@pytest.mark.parametrize("env", [
    {"ISOHEAP_TCP_PORTS": " 20000 : 20001\r"},
    {"UCX_TCP_PORT_RANGE": "20000-20001"},
    {"ISOHEAP_TCP_PORTS": "20000-20001", "ISOHEAP_LINK": "ucx", "UCX_NET_DEVICES": "eth0"},
], ids=["ours", "the_sites", "ucx"])
def test_ports_come_from_the_range(job, env):
    assert [port for _, _, port in sockets_of(job("2+2", **env))] == [20000, 20001] * 2


def test_a_range_that_is_too_small_is_named(job):
    result = job("2+1", ISOHEAP_TCP_PORTS=20000)
    assert result.status != 0
    assert "no port from 20000 to 20000 is free on eth0; give ISOHEAP_TCP_PORTS" in result.err


# A second interface on each host, which leads nowhere and sorts first.
DEAD_END = ("ip -n $h link add dead type veth peer name end; ip -n $h link set end up; "
            "ip -n $h address add 10.99.0.$n/24 dev dead; ip -n $h link set dead up; "
            "until ip -n $h link show dead | grep -q 'state UP'; do sleep 0.01; done")
FIRST, SECOND = {"10.77.0.1", "10.77.0.2"}, {"10.99.0.1", "10.99.0.2"}


@pytest.mark.parametrize("devices, addresses", [
    ("eth0", FIRST),
    ("mlx5_0:1, eth0", FIRST),
    ("^dead", FIRST),
    ("mlx5_0:1,mlx5_1:1", FIRST | SECOND),
    ("all", FIRST | SECOND),
])
def test_ucx_net_devices_names_the_interfaces(job, devices, addresses):
    assert addresses_of(job("1+1", prepare=DEAD_END, UCX_NET_DEVICES=devices)) == addresses


def test_a_sites_ucx_conf_names_them_too(job, tmp_path):
    (tmp_path / "ucx.conf").write_bytes(b"# Ours\r\n UCX_NET_DEVICES = eth0\r\n")
    assert addresses_of(job("1+1", prepare=DEAD_END, UCX_CONFIG_DIR=tmp_path)) == FIRST


def refusing(family, verdict):
    rule = f"add rule {family} wall in tcp dport 20000-20009 {verdict}"
    return (f"ip netns exec $h nft 'add table {family} wall; add chain {family} wall in "
            f"{{ type filter hook input priority 0; }}; {rule}'")


def test_ipv6_carries_a_job(job):
    prepare = f"ip -n $h address add fd77::$n/64 dev eth0 nodad; {refusing('ip', 'drop')}"
    result = job("2+1", prepare=prepare, ISOHEAP_TCP_PORTS="20000-20009", SHMEM_DEBUG=1)
    assert re.search(r"traffic to PE 2 goes over tcp/eth0, by .* fd77::", result.ok().err)


@pytest.mark.parametrize("verdict, cause", [("drop", "no answer"),
                                            ("reject with tcp reset", "Connection refused")])
def test_a_host_that_cannot_be_reached_is_named_with_what_was_tried(job, verdict, cause):
    result = job("1+1", prepare=refusing("ip", verdict), ISOHEAP_TCP_PORTS=20000,
                 ISOHEAP_PEER_TIMEOUT=1)
    assert result.status != 0
    assert re.search(rf"lost PE \d on host\d: .* 10.77.0.\d port 20000 \({cause}\)", result.err)


def test_pes_that_share_no_memory_each_have_a_key(job):
    result = job("2+2", around=["unshare", "--ipc"], SHMEM_DEBUG=1, ISOHEAP_SHARE_GLOBALS=0).ok()
    assert "so each step is a fence" in result.err and "refused" not in result.err
