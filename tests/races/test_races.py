"""oshcc --race: each kind of race is reported with its lines, and its repair is not."""

import functools
import re
from dataclasses import dataclass
from pathlib import Path

import pytest
from harness import PREFIX, SCRATCH, TESTS, build, execute, run
from mistakes.jobs import Job, assert_finished, assert_says, for_jobs

pytest_plugins = ["mistakes.jobs"]

SOURCE = "races/races.c"
NO_RACE = {"openmp_of_every_kind", "barrier_for_another_context", "memory_stays_flat"}
CASES = [name for name in re.findall(r"^void (\w+)\(void\)", (TESTS / SOURCE).read_text(), re.M)
         if name not in NO_RACE and not name.startswith("init_")]
ENV = {"OMP_WAIT_POLICY": "passive"}


@functools.lru_cache(maxsize=None)
def instrumented(compiler):
    program = SCRATCH / f"races-{compiler}"
    execute([PREFIX / "bin" / "oshcc", "--race", "-O2", "-Wall", "-Werror", "-fopenmp", "-rdynamic",
             "-I", TESTS / "support", TESTS / SOURCE, "-o", program],
            env={"ISOHEAP_CC": compiler}).ok()
    return program


@dataclass
class Instrumented(Job):
    compiler: str = "gcc"

    def __str__(self):
        return f"{super().__str__()}-{self.compiler}"

    def program(self):
        return instrumented(self.compiler)


def jobs(cases, number=0, env=ENV, **options):
    return [Instrumented(SOURCE, case, layout, env, number, compiler=compiler, **options)
            for case in cases
            for layout, compiler in [("3", "gcc"), ("2+1", "gcc"), ("3", "clang")]]


def cited(result):
    places = re.findall(r"^    PE \d.*, in \S+ at (\S+):(\d+)$", result.err, re.M)
    return [Path(path).read_text().splitlines()[int(line) - 1] for path, line in places]


@for_jobs(jobs(CASES))
def test_a_race_is_reported_with_both_lines(job, result):
    assert_says(result, r"PE \d: data race on ")
    assert result.status == 1
    assert ["/* races */" in line for line in cited(result)] == [True, True], result.err


@for_jobs(jobs(CASES, 1), jobs(["openmp_of_every_kind"]), jobs(["memory_stays_flat"])[:1])
def test_its_repair_is_not(job, result):
    assert_finished(result)


REPORTS = {
    "put_against_load": "byte 24 of the 256-byte block at .* allocated from set_up.*"
                        "PE 0 writes it with shmem_long_p.*nothing orders them",
    "others_are_first_to_a_new_block": "byte 8 of the 512-byte block at .* allocated from others_",
    "sync_in_place_of_a_barrier": "byte 0 of the variable word.*PE 2 reads it with a plain load.*"
                                  "use a barrier in place of a sync",
    "source_reused_on_the_stack": "on the stack.*not finished with its buffer; call shmem_quiet",
    "puts_without_a_fence": "call shmem_fence",
    "atomics_of_two_types": "use one type",
}


@for_jobs([Instrumented(SOURCE, case, "3") for case in REPORTS])
def test_a_report_names_the_memory_and_the_remedy(job, result):
    assert re.search(REPORTS[job.case], result.err, re.S), result.err


@for_jobs(jobs(["barrier_for_another_context"])[:2])
def test_relying_on_a_barrier_to_complete_another_context_draws_a_warning(job, result):
    assert_finished(result, "PE 2: warning: an operation may still be pending on byte 0 of")


@for_jobs(jobs(["init_races_and_leaves_main"])[:2])
def test_a_race_fails_a_job_that_never_finalizes(job, result):
    assert result.status != 0 and "data race" in result.err


@for_jobs(jobs(["flag_without_a_fence"], env={"ISOHEAP_CHECK_CONTINUE": "1"}, in_order=True)[:2])
def test_a_job_can_go_on_after_a_race(job, result):
    assert_says(result, "PE 2: data race", r"summary: 1 error \(1 race\)")
    assert result.status == 1 and "finished" in result.out


