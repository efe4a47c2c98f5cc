"""Many threads, sets, teams and starts. scripts/soak runs for longer."""

import pytest
from harness import build, run
from mistakes.jobs import assert_finished, assert_stopped, everywhere, for_jobs

pytest_plugins = ["mistakes.jobs"]

SOURCE = "long_runs/limits.c"
CHECKED = {"ISOHEAP_CHECK": "1", "ISOHEAP_DEADLOCK_TIMEOUT": "1"}


@for_jobs(*(everywhere(SOURCE, case) for case in (
    "init_threads_meet_new_sets",
    "init_goes_round_many_sets",
    "init_threads_take_the_last_teams",
    "a_team_takes_only_its_own_contexts_along",
    "only_one_pe_nests_an_init",
    "a_nan_wins_wherever_it_stands",
)))
def test_it_finishes(job, result):
    assert_finished(result)


@for_jobs(everywhere(SOURCE, "init_deadlocks_after_a_second_start", env=CHECKED))
def test_a_deadlock_is_found_after_a_second_start(job, result):
    assert_stopped(result, "PE 0: deadlock")


@for_jobs(everywhere(SOURCE, "sets_a_lock_twice_beside_a_thread"))
def test_setting_a_lock_twice_is_found_beside_a_thread(job, result):
    assert_stopped(result, "PE 2: shmem_set_lock: this PE already holds the lock")


def test_starts_leak_no_descriptor_mapping_or_thread():
    rows = run(build("long_runs/soak.c", "-pthread"), "2+1", 0, 8).ok().out.splitlines()[1:]
    threads, descriptors, mappings = zip(*(map(int, row.split()[-3:]) for row in rows))
    assert len(rows) == 8 and len(set(threads)) == len(set(descriptors)) == 1
    assert mappings[-1] <= max(mappings[:4]) + 4  # the C library keeps stacks and arenas


@pytest.mark.parametrize("case", ["small_frees", "requests", "many_handles"])
def test_earlier_use_does_not_make_a_call_do_more_work(case):
    run(build("long_runs/costs.c"), "alone", case).ok()
