"""The diagnoses that are always on: one message, a failing status, and soon."""

import re

import pytest

import harness
from mistakes.jobs import (
    Job, assert_finished, assert_says, assert_stopped, disagreement, everywhere, for_jobs, program
)

pytest_plugins = ["mistakes.jobs"]

ARGUMENTS = "mistakes/arguments.c"
DISAGREEMENTS = "mistakes/disagreements.c"


def not_symmetric(pe, routine, name, kind):
    return (
        rf"PE {pe}: {routine}: {name} \(<address>\) is not symmetric: it is {kind}.*; "
        "use memory from shmem_malloc"
    )


BAD_ARGUMENTS = {
    "free_foreign": "PE 2: shmem_free: <address> is not a block of the symmetric heap: it is a "
    "global or static variable; pass a pointer that shmem_malloc returned",
    "free_interior": r"PE \d: shmem_free: <block+64> is 64 bytes inside the 256-byte block at "
    "<block>; pass the pointer",
    "free_twice": r"PE \d: shmem_free: <block> was already freed.*; free each block once",
    "realloc_interior": "PE 2: shmem_realloc: <block+8> is 8 bytes inside the 256-byte block",
    "realloc_freed": r"PE \d: shmem_realloc: <block> was already freed",
    "pe_too_high": r"PE \d: shmem_long_p: PE 3 is out of range; the job has 3 PEs, numbered 0 to 2",
    "pe_negative": "PE 2: shmem_long_atomic_add: PE -1 is out of range; the job has 3 PEs",
    "pe_outside_team": "PE 1: shmem_ctx_long_p: PE 2 is out of range; the team in use has 2 PEs",
    "root_too_high": r"PE \d: shmem_long_broadcast: the root 3 is out of range; .* from 0 to 2",
    "context_invalid": "PE 2: shmem_ctx_long_p: the context is SHMEM_CTX_INVALID; check that",
    "context_destroyed": "PE 2: shmem_ctx_quiet: invalid context <address>: it was destroyed.*; "
    "pass a live",
    "context_garbage": "PE 2: shmem_ctx_long_atomic_inc: invalid context 0x12345678: ",
    "destroy_default_context": r"PE \d: shmem_ctx_destroy: SHMEM_CTX_DEFAULT cannot be destroyed; ",
    "team_invalid": "PE 2: shmem_team_sync: the team is SHMEM_TEAM_INVALID; .* must skip the call",
    "team_destroyed": r"PE \d: shmem_team_sync: invalid team <address>: it was destroyed.*; "
    "pass a live",
    "destroy_world": r"PE \d: shmem_team_destroy: SHMEM_TEAM_WORLD is predefined.*; destroy only",
    "config_null": "PE 2: shmem_team_get_config: config is NULL; pass the address",
    "team_output_null": "PE 2: shmem_ctx_get_team: team is NULL; pass the address",
    "source_null": "PE 2: shmem_putmem: source is NULL; pass the address",
    "on_stack": not_symmetric(2, "shmem_long_p", "dest", "on the stack"),
    "from_malloc": not_symmetric(2, "shmem_long_get", "source", "private memory.* from malloc"),
    "in_library": not_symmetric(2, "shmem_putmem", "dest", r".* shared library \S*libc\.so"),
    "in_thread": not_symmetric(2, "shmem_long_atomic_inc", "dest", "a thread-local variable"),
    "read_only": not_symmetric(2, "shmem_long_p", "dest", "read-only data"),
    "wild": not_symmetric(2, "shmem_long_wait_until", "ivar", "not mapped at all"),
    "from_shmem_ptr": not_symmetric(0, "shmem_long_p", "dest", "in another PE's memory"),
    "past_heap": f"PE 2: shmem_putmem: the {2**40} bytes of dest at <block> run past the end of "
    r"the symmetric heap by \d+; check the count",
    "past_globals": f"PE 2: shmem_getmem: the {2**30} bytes of source at <address> run past the "
    r"end of the global variables by \d+; check the count",
    "count_overflows": r"PE 2: shmem_long_put: the size of dest \(<block>\) overflows; check for",
    "stride_negative": r"PE 2: shmem_long_iput: the strides are -1 \(dst\) and 1 \(sst\); each "
    "must be at least 1",
    "bad_comparison": "PE 2: shmem_long_wait_until: cmp is 77; pass SHMEM_CMP_EQ",
    "bad_signal": "PE 2: shmem_putmem_signal: sig_op is 77; pass SHMEM_SIGNAL_SET",
    "active_set_too_large": r"PE \d: shmem_barrier: the active set with PE_start 0, logPE_stride 1 "
    "and PE_size 3 is invalid; its members must lie between 0 and 2",
    "lock_twice": "PE 2: shmem_set_lock: this PE already holds the lock at <address>.*; locks are "
    "not recursive",
    "lock_not_held": "PE 2: shmem_clear_lock: this PE does not hold the lock at <address>; only",
    "lock_holds_a_number": "PE 2: shmem_set_lock: the lock at <address> holds 0x7 .*; set it to 0",
    "lock_not_zero": "PE 2: shmem_set_lock: the lock at <address> holds 0xffffffff .*; set it to 0",
    "init_missing": "PE 0: shmem_malloc: called before shmem_init; initialize the library first",
    "init_undone": "PE 0: shmem_long_p: called after shmem_finalize; move the call before it",
    "late_call_of_one_pe": "PE 2: shmem_quiet: called after shmem_finalize; ",
    "init_undone_twice": "PE 0: shmem_barrier_all: called after shmem_finalize; ",
}

