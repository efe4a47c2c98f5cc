"""The heap in whole jobs: its address, its capacity, its blocks and its pages."""

import os
import re
from pathlib import Path

import pytest
from harness import TESTS, build, execute, run
from heap.jobs import GIB, MIB, agreed, in_private, job, on_pe, reports

TIB = 1 << 40


def report(*flags):
    return build("heap/report.c", *flags)


def blocks(layout, *behaviours, **env):
    return run(build("heap/blocks.c"), layout, *behaviours, env=env).ok()


def test_all_pes_get_one_pointer_and_the_next_run_another():
    pointers = [agreed(run(report(), layout), "pointer") for layout in ("3", "2+1", "alone")]
    assert len(set(pointers)) > 1
    assert [pointer % GIB for pointer in pointers] == [0, 0, 0]


@pytest.mark.parametrize("layout, crowded_pe", [("2", 0), ("2", 1), ("1+1", 1)])
def test_a_seed_repeats_the_address_unless_it_is_taken(layout, crowded_pe):
    def place(*crowd):
        result = run(build("heap/crowded.c"), layout, crowded_pe, *crowd, env={"ISOHEAP_SEED": 5})
        assert result.messages == []
        return agreed(result, "pointer")

    usual = place(0, 0, 0)
    assert place(usual - TIB, 0, 1) == usual
    assert place(usual + MIB, 0, 1) != usual


def crowd(layout, *wrapper, **env):
    """PE 1 has no gap as large as a heap anywhere that addresses are drawn from."""
    env["SHMEM_SYMMETRIC_SIZE"] = "64G"
    command = [*wrapper, build("heap/crowded.c"), 1, 32 * TIB, 64 * GIB, 769]
    return execute(job(layout, *command, env=env)).ok()


# Without randomisation, as under gdb, the kernel's choice lies at the top of the address space.
@pytest.mark.parametrize("wrapper", [[], ["setarch", "-R"]], ids=["random", "fixed"])
@pytest.mark.parametrize("layout", ["3", "1+4"])
def test_a_crowded_pe_still_gets_the_common_address(layout, wrapper):
    result = crowd(layout, *wrapper)
    assert agreed(result, "pointer") > 80 * TIB
    assert result.messages == []


def test_all_agree_on_another_address_when_one_pe_of_64_refuses():
    def place(*crowd):
        return agreed(run(build("heap/crowded.c"), "+".join(["8"] * 8), 42, *crowd,
                          env={"ISOHEAP_SEED": 5, "SHMEM_SYMMETRIC_SIZE": "8M"}), "pointer")

    usual = place(0, 0, 0)
    assert place(usual + MIB, 0, 1) != usual


@pytest.mark.parametrize("layout", ["3", "2+1"])
def test_each_pe_has_its_own_base_when_attempts_run_out(layout):
    result = crowd(layout, ISOHEAP_PLACEMENT_ATTEMPTS=1)
    assert len({line["pointer"] for line in reports(result)}) > 1
    [message] = result.messages
    assert "ISOHEAP_PLACEMENT_ATTEMPTS=1" in message


@pytest.mark.parametrize("name", ["transfers_keep_every_byte", "locks_exclude_in_arrival_order"])
def test_programs_are_right_on_bases_of_their_own(name):
    env = {"ISOHEAP_PLACEMENT_ATTEMPTS": 0}
    [message] = run(build(f"suite/{name}.c"), "2+1", env=env).ok().messages
    assert "each has its heap at its own" in message


@pytest.mark.parametrize("layout", ["3", "2+1"])
def test_a_fatal_cause_on_one_pe_stops_all_and_is_told_once(layout):
    command = [*on_pe(1, "ulimit -v 2000000"), build("heap/refused.c")]
    result = execute(job(layout, *command, env={"SHMEM_SYMMETRIC_SIZE": "8G"})).ok()
    assert result.out.split() == ["refused"] * 3
    [message] = result.messages
    assert re.search("SHMEM_SYMMETRIC_SIZE=8G .*on PE 1.*Cannot allocate memory", message)


@pytest.mark.parametrize("layout, kib", [("3", 1000000), ("2+1", 2000000)])
def test_the_default_capacity_fits_under_ulimit_v(layout, kib):
    result = execute(job(layout, *on_pe(1, f"ulimit -v {kib}"), report(), "whole"))
    assert 64 * MIB < agreed(result, "capacity") < kib * 1024 / 2
    assert agreed(result, "segment") == "memfd"


