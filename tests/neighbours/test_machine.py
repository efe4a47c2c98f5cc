"""Bridges, limits and settings that the machine around the job has."""

import pytest
from harness import build, execute, launch_command, on_hosts, run

BRIDGES = """
for host in host0 host1; do
  ip -n $host link add "$0" type bridge
  ip -n $host link add port type veth peer name container # a bridge runs only with a live port
  ip -n $host link set port master "$0" up
  ip -n $host link set container up
  ip -n $host address add 10.244.0.1/24 dev "$0"
  ip -n $host link set "$0" up
  until ip -n $host link show "$0" | grep -q "state UP"; do sleep 0.05; done
done
exec "$@"
"""


@pytest.mark.parametrize("bridge, link", [("cni0", "ucx"), ("docker0", "tcp"), ("virbr0", "ucx")])
def test_a_bridge_with_one_address_on_all_hosts_is_passed_over(bridge, link):
    job = [*launch_command("1+1", env={"ISOHEAP_LINK": link}), build("neighbours/plain.c"), 2]
    result = execute(on_hosts(2, ["sh", "-ec", BRIDGES, bridge, *job]),
                     env={"OMPI_MCA_oob_tcp_if_include": "eth0"})
    assert result.ok().out == "ok\n" and len(result.messages) == (link == "ucx")


def with_descriptors(option, limit, **env):
    """PE 0 connects to 15 others."""
    script = f'ulimit {option} {limit} && exec "$0" 1 1000 globals'
    return run("sh", "1+15", "-c", script, build("../bench/network/scatter.c"),
               env={"ISOHEAP_SHARE_GLOBALS": "0", **env})


def test_a_low_soft_limit_on_descriptors_is_raised():
    assert with_descriptors("-S -n", 22).ok().messages == []


def test_a_low_hard_limit_on_descriptors_is_named():
    result = with_descriptors("-n", 22, ISOHEAP_PEER_TIMEOUT=2)
    assert result.status != 0 and "ulimit" in result.messages[0], result.err


def test_leaving_tcp_out_draws_no_warning():
    env = {"UCX_TLS": "sm,self", "ISOHEAP_SHARE_GLOBALS": "0", "ISOHEAP_LINK": "ucx"}
    result = run(build("neighbours/plain.c"), "2", 2, env=env).ok()
    assert (result.out, result.err) == ("ok\n", "")