SUM = "shmem_long_sum_reduce of 2 elements"
SAME = "must pass the same arguments"
MISMATCHES = {
    "blocks_differ": disagreement("shmem_free of <block+256>", "shmem_free of <block>", SAME),
    "heap_calls_differ": disagreement("shmem_malloc", "shmem_free of <block>", "the same order"),
    "malloc_skipped": disagreement("shmem_malloc", "shmem_barrier_all", "a size of 0 .* skips"),
    "alignments_differ": disagreement(
        "shmem_align with alignment 128", "shmem_align with alignment 4096", SAME
    ),
    "collectives_differ": disagreement(SUM, "shmem_barrier_all", "the same collectives"),
    "finalize_early": disagreement("shmem_barrier_all", "shmem_finalize", "the same collectives"),
    "counts_differ": disagreement(SUM, "shmem_long_sum_reduce of 3 elements", SAME),
    "long_counts_differ": disagreement(SUM, "shmem_long_sum_reduce of 100000 elements", SAME),
    "staged_counts_differ": disagreement(
        *(f"shmem_long_sum_reduce of {count} elements" for count in (1000, 4000)), SAME
    ),
    "staged_sum_meets_broadcast": disagreement(
        "shmem_long_sum_reduce of 1000 elements", "shmem_long_broadcast of 16 bytes from root 0",
        "the same collectives"
    ),
    "roots_differ": disagreement(
        *(f"shmem_long_broadcast of 16 bytes from root {root}" for root in (0, 1)), SAME
    ),
    "operations_differ": disagreement(SUM, "shmem_long_max_reduce of 2 elements", "the same"),
    "long_roots_differ": disagreement(
        *(f"shmem_long_broadcast of 800000 bytes from root {root}" for root in (0, 2)), SAME
    ),
    "count_is_zero": disagreement(
        *(f"shmem_long_alltoall of {size} bytes for each PE" for size in (8, 0)), SAME
    ),
    "types_differ": disagreement(SUM, "shmem_double_sum_reduce of 2 elements", "the same"),
    "splits_differ": disagreement(
        *(f"shmem_team_split_strided with start 0, stride 1 and size {n}" for n in (1, 2)), SAME
    ),
    "two_threads_in_collectives": "PE 2: shmem_sync_all: another thread of this PE is already in a "
    "collective on the same team.*; take turns",
}

ALSO_UNDER_PRTERUN = {"free_twice", "on_stack", "init_missing", "init_undone", "counts_differ"}


@for_jobs(*(everywhere(ARGUMENTS, case, case in ALSO_UNDER_PRTERUN) for case in BAD_ARGUMENTS))
def test_bad_argument_ends_the_job(job, result):
    assert_stopped(result, BAD_ARGUMENTS[job.case])


@for_jobs(*(everywhere(DISAGREEMENTS, case, case in ALSO_UNDER_PRTERUN) for case in MISMATCHES))
def test_calls_that_differ_end_the_job(job, result):
    assert_stopped(result, MISMATCHES[job.case])


@for_jobs(everywhere(DISAGREEMENTS, "sizes_differ"))
def test_unequal_sizes_get_the_largest_and_one_warning(job, result):
    assert_finished(
        result,
        "PE 0: shmem_malloc: warning: sizes differ: PE 0 asks for 100 bytes and PE 2 for 5000; "
        "every PE gets the largest",
    )


@for_jobs([Job(ARGUMENTS, "pe_too_high", layout) for layout in ("alone", "12", "3+3+2/cyclic")])
def test_a_mistake_of_all_pes_is_reported_once(job, result):
    assert_stopped(result, r"PE \d+: shmem_long_p: PE \d+ is out of range")


BAD_SETTINGS = {
    "SHMEM_SYMMETRIC_SIZE": ("-1G", "a size such as"),
    "SMA_SYMMETRIC_SIZE": ("lots", "a size such as"),
    "ISOHEAP_CHECK": ("2", "0 or 1"),
    "ISOHEAP_DEADLOCK_TIMEOUT": ("1.5", "a whole number"),
    "ISOHEAP_SEGMENT": ("disk", "auto, memfd, posix, sysv, file or ucx"),
    "ISOHEAP_SHARE_GLOBALS": ("maybe", "0 or 1"),
    "ISOHEAP_HUGE_PAGES": ("1", "auto, always or never"),
    "ISOHEAP_PLACEMENT_ATTEMPTS": ("-1", "a whole number"),
    "ISOHEAP_PLACEMENT_DRAWS": ("100001", "a whole number from 0 to 100000"),
    "ISOHEAP_SEED": (str(2**64), "a whole number"),
    "ISOHEAP_LINK": ("udp", "auto, tcp, ucx or ofi"),
    "ISOHEAP_TCP_PORTS": ("2000-1999", "a range such as"),
    "ISOHEAP_BATCH": ("onn", "0 or 1"),
    "ISOHEAP_PEER_TIMEOUT": ("30s", "a whole number"),
}