@pytest.mark.parametrize("layout", ["2", "2+1"])
def test_placement_under_address_sanitizer(layout):
    result = run(report("-fsanitize=address"), layout)
    assert agreed(result, "pointer") and result.messages == []


@pytest.mark.parametrize("layout", ["2", "2+1"])
def test_placement_under_thread_sanitizer(layout):
    # The sanitizer itself cannot start where the kernel randomises with more than 28 bits.
    env = {"TSAN_OPTIONS": f"suppressions={TESTS}/support/ucx.tsan"}
    result = execute(job(layout, "setarch", "-R", report("-fsanitize=thread"), env=env))
    assert agreed(result, "pointer") and result.messages == []


def test_placement_under_valgrind():
    valgrind = ["valgrind", "-q", "--undef-value-errors=no", "--error-exitcode=9"]
    result = execute(job("2", *valgrind, report()))
    assert agreed(result, "pointer") and result.messages == []


@pytest.mark.parametrize("layout", ["2", "1+1"])
def test_four_gib_need_no_setting(layout):
    if agreed(run(report(), "alone"), "capacity") < 8 * GIB:
        pytest.skip("needs a machine with 8 GiB")
    assert blocks(layout, "four_gib").messages == []


def with_cgroup_files(script, layout):
    return in_private(f"mount -t tmpfs tmpfs /sys/fs/cgroup; {script}", job(layout, report()))


def test_the_default_capacity_is_a_share_of_the_node():
    memory = int(Path("/proc/meminfo").read_text().split()[1]) * 1024
    assert 0 <= memory // 3 - agreed(with_cgroup_files(":", "3"), "capacity") < 2 * MIB


def test_the_default_capacity_follows_the_cgroup():
    files = "/sys/fs/cgroup/memory.max /sys/fs/cgroup/memory/memory.limit_in_bytes"
    script = f"mkdir /sys/fs/cgroup/memory; echo {GIB} | tee {files}"
    assert agreed(with_cgroup_files(script, "2"), "capacity") == GIB // 2


def test_the_fullest_node_sets_the_default_capacity():
    assert agreed(run(report(), "1+2"), "capacity") == agreed(run(report(), "2"), "capacity")


def test_capacity_costs_no_memory():
    small, large = (
        reports(run(report(), "2", env={"SHMEM_SYMMETRIC_SIZE": size}).ok())[0]
        for size in ("64M", "64G")
    )
    for field in ("private", "shared", "tables"):
        assert large[field] <= small[field] * 1.1 + 128 * 1024, field


@pytest.mark.parametrize("layout, env", [("3", {}), ("2+1", {"SMA_SYMMETRIC_SIZE": "10M"})])
def test_exhaustion_is_null_and_one_message(layout, env):
    result = blocks(layout, "exhaust", **env)
    capacity = agreed(result, "capacity")
    [message] = result.messages
    for part in (f"({capacity + 1} bytes)", f"({capacity} bytes)", *(env or ["SYMMETRIC_SIZE"])):
        assert part in message


@pytest.mark.parametrize("layout", ["2", "1+1"])
def test_blocks_take_and_return_memory(layout):
    behaviours = ["calloc_is_lazy", "give_back", "calloc_clears", "calloc_keeps_puts"]
    assert blocks(layout, *behaviours, "realloc_in_place").messages == []


@pytest.mark.parametrize("layout", ["2", "1+1"])
def test_alignment_goes_up_to_one_gib(layout):
    [message] = blocks(layout, "align", SHMEM_SYMMETRIC_SIZE="3G").messages
    assert "alignment of 2 GiB" in message


def test_heap_info_follows_the_calls():
    assert agreed(blocks("2", "info", SHMEM_SYMMETRIC_SIZE="1M"), "capacity") == MIB


SPELLINGS = ["192M", "192m", "192MB", "192MiB", "192 M", ".1875G", "  192M ", "192M\r"]


@pytest.mark.parametrize("name, text, size", [
    *(("SHMEM_SYMMETRIC_SIZE", text, 192 * MIB) for text in SPELLINGS),
    ("SHMEM_SYMMETRIC_SIZE", "2.1e8", 210000000),
    ("SHMEM_SYMMETRIC_SIZE", "1000", 1024),
    ("SHMEM_SYMMETRIC_SIZE", "0", 0),
    ("SHMEM_SYMMETRIC_SIZE", "1T", TIB),
    ("SMA_SYMMETRIC_SIZE", "3M", 3 * MIB),
    ("SHMEM_SYMMETRIC_HEAP_SIZE", "65M", 65 * MIB),
])
def test_one_block_of_the_size_that_was_set_fits(name, text, size):
    assert agreed(run(report(), "alone", "whole", env={name: text}), "capacity") == size


