"""The hint and shmemx_device_ptr, against a strict stand-in for each driver."""

import re
import signal

import pytest
from gpu.drivers import LIBRARIES, NO_REAL_GPU, installed, linked, stand_in
from harness import PREFIX, build, execute, run

each_driver = pytest.mark.parametrize("driver", LIBRARIES)
CHECKED = {"ISOHEAP_CHECK": "1"}


def case(name, driver, layout, env=None):
    env = {"SHMEM_SYMMETRIC_SIZE": "128M", **NO_REAL_GPU, **(env or {})}
    return run(linked("gpu/blocks.c", driver), layout, name, env=env)


def only_message(result):
    (message,) = result.messages
    return message


def test_the_stand_in_refuses_what_a_driver_refuses():
    program = linked("gpu/refusals.c", "cuda")
    execute([program]).ok()
    for abuse, words in {"punch": "given back", "unmap": "unmapped", "leak": "leaked"}.items():
        result = execute([program, abuse])
        assert result.status == -signal.SIGABRT and words in result.err, abuse


@each_driver
@pytest.mark.parametrize("layout, env", [("alone", {}), ("3", {}), ("2+1", {}), ("3", CHECKED)])
def test_kernels_reach_the_blocks_of_their_node(driver, layout, env):
    assert case("valid_uses", driver, layout, env).ok().messages == []


@pytest.mark.parametrize("kind", ["posix", "sysv", "file", "ucx"])
def test_every_kind_of_segment_works(kind):
    env = {"ISOHEAP_SEGMENT": kind, "ISOHEAP_SEGMENT_DIR": "/dev/shm"}
    assert case("valid_uses", "cuda", "2+1", env).ok().messages == []


def test_a_heap_on_a_disk_is_refused_with_the_remedy(tmp_path):
    env = {"ISOHEAP_SEGMENT": "file", "ISOHEAP_SEGMENT_DIR": tmp_path}
    message = only_message(case("on_disk", "cuda", "2", env).ok())
    assert "ISOHEAP_SEGMENT_DIR is in memory" in message


@pytest.mark.parametrize("driver, kind", [("cuda", "ucx"), ("hip", "memfd")])
def test_finalize_unregisters_before_the_heap_goes(driver, kind):
    assert case("finalize", driver, "3", {"ISOHEAP_SEGMENT": kind}).ok().messages == []


def test_a_large_block_gets_its_huge_pages_before_it_is_registered():
    env = {"SHMEM_SYMMETRIC_SIZE": "300M"}
    assert case("huge_pages_come_first", "hip", "alone", env).ok().messages == []


def test_pages_go_back_only_when_every_neighbour_has_unregistered():
    assert case("pages_go_back_last", "cuda", "2").ok().messages == []


@each_driver
@pytest.mark.parametrize("layout", ["3", "2+1"])
def test_a_failure_on_one_pe_gives_null_on_all_and_leaks_nothing(driver, layout):
    message = only_message(case("failures", driver, layout).ok())
    assert re.search(r"PE 2: .*returning NULL on all PEs.*GPU.* gave OUT_OF_MEMORY \(2\)", message)


@each_driver
def test_a_neighbour_that_cannot_be_registered_gives_null_until_it_can(driver):
    message = only_message(case("neighbour_refused", driver, "3").ok())
    assert re.search(r"PE 2: shmemx_device_ptr: warning: .*HostRegister\w* gave OUT_OF", message)


@each_driver
def test_pages_that_a_gpu_keeps_are_not_given_back(driver):
    message = only_message(case("unregister_refused", driver, "2").ok())
    assert re.search("PE 1: shmem_free: warning: the GPU keeps the 40 MiB", message)


def test_sizes_that_differ_give_the_largest():
    assert "sizes differ" in only_message(case("sizes_differ", "cuda", "3").ok())


def test_a_hint_that_only_some_pes_give_ends_the_job():
    result = case("hints_differ", "cuda", "3")
    assert result.status == 1 and "their hints differ" in result.err


@each_driver
def test_an_exit_handler_may_run_after_the_drivers(driver):
    assert case("after_the_driver", driver, "2").ok().messages == []