def idle(layout, **env):
    return Job(DISAGREEMENTS, "nothing", layout, env)


@for_jobs(
    [idle("alone", **{name: value}) for name, (value, _) in BAD_SETTINGS.items()],
    everywhere(DISAGREEMENTS, "nothing", prterun=True, env={"ISOHEAP_SEGMENT": "disk"}),
)
def test_bad_setting_is_refused(job, result):
    [(name, value)] = job.env.items()
    remedy = BAD_SETTINGS[name][1]
    assert_stopped(result, f"PE 0: shmem_init: {name}={re.escape(value)}: .*; give {remedy}")


@for_jobs(everywhere(ARGUMENTS, "init_failure_ignored", env={"ISOHEAP_CHECK": "2"}))
def test_init_thread_returns_its_failure_and_later_calls_are_refused(job, result):
    assert_stopped(
        result,
        "PE 0: shmem_init_thread: ISOHEAP_CHECK=2: ",
        "PE 0: shmem_barrier_all: called after shmem_init_thread failed; check what it returns",
    )


NEAREST = {"ISOHEAP_CHEK": "ISOHEAP_CHECK", "ISOHEAP_SYMMETRIC_SIZE": "SHMEM_SYMMETRIC_SIZE"}


@for_jobs([idle("2+1", ISOHEAP_CHEK="1"), idle("3", ISOHEAP_SYMMETRIC_SIZE="1G")])
def test_unknown_setting_draws_one_warning(job, result):
    [name] = job.env
    assert_finished(
        result, f"PE 0: shmem_init: warning: {name} is not a .*the nearest is {NEAREST[name]},"
    )


@for_jobs([idle("2+1", SHMEM_VERSION="0"), idle("3", SMA_VERSION="1")])
def test_version_is_printed_once(job, result):
    assert_finished(result)
    assert len(re.findall(r"^Isoheap.*OpenSHMEM 1\.6$", result.out, re.MULTILINE)) == 1
    assert "SHMEM_SYMMETRIC_SIZE" not in result.out


@for_jobs([idle("2+1", SHMEM_INFO="1"), idle("3", SMA_INFO="0")])
def test_info_lists_the_settings_once(job, result):
    assert_finished(result)
    [(name, value)] = job.env.items()
    assert f"Set now: {name}={value}" in result.out
    for name in BAD_SETTINGS.keys() - {"SMA_SYMMETRIC_SIZE"}:
        assert result.out.count(f"  {name} (") == 1


@for_jobs(
    [
        idle("2+1", SHMEM_DEBUG="0", SMA_SYMMETRIC_SIZE="64m"),
        idle("3", SMA_DEBUG="1", SMA_SYMMETRIC_SIZE="1g", SHMEM_SYMMETRIC_SIZE="64m"),
    ]
)
def test_debug_shows_each_pes_heap_and_shmem_spelling_wins(job, result):
    pes = re.findall(r"^isoheap: PE (\d): .* heap of 64 MiB at ", result.ok().err, re.MULTILINE)
    assert sorted(pes) == ["0", "1", "2"], result.err


@pytest.mark.parametrize(
    "env, rank",
    [
        ({"PMI_SIZE": "2"}, "PMI_RANK"),
        ({"PMI_PORT": "host0:1", "MPI_LOCALNRANKS": "1"}, "PMI_ID"),
        ({"SLURM_STEP_NUM_TASKS": "2"}, "SLURM_PROCID"),
        ({"OMPI_COMM_WORLD_SIZE": "2"}, "OMPI_COMM_WORLD_RANK"),
        ({"FLUX_JOB_SIZE": "2"}, "FLUX_TASK_RANK"),
        ({"WORLD_SIZE": "2"}, "RANK"),
    ],
)
def test_launcher_that_cannot_be_joined_is_refused_by_its_first_process(env, rank):
    first, second = (
        harness.run(program(DISAGREEMENTS), "alone", "nothing", env={**env, rank: number})
        for number in "01"
    )
    name, value = next(iter(env.items()))
    assert_stopped(first, rf".*\({name}={value}\) with no way to join.*; .*, or unset {name} ")
    assert_stopped(second)


@for_jobs(
    [
        idle("alone", PMI_SIZE="1", PMI_RANK="0"),
        idle("alone", WORLD_SIZE="8"),  # with no rank, it means something else
        idle("alone", SLURM_NTASKS="8", SLURM_PROCID="0"),  # a batch script
    ]
)
def test_one_process_needs_no_pmix(job, result):
    assert_finished(result)


@for_jobs([idle("alone", ISOHEAP_TEST_ANYTHING="1")], everywhere(DISAGREEMENTS, "nothing"))
def test_correct_program_hears_nothing(job, result):
    assert_says(result.ok())
    assert result.err == ""
