"""What ISOHEAP_CHECK=1 adds, on the same binary."""

import re

from mistakes.jobs import (
    Job, assert_finished, assert_stopped, cited_lines, disagreement, everywhere, expand, for_jobs
)

pytest_plugins = ["mistakes.jobs"]

CHECKED = "mistakes/checked.c"
STALLS = "mistakes/stalls.c"
CHECK = {"ISOHEAP_CHECK": "1"}
IMPATIENT = {**CHECK, "ISOHEAP_DEADLOCK_TIMEOUT": "1"}


def stalled(case, **options):
    return everywhere(STALLS, case, env=IMPATIENT, **options)


def waits_in(result):
    return dict(re.findall(r"^    PE (\d) waits in (.*)", result.err, re.MULTILINE))


@for_jobs(
    [Job(STALLS, "three_kinds_of_wait", "2+1", CHECK)],
    stalled("three_kinds_of_wait", prterun=True),
)
def test_deadlock_report_says_what_each_pe_waits_for(job, result):
    seconds = int(job.env.get("ISOHEAP_DEADLOCK_TIMEOUT", 5))
    assert_stopped(result, f"PE 0: deadlock: every PE has been blocked for {seconds} second")
    assert result.seconds > seconds
    waits = waits_in(result)
    assert re.match("shmem_barrier_all for PE [12]", waits["0"])
    assert waits["1"] == expand(
        "shmem_long_wait_until for the variable at <block+8> to be >= 42; it is -3", result
    )
    assert re.fullmatch(r"shmem_set_lock for the lock at \w+, held by PE 1", waits["2"])
    called = [line.split("(")[0].strip() for line in cited_lines(result, "called")]
    assert called == ["shmem_barrier_all", "shmem_long_wait_until", "shmem_set_lock"]


DEADLOCKS = {
    "crossed_teams": "shmem_team_sync for PE",
    "crossed_active_sets": r"shmem_barrier for PE \d to join the active set with start",
    "thread_joins_a_waiter": "shmem_long_wait_until for the variable",
    "every_thread_waits": "shmem_long_wait_until for the variable at .* to be == 1; it is 0",
}


@for_jobs(*map(stalled, DEADLOCKS))
def test_deadlock_is_found(job, result):
    assert_stopped(result, "PE 0: deadlock: ")
    waits = waits_in(result)
    assert sorted(waits) == ["0", "1", "2"]
    assert all(re.match(DEADLOCKS[job.case], wait) for wait in waits.values()), result.err


@for_jobs(*map(stalled, ["slow_pe", "slow_thread", "slow_relay", "slow_pair_of_threads"]))
def test_slowness_raises_no_alarm(job, result):
    assert_finished(result)


# The routine, the text, and the call that allocated the block.
OVERRUNS = {
    "put_one_byte_over": (
        "shmem_putmem: the 257 bytes of dest at <block> overrun the 256-byte block at <block> by 1",
        "shmem_calloc(1, BLOCK_BYTES)",
    ),
    "get_one_byte_over": (
        "shmem_char_g: the 1 bytes? of source at <address> overruns? the 13-byte block .* by 1",
        "shmem_malloc(13)",
    ),
    "atomic_over": (
        "shmem_long_atomic_add: the 8 bytes of dest at <block+256> overrun the 256-byte .* by 8",
        "shmem_calloc(1, BLOCK_BYTES)",
    ),
    "stride_over": (
        "shmem_long_iput: the 264 bytes of dest at <block> overrun the 256-byte block .* by 8",
        "shmem_calloc(1, BLOCK_BYTES)",
    ),
    "local_side_over": (
        "shmem_getmem: the 300 bytes of dest at <block> overrun the 256-byte block .* by 44",
        "shmem_calloc(1, BLOCK_BYTES)",
    ),
    "collective_over": (
        "shmem_long_fcollect: the 24 bytes of dest at <block+240> overrun the 256-byte .* by 8",
        "shmem_calloc(1, BLOCK_BYTES)",
    ),
    "shrunk_over": (
        "shmem_long_p: the 8 bytes of dest at <address> overrun the 16-byte block .* by 8",
        "shmem_realloc(block, 16)",
    ),
}


def assert_cites(result, verb, *calls):
    lines = cited_lines(result, verb)
    assert len(lines) == len(calls), result.err
    assert all(call in line for call, line in zip(calls, lines)), result.err


@for_jobs(*(everywhere(CHECKED, case, env=CHECK) for case in OVERRUNS))
def test_overrun_names_the_block_and_both_lines(job, result):
    text, allocation = OVERRUNS[job.case]
    assert_stopped(result, rf"PE \d: {text}; check the index")
    assert_cites(result, "allocated", allocation)
    assert_cites(result, "called", text.split(":")[0] + "(")


@for_jobs(everywhere(CHECKED, "use_after_free", prterun=True, env=CHECK))
def test_freed_block_comes_with_its_history(job, result):
    assert_stopped(result, "PE 2: shmem_long_p: .* 256-byte block at <block>, which has been freed")
    assert_cites(result, "allocated", "shmem_calloc(")
    assert_cites(result, "freed", "shmem_free(")
    assert_cites(result, "called", "shmem_long_p(")