def test_a_race_can_be_suppressed(tmp_path):
    (tmp_path / "known").write_text("race:flag_without_*\n")
    env = {"ISOHEAP_CHECK_SUPPRESSIONS": tmp_path / "known"}
    assert_finished(run(instrumented("gcc"), "3", "flag_without_a_fence", env=env))


@pytest.mark.parametrize("layout", ["3", "2+1"])
@pytest.mark.parametrize("name, size", [
    ("stencil", 31), ("histogram", 5003), ("sort", 2003), ("kmers", 503), ("bfs", 211),
])
def test_the_examples_have_no_race(name, size, layout):
    result = run(build(f"../examples/{name}.c", "--race"), layout, size).ok()
    assert result.out.endswith("verified\n") and result.messages == []


def test_fortran_and_cxx_are_instrumented_too():
    assert run(build("../examples/heat.f90", "--race", wrapper="oshfort"), "3").ok().messages == []
    program = build("races/threads.cpp", "--race", wrapper="oshc++")
    assert run(program, "2", "join").ok().messages == []
    assert "data race" in run(program, "2").err


def test_locks_and_joins_that_could_give_up_order_threads_too():
    program = build("races/timed.c", "--race", "-pthread")
    for way in "join", "rwlock", "mutex":
        assert run(program, "alone", way).ok().messages == []
    assert "data race" in run(program, "alone", "none").err


@pytest.mark.parametrize("flags", [[], ["-DFORTIFIED"]], ids=["plain", "fortified"])
def test_streams_descriptors_and_signals_order_threads(flags):
    program = build("races/channels.c", "--race", "-pthread", *flags)
    for ways in ["write read", "write recv", "write poll", "write pselect", "dprintf fgets",
                 "fprintf fscanf", "fputc fgetc", "putc_unlocked getc_unlocked", "write fread",
                 "pthread_sigqueue sigwait", "sigqueue sigwait", "kill sigwait",
                 "barrier barrier"]:
        assert run(program, "alone", *ways.split()).ok().messages == [], ways
    assert "data race" in run(program, "alone", "fprintf", "nothing").err


@pytest.mark.parametrize("way", ["semaphore", "barrier"])
def test_a_semaphore_or_barrier_orders_the_pes_that_share_it_and_no_others(way):
    program = build("races/shared.c", "--race", "-pthread")
    assert run(program, "2", way, "together").ok().messages == []
    assert "data race" in run(program, "2", way, "apart").err


def test_dlerror_can_be_printed_and_a_handler_can_post():
    job = run(build("races/interposed.c", "--race"), "1+1", timeout=30).ok()
    assert job.err.count("cannot load libmissing.so: ") == 2 and job.messages == []


def test_mpi_orders_pes_when_it_makes_a_topology_or_finalizes():
    mpi = execute(["pkg-config", "--cflags", "--libs", "ompi-c"]).ok().out.split()
    assert run(build("races/mpi.c", "--race", *mpi), "2").ok().messages == []


def test_a_target_region_on_the_host_is_a_task():
    program = build("races/target.c", "--race", "-fopenmp")
    assert run(program, "alone", "taskwait", env=ENV).ok().messages == []
    assert "data race" in run(program, "alone", env=ENV).err


def test_openmp_stays_linked_though_only_the_detector_calls_it():
    (SCRATCH / "parallel.c").write_text("int main(void) {\n#pragma omp parallel\n{ getpid(); } }\n")
    run(build(SCRATCH / "parallel.c", "--race", "-fopenmp", "-include", "unistd.h"), "alone").ok()


def test_programs_with_and_without_it_do_not_mix():
    plain = build("../examples/hello.c")
    result = run(instrumented("gcc"), "1", "put_against_load", ":", "-n", 1, plain)
    assert result.status != 0 and "build all with oshcc --race" in result.err
