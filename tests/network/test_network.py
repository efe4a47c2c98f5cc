"""Between nodes: batching, bounded memory, an idle progress thread, and what grows with the job."""

import re

import pytest
from harness import PREFIX, ROOT, build, execute, run


def play(scene, layout, **options):
    """The numbers that the PEs printed."""
    result = run(build("network/traffic.c"), layout, scene, **options).ok()
    numbers = [int(line.split()[1]) for line in result.out.splitlines()]
    assert numbers and result.messages == []
    return numbers


@pytest.mark.parametrize("scene", ["flood", "fetch_flood"])
def test_a_flood_with_no_quiet_takes_bounded_memory(scene):
    assert max(play(scene, "1+1")) < 64 * 1024


def test_an_idle_pe_uses_under_one_percent_of_a_core():
    assert max(play("idle", "2+1")) < 2_000_000 / 100


def test_small_operations_share_packets_unless_batching_is_off():
    (batched,) = play("stream", "1+1")
    (unbatched,) = play("stream", "1+1", env={"ISOHEAP_BATCH": "0"})
    assert batched < 1000 < unbatched


@pytest.mark.parametrize("scene", ["fcollects", "sums"])
def test_a_collective_of_kilobytes_takes_one_message(scene):
    (packets,) = play(scene, "1+1")
    assert 1000 <= packets < 1900


@pytest.mark.parametrize("scene", ["fcollects", "sums"])
def test_collectives_in_a_row_do_not_overwrite_each_other(scene):
    play(scene, "2+3+1")


def test_leaders_pass_a_run_of_broadcasts_on_in_order():
    assert len(play("broadcasts", "1+2+1+1+1")) == 6


def test_a_root_runs_half_a_megabyte_ahead_of_its_readers():
    assert play("late_readers", "2+3+1") == [8] * 6


def test_quiet_does_not_wait_for_what_other_threads_issue_later():
    assert max(play("busy_siblings", "1+6")) == 20


def test_only_a_job_that_uses_ucx_loads_it():
    assert max(play("libraries", "3") + play("libraries", "2+1")) == 0
    assert min(play("libraries", "2", env={"ISOHEAP_SEGMENT": "ucx"})) > 0


def test_32_pes_on_16_hosts_connect_only_to_their_partners():
    env = {"ISOHEAP_PEER_TIMEOUT": "0"}  # so that hosts do not also watch each other
    sockets = sorted(play("connections", "+".join(["2"] * 16) + "/cyclic", env=env))
    assert sockets[:16] == [0] * 16  # a leader speaks for its neighbour
    assert 4 <= sockets[-1] <= 2 * 4  # log2(16) partners; a spare one may have yet to close


@pytest.mark.parametrize("layout", ["19", "11+1+10", "1+1+1+1+1+1+1"])
def test_collectives_work_through_trees_and_folded_cubes(layout):
    assert len(play("connections", layout)) == sum(map(int, layout.split("+")))


@pytest.mark.parametrize("launcher", ["mpirun", "prterun"])
@pytest.mark.parametrize("layout", ["3", "2+2"])
def test_init_again_works_when_pes_finalize_at_different_times(layout, launcher):
    assert set(play("restarts", layout, launcher=launcher)) == {8}


@pytest.mark.parametrize(
    "layout, table, env, most_sockets",
    [
        ("1+24", "heap", {}, 6),
        ("1+7+1+4", "globals", {}, 10),
        ("1+24", "heap", {"ISOHEAP_SHARE_GLOBALS": "0"}, 6),
        ("1+12", "globals", {"ISOHEAP_SHARE_GLOBALS": "0"}, 4 + 2 * 12),
    ],
)
def test_scattered_adds_fill_packets_on_few_sockets(layout, table, env, most_sockets):
    program = build(ROOT / "bench" / "network" / "scatter.c")
    out = run(program, layout, 1, 2_000_000, table, env=env).ok().out
    _, adds_a_packet, bytes_an_add, sockets = map(float, out.split(",")[1:])
    assert adds_a_packet >= 100 and bytes_an_add <= 16 and sockets <= most_sockets


def test_a_program_that_spins_on_its_own_memory_is_served_when_the_network_is_polled():
    program = build("suite/progress_needs_no_calls.c")
    assert run(program, "2+1", env={"ISOHEAP_POLL": "1"}).ok().messages == []


@pytest.mark.parametrize("link", ["tcp", "ucx"])
def test_debug_names_the_link_the_transport_and_the_device(link):
    env = {"SHMEM_DEBUG": "1", "ISOHEAP_LINK": link}
    result = run(build("network/traffic.c"), "1+1", "none", env=env).ok()
    assert re.search(rf"; link {link}, with \w+ [\d.]+; 3 fences", result.err), result.err
    assert re.search(r"PE 0: .*traffic to PE 1 goes over tcp/eth0\b", result.err), result.err


@pytest.mark.parametrize("text", ["UCX_TLS=self\n", "# Ours\r\n\r\n  UCX_TLS = self\r\n"])
def test_a_sites_ucx_conf_wins_over_our_defaults(text, tmp_path):
    (tmp_path / "ucx.conf").write_bytes(text.encode())
    out = execute([PREFIX / "bin" / "isoheap-info"], env={"UCX_CONFIG_DIR": str(tmp_path)}).ok().out
    listed = re.search(r"of the ucx link:\n((?:    .*\n)*)", out)[1]
    assert re.findall(r"^    (\w+)/", listed, re.M) == ["self"]


def test_a_pe_reads_a_ucx_conf_once_beside_ucx(tmp_path):
    (tmp_path / "ucx.conf").write_text("# Nothing is set.\n")
    env = {"UCX_CONFIG_DIR": str(tmp_path), "UCX_WARN_UNUSED_ENV_VARS": "n", "ISOHEAP_LINK": "ucx"}
    out = run(build("network/config_opens.c"), "1+1", tmp_path / "ucx.conf", env=env).ok().out
    assert 2 <= max(map(int, out.split())) <= 4


def test_ucx_is_told_the_size_of_the_job():
    env = {"UCX_LOG_LEVEL": "debug", "ISOHEAP_LINK": "ucx"}
    result = run(build("network/traffic.c"), "3+3", "none", env=env).ok()
    assert set(re.findall(r"estimated number of endpoints is (\d+)", result.out)) == {"2"}
    assert set(re.findall(r"endpoints per node is (\d+)", result.out)) == {"3"}