OTHER_THREAD = "called by a thread other than the one that initialized the library"
MISUSES = {
    "between_blocks": "shmem_long_p: the 8 bytes of dest at <block+8000> are in the heap, but "
    "outside every block; check the index",
    "misaligned_atomic": r"shmem_long_atomic_fetch_add: dest \(<block+4>\) is misaligned; .* of 8",
    "overlap_with_self": r"shmem_long_put: dest \(32 bytes at <block+8>\) and source \(32 bytes at "
    r"<block>\) overlap; use separate memory",
    "overlap_with_signal": r"shmem_putmem_signal: dest .* and sig_addr \(8 bytes at <block>\) over",
    "overlap_in_reduction": "shmem_long_sum_reduce: dest .*<block+8>.* and source .* overlap",
    "overlap_in_wait": "shmem_long_test_some: ivars .* and indices .*<block+16>.* overlap",
    "stride_below_block": r"shmem_long_ibput: the strides are 2 \(dst\) and 4 .* at least 4",
    "bad_alignment": "shmem_align: the alignment is 24; it must be a power of two",
    "free_while_pending": "shmem_free: an operation on the 256-byte block at <block> may be "
    "pending on context <address>.*; call shmem_ctx_quiet first",
    "free_while_pending_here": "shmem_free: an operation on the 256-byte block at <block> may be",
    "lock_tested_by_holder": "shmem_test_lock: this PE already holds the lock at <address>",
    "lock_overwritten": "shmem_clear_lock: this PE does not hold the lock at <address>",
    "private_context_shared": "shmem_ctx_long_p: the context is SHMEM_CTX_PRIVATE .*; create one",
    "serialized_context_shared": "shmem_ctx_putmem: the context is SHMEM_CTX_SERIALIZED, and "
    "another thread is using it; take turns",
    "finalize_from_thread": f"shmem_finalize: {OTHER_THREAD}; finalize from that thread",
    "init_funneled": f"shmem_ctx_long_p: {OTHER_THREAD}, at level SHMEM_THREAD_FUNNELED; ask",
    "init_serialized": "shmem_ctx_putmem: called while another thread is in the library, at level "
    "SHMEM_THREAD_SERIALIZED; ask",
}


@for_jobs(*(everywhere(CHECKED, case, env=CHECK) for case in MISUSES))
def test_misuse_is_reported_with_its_line(job, result):
    assert_stopped(result, rf"PE \d: {MISUSES[job.case]}")
    assert_cites(result, "called", MISUSES[job.case].split(":")[0] + "(")


# The standard forbids these, but they do no harm here.
DEPARTURES = {
    "misaligned_put": r"shmem_put32: dest \(<block+2>\) is misaligned; .* multiple of 4",
    "stride_zero": r"shmem_long_iget: the strides are 1 \(dst\) and 0 \(sst\); .* at least 1",
    "bad_context_options": "shmem_ctx_create: options is 0x100000; combine only",
    "pwrk_too_short": "shmem_long_sum_to_all: the 264 bytes of pWrk at <block> overrun the 256-",
    "pwrk_is_psync": "shmem_long_sum_to_all: pWrk .* and pSync .* overlap",
    "private_context_at_finalize": "shmem_finalize: 1 private context is still alive; call",
    "private_context_in_team": "shmem_team_destroy: 1 private context is still alive; call",
    "psync_not_set": r"shmem_barrier: pSync\[0\] is 99; set all .* to SHMEM_SYNC_VALUE",
}


@for_jobs(*(everywhere(CHECKED, case, env=CHECK) for case in DEPARTURES))
def test_harmless_departure_draws_one_warning(job, result):
    routine, text = DEPARTURES[job.case].split(": ", 1)
    assert result.status == 0, result.err
    warnings = [message for message in result.messages if ": note: " not in message]
    assert len(warnings) == 1, result.err
    assert re.match(expand(rf"isoheap: PE \d: {routine}: warning: {text}", result), warnings[0])
    assert_cites(result, "called", routine + "(")


def alike(call, remedy):
    return disagreement(call, call, remedy)


MISMATCHES = {
    "sizes_differ": r"PE \d: shmem_malloc: sizes differ: PE 0 asks for 100 bytes and PE 2 for "
    "5000; all PEs must pass the same size",
    "hints_differ": alike("shmem_malloc_with_hints", "hints differ"),
    "arrays_differ": alike("shmem_long_fcollect of 8 bytes for each PE", "arrays .* differ"),
    "strides_differ": alike("shmem_long_alltoalls of 8 bytes for each PE", "strides differ"),
    "sync_meets_barrier": disagreement("shmem_barrier_all", "shmem_sync_all", "same collectives"),
    "psyncs_differ": alike("shmem_barrier", "pSync.* differ"),
}


@for_jobs(*(everywhere("mistakes/disagreements.c", case, env=CHECK) for case in MISMATCHES))
def test_subtle_disagreement_ends_the_job(job, result):
    assert_stopped(result, MISMATCHES[job.case])


@for_jobs(everywhere(CHECKED, "bad_splits", env=CHECK))
def test_bad_splits_fail_with_a_warning(job, result):
    strided = "PE 0: shmem_team_split_strided: warning: start {}, stride {} and size {} do not name"
    assert_finished(
        result,
        *(strided.format(*triplet) for triplet in [(0, 0, 2), (1, 2, 2), (0, 1, 0)]),
        "PE 0: shmem_team_split_2d: warning: xrange is 0 and must be positive",
    )


@for_jobs(everywhere(CHECKED, "leak", env=CHECK))
def test_blocks_never_freed_are_listed_as_information(job, result):
    assert_finished(result, "PE 0: shmem_finalize: note: 2 blocks were never freed, of 1024 bytes")
    assert_cites(result, "allocated", "shmem_malloc(1000)", "shmem_calloc(3, 8)")


@for_jobs([Job(CHECKED, case, "3") for case in ("bad_splits", "leak", "get_one_byte_over")])
def test_checker_is_off_by_default(job, result):
    assert_finished(result)
