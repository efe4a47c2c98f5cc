"""The five kinds of segment: choosing one, running out of it, and leaving nothing behind."""

import pytest
from harness import build, execute, run
from heap.jobs import KINDS, agreed, in_private, job, on_pe, reports, unshare

SMALL_SHM = "mount -t tmpfs -o size=64M tmpfs /dev/shm"


def report():
    return build("heap/report.c")


def blocks():
    return build("heap/blocks.c")


def test_the_default_is_memfd():
    result = run(report(), "2")
    assert (agreed(result, "segment"), agreed(result, "mapped")) == ("memfd", True)


@pytest.mark.parametrize("kind", KINDS[1:])
def test_blocks_behave_alike_on_every_kind(kind):
    behaviours = ["calloc_is_lazy", "give_back", "calloc_clears", "realloc_in_place"]
    setup = "mount -t tmpfs tmpfs /dev/shm"  # a disk would keep no count of resident pages
    env = {"ISOHEAP_SEGMENT": kind, "ISOHEAP_SEGMENT_DIR": "/dev/shm"}
    result = in_private(setup, job("2", blocks(), *behaviours, env=env))
    assert agreed(result, "segment") == kind and result.messages == []


def test_memory_that_ucx_takes_from_system_v_is_cleared_for_calloc():
    env = {"ISOHEAP_SEGMENT": "ucx", "UCX_ALLOC_PRIO": "md:sysv,mmap"}
    assert agreed(run(blocks(), "2", "calloc_clears", env=env), "segment") == "ucx"


def test_a_file_on_disk_is_cleared_for_calloc(tmp_path):
    env = {"ISOHEAP_SEGMENT": "file", "ISOHEAP_SEGMENT_DIR": tmp_path}
    assert agreed(run(blocks(), "2", "calloc_clears", env=env), "segment") == "file"


@pytest.mark.parametrize("env", [{}, {"ISOHEAP_SEGMENT": "ucx"}])
def test_a_small_dev_shm_does_not_limit_the_heap(env):
    assert in_private(SMALL_SHM, job("2", blocks(), "fill_192_mib", env=env)).ok().messages == []


@pytest.mark.parametrize("kind", ["posix", "file"])
def test_a_full_file_system_is_null_rather_than_sigbus(kind):
    env = {"ISOHEAP_SEGMENT": kind, "ISOHEAP_SEGMENT_DIR": "/dev/shm"}
    [message] = in_private(SMALL_SHM, job("2", blocks(), "fill_the_disk", env=env)).ok().messages
    assert "/dev/shm cannot hold" in message and "ISOHEAP_SEGMENT" in message


def test_a_full_file_system_on_one_host_is_null_on_all():
    command = [*on_pe(1, "mount -t tmpfs -o size=32M tmpfs /dev/shm"), blocks(), "one_pe_fails"]
    [message] = execute(job("1+1", *command, env={"ISOHEAP_SEGMENT": "posix"})).ok().messages
    assert "PE 1" in message and "/dev/shm cannot hold" in message


def test_a_failed_claim_does_not_leave_the_disk_full(tmp_path):
    env = {"ISOHEAP_SEGMENT": "file", "ISOHEAP_SEGMENT_DIR": str(tmp_path)}
    [message] = run(build("heap/half_allocated.c"), "alone", env=env).ok().messages
    assert "No space left" in message


def test_a_missing_folder_is_named(tmp_path):
    env = {"ISOHEAP_SEGMENT": "file", "ISOHEAP_SEGMENT_DIR": tmp_path / "absent"}
    [message] = run(build("heap/refused.c"), "2", env=env).ok().messages
    assert f"{tmp_path}/absent (ISOHEAP_SEGMENT_DIR): No such file" in message


def apart(*flags, script=":"):
    """Words that put each PE in namespaces of its own."""
    return [*unshare("--user", *flags), "sh", "-c", f'{script}; exec "$@"', "sh"]


@pytest.mark.parametrize("flags, hidden, kind", [
    ([], [], "posix"),
    (["--mount"], ["/dev/shm"], "sysv"),
    (["--mount", "--ipc"], ["/dev/shm"], "file"),
    (["--mount", "--ipc"], ["/dev/shm", "$ISOHEAP_SEGMENT_DIR"], "ucx"),
], ids=KINDS[1:])
def test_neighbours_in_other_namespaces_agree_on_the_next_kind(flags, hidden, kind, tmp_path):
    script = "; ".join(f"mount -t tmpfs tmpfs {folder}" for folder in hidden) or ":"
    command = job("2", *apart(*flags, script=script), report(),
                  env={"ISOHEAP_SEGMENT_DIR": tmp_path})
    result = in_private(SMALL_SHM, command, "ls -A /dev/shm | sed s/^/left:/")
    assert (agreed(result, "segment"), agreed(result, "mapped")) == (kind, kind != "ucx")
    assert result.messages == []
    assert "left:" not in result.out and list(tmp_path.iterdir()) == []


def test_a_kind_that_was_asked_for_is_never_replaced():
    command = job("2", *apart(), build("heap/refused.c"), env={"ISOHEAP_SEGMENT": "memfd"})
    [message] = execute(command).ok().messages
    assert "ISOHEAP_SEGMENT=memfd does not work here" in message


def test_ulimit_f_leads_to_system_v():
    result = execute(job("2", *on_pe(0, "ulimit -f 100000"), report()))
    assert agreed(result, "segment") == "sysv"


@pytest.mark.parametrize("ending", ["finalize", "crash", "kill"])
@pytest.mark.parametrize("kind", KINDS)
def test_segments_are_private_and_leave_nothing(kind, ending, tmp_path):
    env = {"ISOHEAP_SEGMENT": kind, "ISOHEAP_SEGMENT_DIR": tmp_path}
    # The launcher may return while a PE that it has killed is still letting go of its memory.
    patience = "until [ $(wc -l </proc/sysvipc/shm) = 1 ]; do sleep 0.05; done"
    listing = "(ls -A /dev/shm; tail -n +2 /proc/sysvipc/shm) | sed s/^/left:/"
    command = job("2", build("heap/ending.c"), ending, env=env)
    result = in_private(SMALL_SHM, command, f"{patience}; {listing}")
    assert [line["segment"] for line in reports(result)] == [kind, kind]
    assert result.status == {"finalize": 0, "crash": 128 + 11, "kill": 128 + 9}[ending]
    assert "left:" not in result.out and list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("layout", ["alone", "2+1"])
@pytest.mark.parametrize("first_closed", [0, 1])
def test_no_descriptor_takes_the_place_of_a_closed_stream(first_closed, layout):
    run(build("heap/closed_streams.c"), layout, first_closed).ok()
