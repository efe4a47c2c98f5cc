"""Mistakes with active messages get their one message, and the tools know about them."""

import json

from harness import build, run
from mistakes.jobs import Job, assert_finished, assert_stopped, disagreement, everywhere, for_jobs

pytest_plugins = ["mistakes.jobs"]

SOURCE = "mistakes/messages.c"
CHECKED = {"ISOHEAP_CHECK": "1"}
SEND = "PE 2: shmemx_am_send: "
DEAD = SEND + "the handle <address> is not live: it or its team was destroyed"
IN_HANDLER = ["shmem_barrier_all", "shmemx_am_drain", "shmem_malloc", "shmem_barrier",
              "shmem_finalize"]

MISTAKES = {
    ("oversized", 0): SEND + "the message has 4097 bytes, and can have at most 4096",
    ("null_message", 0): SEND + "message is NULL",
    ("bad_pe", 3): SEND + "PE 3 is out of range",
    ("bad_pe", -1): SEND + "PE -1 is out of range",
    ("invalid_handle", 0): SEND + "the handle is SHMEMX_AM_INVALID",
    ("destroyed_handle", 0): DEAD,
    ("destroyed_team", 0): DEAD,
    ("message_outlives_team", 0): "PE 0: shmemx_am_poll: a message from PE 2 is for a handle that "
                                  "went with its team",
    ("null_handler", 0): "PE 2: shmemx_am_create: handler is NULL",
    ("after_finalize", 0): SEND + "called after shmem_finalize",
    ("drain_meets_barrier", 0): disagreement("shmem_barrier_all", "shmemx_am_drain", "same order"),
    ("different_handles", 0): disagreement("shmemx_am_destroy", "shmemx_am_destroy", "same order"),
    **{("collective_in_handler", number): f"PE 0: {name}: this collective was called inside the "
       "handler of an active message" for number, name in enumerate(IN_HANDLER)},
}


@for_jobs([Job(SOURCE, case, ("3", "2+1")[index % 2], number=number)
           for index, (case, number) in enumerate(MISTAKES)])
def test_mistake(job, result):
    assert_stopped(result, MISTAKES[job.case, job.number])


@for_jobs(everywhere(SOURCE, "unhandled"))
def test_finalizing_with_messages_unhandled(job, result):
    assert len(result.messages) == 1 and result.status == 1, result.err
    assert "shmem_finalize: 2 of the job's 3002 active messages have not" in result.messages[0]


@for_jobs(everywhere(SOURCE, "target_is_in_a_barrier",
                     env={**CHECKED, "ISOHEAP_DEADLOCK_TIMEOUT": "1"}))
def test_the_deadlock_report_names_the_target(job, result):
    assert_stopped(result, ".*deadlock")
    assert "PE 2 waits in shmemx_am_send for PE 0 " in result.err
    assert "PE 0 waits in shmem_barrier_all" in result.err


@for_jobs([Job(SOURCE, "freed_message", "3", env=CHECKED)])
def test_the_checker_sees_a_message_in_freed_memory(job, result):
    assert_stopped(result, SEND + "the 8 bytes of message .*freed")


@for_jobs([Job(SOURCE, "too_many_handles", "2+1")])
def test_creation_fails_on_all_members_or_none(job, result):
    assert_finished(result, *["PE 0: shmemx_am_create: warning: .* it has 4096 handles"] * 2)


@for_jobs(everywhere(SOURCE, "slow_handler_blocks_no_put"), everywhere(SOURCE, "memory_is_bounded"),
          everywhere(SOURCE, "init_serialized_twice", env=CHECKED),
          everywhere(SOURCE, "drain_follows_a_request"),
          everywhere(SOURCE, "a_handlers_message_follows_one_that_waits"),
          everywhere(SOURCE, "init_and_create_while_polling"),
          everywhere(SOURCE, "init_and_poll_while_another_thread_waits"))
def test_no_mistake(job, result):
    assert_finished(result)


def test_the_profile_counts_messages_and_what_their_handlers_do(tmp_path):
    env = {"ISOHEAP_PROFILE": tmp_path / "profile.json"}
    run(build(SOURCE, "-rdynamic"), "2+1", "init_serialized_twice", env=env).ok()
    profile = json.loads(env["ISOHEAP_PROFILE"].read_text())
    routines = {each["name"]: (each["calls"], each["bytes"]) for each in profile["routines"]}
    assert routines["shmemx_am_send"] == (60, 60 * 24)
    assert routines["shmemx_am_drain"] == (6, 0)
    assert routines["shmem_long_atomic_inc"] == (60, 60 * 8)
