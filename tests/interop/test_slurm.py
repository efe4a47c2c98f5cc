"""oshrun and srun in a real Slurm allocation on two test hosts.

Collected only on request, because it installs Slurm and munge, and needs root:

    ISOHEAP_TEST_SLURM=1 scripts/test tests/interop/test_slurm.py
"""

import os
import shlex

import pytest
from harness import PREFIX, ROOT, TESTS, build, execute, on_hosts
from launchers.test_pmi import build_with_mpich

__test__ = os.environ.get("ISOHEAP_TEST_SLURM") == "1"

OSHRUN = PREFIX / "bin" / "oshrun"


@pytest.fixture(scope="module", autouse=True)
def slurm():
    install = "source scripts/setup.sh && need_daemon_packages munge slurm-client slurmctld slurmd"
    execute(["bash", "-ec", install], cwd=ROOT, timeout=900).ok()


def in_cluster(*command, **options):
    return execute(on_hosts(2, [TESTS / "interop" / "slurm-cluster", *command]), **options)


def in_allocation(*command, **options):
    return in_cluster("salloc", "--quiet", "--nodes=2", "--ntasks=4", *command, **options)


@pytest.mark.parametrize("pes", [1, 4, 7])
def test_job_of_any_size(pes):
    job = in_allocation(OSHRUN, "-np", pes, build("interop/ring.c")).ok()
    assert (job.out, job.messages) == (f"ring of {pes}\n", [])


@pytest.mark.parametrize(
    "options, hosts",
    [
        ("-np 4", "0011"),
        ("-np 4 --map-by node", "0101"),
        ("-np 2 --host host1", "11"),
        ("-np 4 --host host0:1,host1:3", "0111"),
        ("-np 3 --host host0:1,host1:2 --map-by node", "011"),
    ],
)
def test_srun_places_the_pes_and_gives_them_the_settings(options, hosts):
    echo = ["sh", "-c", "echo $SLURM_PROCID $PMIX_RANK $(hostname) $SHMEM_A $B"]
    job = in_allocation(OSHRUN, "-x", "B=b", *options.split(), *echo, env={"SHMEM_A": "a"}).ok()
    expected = [f"{pe} {pe} host{host} a b" for pe, host in enumerate(hosts)]
    assert sorted(job.out.splitlines()) == expected


def test_batch_job(tmp_path):
    script = shlex.join([str(OSHRUN), str(build("interop/ring.c"))])
    options = ["--wait", "--nodes=2", "--ntasks=3", f"--output={tmp_path / 'out'}"]
    in_cluster("sbatch", *options, f"--wrap={script}").ok()
    assert (tmp_path / "out").read_text() == "ring of 3\n"


def test_one_failed_pe_ends_the_job():
    job = in_allocation(OSHRUN, "-np", 4, "sh", "-c", "[ $PMIX_RANK = 3 ] && exit 7; sleep 100")
    assert job.status != 0 and "exit code 7" in job.err and job.seconds < 60


@pytest.mark.parametrize("options", ["-n1 -N1", "-n3", "-n7 -O -m cyclic"])
def test_job_under_pmi2(options):
    program = build("suite/init_nests_and_repeats.c")
    assert in_allocation("srun", "--mpi=pmi2", *options.split(), program).ok().messages == []


def test_status_of_a_global_exit_under_pmi2():
    job = in_allocation("srun", "--mpi=pmi2", build("launchers/job.c"), "global_exit")
    assert (job.status, job.out, job.messages) == (7, "4 PEs, 2 here\n", [])


def test_a_lost_pe_ends_the_job_under_pmi2():
    job = in_allocation("srun", "--mpi=pmi2", build("launchers/job.c"), "kill")
    assert job.status != 0 and "lost PE 3" in job.err, job.err


@pytest.mark.parametrize("order", ["mpi mpi", "mpi shmem", "shmem mpi", "shmem shmem"])
def test_beside_mpich_under_pmi2(order, tmp_path):
    program = build_with_mpich("interop/mpi.c", tmp_path)
    job = in_allocation("srun", "--mpi=pmi2", program, *order.split(), timeout=60)
    assert job.ok().messages == []


def test_srun_without_pmix_is_refused():
    job = in_allocation("srun", "--ntasks=4", build("interop/ring.c"))
    assert job.status != 0 and job.out == ""
    assert any("--mpi=pmix" in message for message in job.messages), job.err
