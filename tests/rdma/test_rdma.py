"""Jobs over verbs, on two emulated hosts joined by Soft-RoCE. Collected only by scripts/test-rdma.

The selected tests' jobs all run before the first test. No time means anything.
"""

import os
import re

import pytest
from harness import PREFIX, SCRATCH, build, launch_command
from mistakes.jobs import assert_finished, program
from rdma.boots import run_all

__test__ = os.environ.get("ISOHEAP_TEST_RDMA") == "1"

DEFAULTS = {"SHMEM_SYMMETRIC_SIZE": "700M", "ISOHEAP_PEER_TIMEOUT": "120"}


def job(layout, words, **env):
    """`words` gives the program and its arguments, and is called only if the test is run."""
    return lambda: [*launch_command(layout, env={**DEFAULTS, **env}), *words()]


def pinning(case, number=0, layout="1+1", **env):
    return job(layout, lambda: [program("rdma/pinning.c"), case, number], **env)


def suite(name, layout="1+1", **env):
    return job(layout, lambda: [build(f"suite/{name}.c")], **env)


def for_jobs(**jobs):
    return pytest.mark.parametrize("job", jobs.values(), ids=jobs.keys())


@pytest.fixture(scope="module")
def results(request):
    jobs = [item.callspec.params["job"] for item in request.session.items
            if item.module is request.module]
    return dict(zip(jobs, run_all([job() for job in jobs])))


@pytest.fixture
def result(job, results):
    print(results[job])
    return results[job]


@for_jobs(debug=pinning("large_transfers_pin_their_target", SHMEM_DEBUG=1))
def test_traffic_goes_over_verbs(job, result):
    assert re.search(r"traffic to PE 1 goes over .*rc_verbs/rxe0", result.ok().err), result.err


LIST_PORTS = """
cd "$(mktemp -d)"
"$0" & pid=$!
until [[ -e pid.$pid || ! -d /proc/$pid ]]; do sleep 0.1; done
files=$(readlink /proc/$pid/fd/*)
cat /proc/net/tcp* | while read -r _ address _ state _ _ _ _ _ inode _; do
  [[ $state != 0A || $files != *"socket:[$inode]"* ]] || echo "LISTEN $address"
done
touch stop
wait $pid
"""


def listing_ports(**env):
    return job("1+1", lambda: ["bash", "-c", LIST_PORTS, build("network/exchanging.c")], **env)


@for_jobs(default=listing_ports(), site=listing_ports(UCX_TLS="rc,tcp,self"),
          named=listing_ports(ISOHEAP_LINK="ucx"))
def test_no_pe_listens_on_a_port(job, result):
    assert result.ok().messages == [] and "LISTEN" not in result.out


@for_jobs(tcp=listing_ports(ISOHEAP_LINK="tcp"))
def test_a_pe_that_is_told_to_use_sockets_does(job, result):
    assert result.ok().messages == [] and "LISTEN" in result.out


@for_jobs(no_such_card=pinning("a_signal_follows_its_data", UCX_NET_DEVICES="mlx5_9:1"),
          no_port=pinning("a_signal_follows_its_data", UCX_NET_DEVICES="rxe0"))
def test_a_job_takes_sockets_if_ucx_finds_no_card(job, result):
    (message,) = result.ok().messages
    assert "finished" in result.out and "warning: the ucx link does not open" in message


def with_site_settings():
    folder = SCRATCH / "site"  # not the jobs' own folder, where UCX looks too
    folder.mkdir()
    (folder / "ucx.conf").write_text("UCX_TLS=tcp,self\n")
    return pinning("a_signal_follows_its_data", SHMEM_DEBUG=1, UCX_CONFIG_DIR=folder)()


@for_jobs(tcp=with_site_settings)
def test_a_sites_ucx_conf_chooses_the_transport(job, result):
    assert re.search(r"traffic to PE 1 goes over tcp/eth0, by", result.ok().err, re.M), result.err