@pytest.mark.parametrize("text, cause", [
    ("-1", "negative"), ("lots", "number"), ("nan", "number"), ("1,5G", "comma"), ("5X", "unit"),
    ("1e30", "too large"), ("1000T", "cannot be mapped"), ("8000000T", "cannot be mapped"),
])
def test_a_bad_size_is_refused_with_its_cause(text, cause):
    result = run(report(), "alone", env={"SHMEM_SYMMETRIC_SIZE": text})
    [message] = result.messages
    assert result.status == 1
    assert f"SHMEM_SYMMETRIC_SIZE={text}" in message and cause in message


@pytest.mark.parametrize("text", ["lots", "1000T"])
def test_a_bad_size_on_one_pe_is_named(text):
    result = execute(job("2", *on_pe(1, f"export SMA_SYMMETRIC_SIZE={text}"), report()))
    [message] = result.messages
    assert result.status != 0 and f"SMA_SYMMETRIC_SIZE={text}" in message


def test_sizes_mean_the_same_in_a_comma_locale(tmp_path):
    execute(["localedef", "-i", "de_DE", "-f", "ISO-8859-1", tmp_path / "de_DE"]).ok()
    env = {"LOCPATH": str(tmp_path), "LC_ALL": "de_DE", "TEST_COMMA_LOCALE": "1"}
    result = run(report(), "alone", "whole", env={**env, "SHMEM_SYMMETRIC_SIZE": "1.5G"})
    assert agreed(result, "capacity") == 1536 * MIB
    assert "capacity is 1.5 GiB" in result.messages[0]
    assert "comma" in run(report(), "alone", env={**env, "SHMEM_SYMMETRIC_SIZE": "1,5G"}).err


@pytest.mark.parametrize("env", [{}, {"SHMEM_SYMMETRIC_SIZE": "2M"}])
def test_the_largest_size_that_any_pe_sets_wins(env):
    command = [*on_pe(1, "export SHMEM_SYMMETRIC_SIZE=5M"), report(), "whole"]
    assert agreed(execute(job("3", *command, env=env)), "capacity") == 5 * MIB


@pytest.mark.parametrize("layout, setting, call, mib, huge", [
    ("2", "auto", "malloc", 32, 32),
    ("2", "never", "malloc", 32, 0),
    ("alone", "auto", "malloc", 1, 0),
    ("alone", "auto", "calloc", 32, 0),
    ("alone", "auto", "malloc", 258, 0),
    ("alone", "always", "calloc", 32, 32),
    ("alone", "always", "malloc", 258, 258),
])
def test_huge_pages_follow_the_setting(layout, setting, call, mib, huge):
    program = build("heap/huge.c")
    if huge and execute([program]).status != 0:
        pytest.skip("this kernel does not collapse shared memory into huge pages")
    result = run(program, layout, call, mib, env={"ISOHEAP_HUGE_PAGES": setting}).ok()
    assert result.out
    for line in result.out.splitlines():
        counted, mapped, refused = map(int, line.split())
        assert refused == (setting == "never")
        assert 0.75 * huge <= counted <= huge  # the kernel may find none for a frame or two
        assert mapped >= counted and (mapped == 0 or not refused)


@pytest.mark.parametrize("kernel", ["new", "old", "interleave"])
def test_a_pes_pages_prefer_its_node_whoever_touches_them(kernel, tmp_path):
    """Node 0, the only one that is sure to exist, is made out to be beside PE 1 alone."""
    online = Path("/sys/devices/system/node/online")
    cpus = sorted(os.sched_getaffinity(0))[:2]
    if len(cpus) < 2 or not online.exists():
        pytest.skip("needs two CPUs, and a kernel with NUMA")
    (tmp_path / "online").write_text("0-1\n")
    env = {"HWLOC_SYNTHETIC": f"pack:2 [numa] pu:1(indexes={cpus[0]},{cpus[1]})",
           "HWLOC_THISSYSTEM": "1"}
    command = ["taskset", "-c", f"{cpus[0]},{cpus[1]}",
               *on_pe(1, f'set -- taskset -c {cpus[0]} "$@"'), build("heap/numa.c"), kernel]
    result = in_private(f"mount --bind {tmp_path}/online {online}", job("2", *command, env=env))
    assert sorted(result.ok().out.splitlines()) == ["PE 0: 0 0 0", "PE 1: 1 1 1"]
