"""An aarch64 build under qemu-user. Collected only by scripts/test-arm.

The emulator faults on a misaligned atomic as the CPU does, and can pretend to larger pages. It
keeps this machine's memory order, so it shows no missing fence. No time means anything.
"""

import os
import re

import pytest
from harness import PREFIX, build, execute, run
from mistakes.jobs import assert_finished, assert_says, program
from suite.test_suite import PROGRAMS as SUITE
from unit.test_unit import BUILD, PROGRAMS as UNITS

__test__ = os.environ.get("ISOHEAP_TEST_ARM") == "1"

EMULATOR = ["qemu-aarch64", "-cpu", "neoverse-n1"]
ENV = {
    "SHMEM_SYMMETRIC_SIZE": "256M",  # the emulator keeps a record for every page that is mapped
    "PMIX_MCA_gds": "hash",  # the others share locks with the launcher, which is not emulated
}


def emulate(layout, *words):
    preload = f"LD_PRELOAD={build('arm/hide_emulator.c', '-shared', '-fPIC', '-Wl,--as-needed')}"
    return run(EMULATOR[0], layout, *EMULATOR[1:], "-E", preload, *words, env=ENV, timeout=240)


@pytest.mark.parametrize("name", UNITS)
def test_unit(name):
    result = execute([*EMULATOR, BUILD / "tests" / "unit" / name], timeout=240).ok()
    assert "[  PASSED  ]" in result.err + result.out


@pytest.mark.parametrize("name", SUITE)
def test_suite_on_a_node(name):
    assert emulate("3", build(f"suite/{name}.c")).ok().messages == []


@pytest.mark.parametrize("name", ["atomics_agree_on_one_word", "transfers_keep_every_byte"])
def test_suite_between_nodes(name):
    assert emulate("2+1", build(f"suite/{name}.c")).ok().messages == []


@pytest.mark.parametrize("size", [4096, 16384, 65536])
def test_page_sizes(size):
    pages = program("arm/pages.c")
    assert_finished(emulate("2", "-p", size, pages, "memory_is_shared_and_reused", size))


@pytest.mark.parametrize("case, layout, routine, argument", [
    ("add", "2", "long_atomic_add", "dest"),
    ("add", "1+1", "long_atomic_add", "dest"),
    ("fetch_add", "2", "long_atomic_fetch_add", "dest"),
    ("fetch_add", "1+1", "long_atomic_fetch_add", "dest"),
    ("set_in_a_stream", "2", "long_atomic_set", "dest"),
    ("set_in_a_stream", "1+1", "long_atomic_set", "dest"),
    ("put_signal", "1+1", "putmem_signal", "sig_addr"),
    ("fetch", "alone", "long_atomic_fetch", "source"),
    ("swap", "alone", "long_atomic_swap", "dest"),
    ("compare_swap", "alone", "long_atomic_compare_swap", "dest"),
    ("fetch_into", "alone", "long_atomic_fetch_nbi", "fetch"),
    ("wait_until", "alone", "long_wait_until", "ivar"),
    ("set_lock", "alone", "set_lock", "lock"),
])
def test_a_misaligned_atomic_gives_its_caller_a_message(case, layout, routine, argument):
    result = emulate(layout, program("arm/misaligned.c"), case)
    assert_says(result, rf"PE 0: shmem_{routine}: {argument} \(<block+60>\) is misaligned; .* 8$")
    assert result.status == 1


@pytest.mark.parametrize("layout", ["2", "1+1"])
def test_misaligned_puts_and_gets_arrive(layout):
    assert_finished(emulate(layout, program("arm/misaligned.c"), "puts_and_gets_arrive"))


def disassemble(option):
    return execute(["aarch64-linux-gnu-objdump", option, PREFIX / "lib" / "libisoheap.so"]).ok().out


@pytest.mark.parametrize("kernel, instruction", [
    ("sum_double", r"fadd\s+v\d+\.2d"),
    ("prod_float", r"fmul\s+v\d+\.4s"),
    ("max_int", r"smax\s+v\d+\.4s"),
    ("xor_ulong", r"eor\s+v\d+\.16b"),
])
def test_reductions_use_neon(kernel, instruction):
    assert re.search(instruction, disassemble(f"--disassemble={kernel}_portable"))


def test_spin_loops_yield():
    assert re.search(r"\tyield\n.*\tisb\n", disassemble("--disassemble"))