@for_jobs(**{
    case: pinning(case)
    for case in (
        "a_signal_follows_its_data",
        "read_only_sources_arrive",
        "a_sparse_block_stays_sparse",
        "untouched_blocks_stay_untouched",
        "blocks_get_huge_pages",
        "only_pinned_pages_outlive_their_block",
        "a_forked_child_reads_its_data",
        "a_stopped_target_is_read_and_written",
    )
}, neighbour=pinning("pages_that_a_neighbour_has_pinned_stay", layout="2+1"),
    datagrams=pinning("pages_that_a_neighbour_has_pinned_stay", layout="2+1", UCX_TLS="ud,self",
                      UCX_ZCOPY_THRESH="8k"),
    read_only_datagrams=pinning("read_only_sources_arrive", UCX_TLS="ud,self",
                                UCX_ZCOPY_THRESH="8k"))
def test_pinning(job, result):
    assert_finished(result)
    assert "UCX" not in result.out


@for_jobs(too_low_for_ucx=pinning("init_under_a_limit", 8),
          too_low_for_the_transfer=pinning("init_under_a_limit", 160),
          only_a_card_is_named=pinning("init_under_a_limit", 8, UCX_NET_DEVICES="rxe0:1"))
def test_a_limit_on_pinned_memory_is_named_once_and_survived(job, result):
    assert "finished" in result.ok().out and "UCX" not in result.out
    speakers = [re.match(r"isoheap: PE (\d): .*warning: ulimit -l lets", line)[1]
                for line in result.messages]
    assert speakers and len(speakers) == len(set(speakers))


@for_jobs(
    transfers=suite("transfers_keep_every_byte"),
    ordering=suite("ordering_spans_small_and_large"),
    contexts=suite("contexts_complete_their_own_work", "2+1"),
    atomics=suite("atomics_agree_on_one_word", "2+1"),
    collectives=suite("team_collectives_match_a_model"),
    progress=suite("progress_needs_no_calls"),
    polled=suite("progress_needs_no_calls", ISOHEAP_POLL=1),
    random=job("2+1", lambda: [build("models/random_program.c"), 3, 4]),
)
def test_semantics(job, result):
    assert result.ok().messages == []


def self_test(**env):
    return job("1+1", lambda: [PREFIX / "bin" / "isoheap-info", "--self-test"], **env)


OFI = {"ISOHEAP_LINK": "ofi", "FI_PROVIDER": "verbs;ofi_rxm"}


@for_jobs(
    soft_limit=pinning("init_under_a_limit", 600),
    outage=pinning("an_outage_during_a_transfer_is_survived", 12, ISOHEAP_PEER_TIMEOUT=30),
    **{f"ofi_{case}": pinning(case, **OFI)
       for case in ("large_transfers_pin_their_target", "read_only_sources_arrive",
                    "only_pinned_pages_outlive_their_block", "a_forked_child_reads_its_data")},
    ofi_ordering=suite("ordering_spans_small_and_large", "2+1", **OFI),
)
def test_nothing_needs_saying(job, result):
    assert result.ok().messages == [] and "UCX" not in result.out


def with_two_cards(job):
    script = '$RDMAHOSTS --add-card && "$@"; status=$?; $RDMAHOSTS --remove-card; exit $status'
    return lambda: ["bash", "-c", script, "bash", *job()]


@for_jobs(ucx=with_two_cards(self_test(SHMEM_DEBUG=1)), ofi=with_two_cards(self_test(**OFI)))
def test_order_holds_with_two_cards(job, result):
    assert "The self-test has passed" in result.ok().out and "no RMA to" not in result.err


@for_jobs(rails=with_two_cards(pinning("a_signal_follows_its_data", SHMEM_DEBUG=1,
                                       UCX_MAX_RNDV_RAILS=2)))
def test_a_connection_over_both_cards_carries_no_rma(job, result):
    assert "finished" in result.ok().out and "no RMA to PE 1" in result.err
