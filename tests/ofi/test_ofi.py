"""The link over libfabric, on the providers that need no hardware, and on a strict stand-in.

With ISOHEAP_TEST_OFI=all, each provider runs the whole suite, and not only a slice of it.
"""

import functools
import os
import re

import pytest
from harness import CONDA, PREFIX, SCRATCH, TESTS, build, execute, launch_command, on_hosts, run
from suite.test_suite import PROGRAMS
from unit.test_unit import BUILD

SLICE = ["transfers_keep_every_byte", "ordering_spans_small_and_large", "progress_needs_no_calls",
         "init_nests_and_repeats"]
INFO = PREFIX / "bin" / "isoheap-info"


@functools.lru_cache(maxsize=None)
def version_2():
    if not (CONDA / "lib" / "libfabric.so.1").exists():
        pytest.skip("libfabric 2 comes from conda-forge: install micromamba and run scripts/test")
    folder = SCRATCH / "libfabric-2"  # alone, as its PMIx and hwloc must not be taken
    folder.mkdir()
    for name in ("libfabric.so.1", "libibverbs.so.1", "libefa.so.1", "librdmacm.so.1"):
        (folder / name).symlink_to(CONDA / "lib" / name)
    return {"FI_PROVIDER": "tcp", "LD_LIBRARY_PATH": str(folder)}


@functools.lru_cache(maxsize=None)
def strict():
    folder = SCRATCH / "strict"
    folder.mkdir()
    execute(["cc", "-shared", "-fPIC", "-O1", "-g", "-Wall", "-Wextra", "-Werror",
             TESTS / "ofi" / "strict_provider.c", "-o", folder / "libfabric.so.1"]).ok()
    real = execute(["cc", "-print-file-name=libfabric.so.1"]).ok().out.strip()
    return {"LD_LIBRARY_PATH": str(folder), "REAL_LIBFABRIC": real, "IPATH_NO_BACKTRACE": "1"}


PROVIDERS = {
    "rxm": lambda: {"FI_PROVIDER": "tcp;ofi_rxm"},
    "rxd": lambda: {"FI_PROVIDER": "udp;ofi_rxd"},
    "tcp": version_2,
    "strict": strict,
}


def settings(provider, **more):
    return {"ISOHEAP_LINK": "ofi", **PROVIDERS[provider](), **more}


@pytest.mark.parametrize("provider", PROVIDERS)
def test_contract(provider):
    env = settings(provider, FI_TCP_IFACE="eth0", STRICT_HAS_TWO_ENDPOINTS="1")
    result = execute(on_hosts(1, [BUILD / "tests" / "unit" / "link_contract", "ofi"]), env=env).ok()
    assert ("OK ] rma_puts_and_gets" in result.out + result.err) == (provider == "strict")


@pytest.mark.parametrize("provider", PROVIDERS)
@pytest.mark.parametrize("name", PROGRAMS if os.environ.get("ISOHEAP_TEST_OFI") == "all" else SLICE)
def test_program(name, provider):
    messages = run(build(f"suite/{name}.c"), "2+1", env=settings(provider)).ok().messages
    assert len(messages) == (provider != "strict"), messages
    assert all("warning: ISOHEAP_LINK=ofi runs over" in line for line in messages)


@pytest.mark.parametrize("more", [{"ISOHEAP_POLL": 1}, {"ISOHEAP_SEGMENT": "ucx"},
                                  {"ISOHEAP_BATCH": 0}], ids=str)
def test_a_random_program_on_the_strict_provider(more):
    run(build("models/random_program.c"), "2+1", 3, 2, env=settings("strict", **more)).ok()


def test_the_self_test_names_the_provider_and_checks_every_host():
    out = run(INFO, "2+1+1", "--self-test", env=settings("strict")).ok().out
    assert re.search(r"^Link: ofi, with libfabric [\d.]+ over cxi/eth0$", out, re.M), out
    assert "all of 3 hosts" in out and out.count(" ok\n") == 5 and "on another host" in out
    assert re.search(r"^Its transfers by RMA: [1-9]", out, re.M), out
    assert out.endswith("The self-test has passed\n")


def test_the_self_test_fails_on_a_provider_that_loses_writes():
    result = run(INFO, "1+1", "--self-test", env=settings("strict", STRICT_CUTS_WRITES=1))
    assert result.status != 0 and "The self-test has FAILED" in result.out
    assert re.search(r"PE \d on host\d, with PE \d and .*: failed: A signal follows", result.err)


def test_debugging_and_info_name_the_provider_and_the_device():
    program = build("suite/atomics_agree_on_one_word.c")
    err = run(program, "1+1", env=settings("rxm", SHMEM_DEBUG=1)).ok().err
    assert "traffic to PE 1 goes over tcp;ofi_rxm/eth0" in err
    assert "\n    tcp;ofi_rxm/eth0\n" in execute(on_hosts(1, [INFO])).ok().out


def test_ld_library_path_chooses_the_library():
    out = run(INFO, "1+1", "--self-test", env=settings("tcp")).ok().out
    assert re.search(r"libfabric 2\.\d+ over tcp/eth0", out), out


def test_a_missing_provider_is_named():
    result = run(INFO, "1+1", "--self-test", env={"ISOHEAP_LINK": "ofi", "FI_PROVIDER": "cxi"})
    (message,) = result.messages
    assert result.status != 0 and "no provider for FI_PROVIDER=cxi" in message


def test_providers_that_differ_are_named():
    choose = 'FI_PROVIDER=$([ $(hostname) = host0 ] && echo tcp || echo udp) exec "$0" --self-test'
    result = run("sh", "1+1", "-c", choose, INFO, env={"ISOHEAP_LINK": "ofi"})
    (message,) = result.messages
    assert result.status != 0 and "provider tcp;ofi_rxm but PE 1 has udp;ofi_rxd" in message


def test_a_job_on_one_host_does_not_load_it():
    env = settings("rxm", ISOHEAP_SHARE_GLOBALS=0)
    assert "Link: tcp, with" in run(INFO, "2", "--self-test", env=env).ok().out


@pytest.mark.parametrize("provider", PROVIDERS)
def test_a_dead_peer_is_named_in_time_and_no_signal_is_taken(provider):
    env = settings(provider, ISOHEAP_PEER_TIMEOUT=2, ISOHEAP_SIGNALS=0)
    result = execute(on_hosts(2, [*launch_command("1+1", env=env), build("ofi/stopping.c")]))
    assert result.status != 0 and "no handlers" in result.out
    assert re.search(r"lost PE 1 on host1: no answer within ISOHEAP_PEER_TIMEOUT=2", result.err)
    assert result.seconds < 20


def test_a_message_that_is_lost_unreported_is_sent_again():
    env = settings("strict", STRICT_LOSES_EVERY=20, ISOHEAP_PEER_TIMEOUT=3)
    assert run(build("ofi/asking.c"), "1+1", env=env).ok().messages == []