@each_driver
@pytest.mark.parametrize(
    "name, env, words",
    [
        ("put_from_gpu", CHECKED, r"shmem_long_put: source \S+ is GPU memory.*\n.*blocks.c:\d+"),
        ("get_to_gpu", CHECKED, r"shmem_long_iget: dest \S+ is GPU memory"),
        ("put_to_gpu", {}, r"shmem_long_p: dest \S+ is not symmetric: it is a GPU's address"),
        ("bad_pe", {}, "shmemx_device_ptr: PE 1 is out of range"),
    ],
)
def test_a_mistake_is_named(driver, name, env, words):
    result = case(name, driver, "alone", env)
    assert result.status == 1 and re.search(words, result.err), result.err


@pytest.mark.parametrize(
    "driver, name",
    [("cuda", None), ("hip", None), ("hip", "libamdhip64.so.7"), ("hip", "libamdhip64.so.5")],
)
def test_the_driver_is_loaded_at_the_first_hint(driver, name):
    result = run(build("gpu/unlinked.c"), "alone", env=installed(stand_in(driver, name))).ok()
    assert (result.out, result.err) == ("PE 0: before 0, after 1, mine 1, next 1\n", "")


def test_the_driver_that_the_program_has_loaded_comes_first():
    env = installed(stand_in("cuda"), stand_in("hip", "libamdhip64.so.7"))
    assert case("valid_uses", "hip", "alone", env).ok().messages == []


@pytest.mark.parametrize(
    "env, reason",
    [
        ({"STAND_IN_DEVICES": "0"}, "CUDA: cuInit gave NO_DEVICE .*; HIP: .*NO_DEVICE"),
        ({"STAND_IN_CANNOT_REGISTER": "1"}, "CUDA device 0 cannot register host memory"),
        (None, "CUDA: .+; HIP: .+"),  # whatever this machine has
    ],
)
def test_without_a_gpu_the_block_is_ordinary_and_debugging_says_why(env, reason):
    drivers = installed(stand_in("cuda"), stand_in("hip", "libamdhip64.so.7"))
    env = {**drivers, **env} if env else NO_REAL_GPU
    result = run(build("gpu/unlinked.c"), "3", env=env).ok()
    assert result.out.count("mine 0, next 0\n") == 3 and result.messages == []
    debugged = run(build("gpu/unlinked.c"), "alone", env={**env, "SHMEM_DEBUG": "1"}).ok()
    assert re.search(f"shmem_malloc_with_hints: .*ordinary memory.*: {reason}", debugged.err)


def test_a_library_that_lacks_a_function_is_no_driver(tmp_path):
    execute(["cc", "-shared", "-xc", "-", "-o", tmp_path / "libcuda.so.1"], stdin="int x;").ok()
    env = {**installed(tmp_path / "libcuda.so.1"), "SHMEM_DEBUG": "1"}
    result = run(build("gpu/unlinked.c"), "alone", env=env).ok()
    assert "mine 0" in result.out and "libcuda.so.1 is too old to have cuInit" in result.err


def test_pes_with_and_without_a_gpu_share_blocks():
    script = 'STAND_IN_DEVICES=$((PMIX_RANK != 1)) exec "$0"'
    result = run("sh", "3", "-c", script, build("gpu/unlinked.c"), env=installed(stand_in("cuda")))
    assert [line[-14:] for line in sorted(result.ok().out.splitlines())] == [
        "mine 1, next 1",
        "mine 0, next 0",
        "mine 1, next 1",
    ]


def test_info_lists_the_drivers_and_their_devices():
    command = [PREFIX / "bin/isoheap-info"]
    env = installed(stand_in("cuda"), stand_in("hip", "libamdhip64.so.7"))
    assert (
        "  GPUs:\n"
        "    CUDA  yes, through libcuda.so.1\n"
        "      device 0: Stand-in 0, whose atomics are not atomic with the CPU's\n"
        "      device 1: Stand-in 1, whose atomics are atomic with the CPU's\n"
        "    HIP   yes, through libamdhip64.so.7\n"
        "      device 0: Stand-in 0\n"
    ) in execute(command, env=env).ok().out
    without = execute(command, env={**env, "STAND_IN_DEVICES": "0"}).ok().out
    assert "    CUDA  no: cuInit gave NO_DEVICE (100)\n" in without
