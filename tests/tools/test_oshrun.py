"""oshrun over real launchers, and its choice among them over stand-ins."""

import os
import shlex
import shutil
import signal
import subprocess
import time
from pathlib import Path

import pytest
from harness import LAUNCHER_ENV, PREFIX, TESTHOSTS, build, execute, launcher_command, on_hosts

OSHRUN = PREFIX / "bin" / "oshrun"
# The harness and the test hosts allow root by themselves, which would hide oshrun's part.
UNAIDED = ["env", *(f"--unset={name}" for name in LAUNCHER_ENV if "ROOT" in name)]
# Now and then, prterun waits for ever for a process on another host that has ended at once.
SLOWLY = ["sh", "-c", '"$@" && sleep 0.3', "sh"]
CORES = len({
    Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
    for cpu in os.sched_getaffinity(0)
})


@pytest.fixture(params=["mpirun4", "mpirun5", "prterun"])
def oshrun(request):
    """The words that run oshrun over each real launcher."""
    if request.param == "mpirun4":
        return [*UNAIDED, OSHRUN]
    prterun = launcher_command("prterun")[0]
    if request.param == "mpirun5":
        return [*UNAIDED, f"PATH={prterun.parent}:{os.environ['PATH']}", OSHRUN]
    return [*UNAIDED, f"ISOHEAP_LAUNCHER={prterun}", OSHRUN]


def lines(command, **options):
    return sorted(execute(command, timeout=60, **options).ok().out.splitlines())


@pytest.mark.parametrize(
    "options",
    ["-np {}", "-n {} --host localhost", "-n {} --map-by node", "-n {} --bind-to core",
     "--host localhost:{}", "--map-by ppr:{}:node", "--oversubscribe --np={}"],
)
def test_more_pes_than_cores_or_slots(oshrun, options):
    job = execute([*oshrun, *options.format(CORES + 1).split(), build("interop/ring.c")]).ok()
    assert (job.out, job.err) == (f"ring of {CORES + 1}\n", "")


def test_user_can_forbid_oversubscription(oshrun):
    job = execute([*oshrun, "-n", CORES + 1, "--map-by", "slot:nooversubscribe", "true"])
    assert job.status != 0 and "not enough slots" in job.err


def test_pes_that_fit_get_a_core_each_unless_told_otherwise(oshrun):
    pes = min(CORES, 2)
    report = ["grep", "Cpus_allowed_list", "/proc/self/status"]
    unbound = lines(report)
    for options in [], ["--bind-to", "core"]:
        bound = lines([*oshrun, "-np", pes, *options, *report])
        assert len(set(bound)) == pes and (pes == 1 or unbound[0] not in bound)
    assert lines([*oshrun, "-np", pes, "--bind-to", "none", *report]) == pes * unbound


def test_settings_reach_other_hosts(oshrun):
    env = {"ISOHEAP_TEST_A": "a b", "SHMEM_B": "b", "SMA_C": "c", "UCX_D": "d", "UCX_E": "lost",
           "NAMED": "f"}
    echo = ["sh", "-c", "echo $(hostname) $ISOHEAP_TEST_A $SHMEM_B $SMA_C $UCX_D $UCX_E $NAMED"]
    options = ["-x", "UCX_E=e", "-x", "NAMED", "--host", "host0,host1", "-np", 4]
    seen = lines(on_hosts(2, [*oshrun, *options, *SLOWLY, *echo]), env=env)
    assert seen == 2 * ["host0 a b b c d e f"] + 2 * ["host1 a b b c d e f"]


@pytest.mark.parametrize("path", ["", "/some/libraries"])
def test_every_host_looks_for_the_same_libraries(oshrun, path):
    echo = ["--host", "host0,host1", *SLOWLY, "sh", "-c", "echo [$LD_LIBRARY_PATH]"]
    assert lines(on_hosts(2, [*oshrun, *echo]), env={"LD_LIBRARY_PATH": path}) == 2 * [f"[{path}]"]


def test_settings_reach_every_program_of_a_job(oshrun):
    echo = ["-np", 1, "--host", "host1", *SLOWLY, "printenv", "SHMEM_A"]
    assert lines(on_hosts(2, [*oshrun, *echo, ":", *echo]), env={"SHMEM_A": "a"}) == ["a", "a"]


def test_settings_join_open_mpis_own_list_of_variables():
    env = {"OMPI_MCA_mca_base_env_list": "LISTED=1", "SHMEM_A": "a"}
    command = [OSHRUN, "-np", 1, "--host", "host1", "printenv", "LISTED", "SHMEM_A"]
    assert lines(on_hosts(2, command), env=env) == ["1", "a"]


def test_job_from_a_host_file(oshrun, tmp_path):
    (tmp_path / "hosts").write_text("# two hosts\nhost0 slots=1\n\nhost1 slots=1 # slots=9\n")
    command = [*oshrun, "--hostfile", tmp_path / "hosts", "-np", 3, build("interop/ring.c")]
    assert lines(on_hosts(2, command)) == ["ring of 3"]


SAVED = {"crlf": "{}\r\n{}\r\n", "bom": "\ufeff{}\n{}\n", "comment": "{}\n{}\n# host2 is away",
         "joined": "\ufeff{}\r\n\ufeff{}", "pasted": "\xa0{}\xa0\n{}\u202f# big\n"}


@pytest.mark.parametrize("form", SAVED)
def test_host_file_as_editors_save_it(oshrun, form, tmp_path):
    (tmp_path / "hosts").write_bytes(SAVED[form].format("host0 slots=1", "host1 slots=2").encode())
    command = [*oshrun, "--hostfile", tmp_path / "hosts", "-np", 3, *SLOWLY, "hostname"]
    assert lines(on_hosts(2, command)) == ["host0", "host1", "host1"]


@pytest.mark.parametrize("option", [r"--hostfile <(printf '\357\273\277host1 slots=3\r\n')",
                                    r"--hostfile <(printf 'host0 slots=0\nhost1 slots=3\n')",
                                    r"--hostfile <(printf 'host0:0\nhost1:3\n')",
                                    "--host host0:0,host1:3", "--host 'host0:0, host1:3 '",
                                    r"--hostfile <(printf 'host0\nhost1\n') --host host1:1"])
def test_hosts_that_leave_one_out(oshrun, option):
    script = f'"$@" {option} -np 3 {shlex.join(SLOWLY)} hostname'
    assert lines(on_hosts(2, ["bash", "-c", script, "bash", *oshrun])) == 3 * ["host1"]


def test_more_pes_than_slots_keep_to_max_slots(oshrun, tmp_path):
    (tmp_path / "hosts").write_text("host0 slots=1 max_slots=1\nhost1 slots=1\n")
    command = [*oshrun, "--hostfile", tmp_path / "hosts", "-np", 3, *SLOWLY, "hostname"]
    assert lines(on_hosts(2, command)) == ["host0", "host1", "host1"]


def test_stated_slots_are_filled_before_a_host_without_any_is_overfilled(oshrun, tmp_path):
    (tmp_path / "hosts").write_text("host0\nhost1 slots=4 max_slots=4\n")
    command = ["taskset", "-c", min(os.sched_getaffinity(0)), *oshrun, "--hostfile",
               tmp_path / "hosts", "-np", 6, *SLOWLY, "hostname"]
    assert lines(on_hosts(2, command)) == 2 * ["host0"] + 4 * ["host1"]


def test_hydra_keeps_each_programs_variables_apart():
    env = {"ISOHEAP_LAUNCHER": str(launcher_command("hydra")[0])}
    command = [OSHRUN, *"-np 1 -x V=a printenv V : -np 2 -x V=b".split()]
    assert lines([*command, "printenv", "V"], env=env) == ["a", "b", "b"]
    assert "before the first program" in execute([*command, "-H", "a", "true"], env=env).err


@pytest.mark.parametrize("options, hosts", [
    ("--host host0:1,host1:2", "011"),
    ("-np 3 --host host0,host1 --map-by node --bind-to none", "010"),
    ("-np 4 --host host0,host1 -N 2 --bind-to core --wdir /", "0011"),
])
def test_hydra_places_the_pes_and_gives_them_the_settings(options, hosts):
    env = {"ISOHEAP_LAUNCHER": str(launcher_command("hydra")[0]), "SHMEM_A": "a"}
    command = [OSHRUN, "-launcher", "rsh", "-launcher-exec", TESTHOSTS, "-x", "B=b",
               *options.split(), "sh", "-c", "echo $PMI_RANK $(hostname) $SHMEM_A $B"]
    expected = [f"{pe} host{host} a b" for pe, host in enumerate(hosts)]
    assert lines(on_hosts(2, command), env=env) == expected


@pytest.mark.parametrize("option", ["hashall", "nounset", "noglob", "keyword", "allexport"])
def test_exported_shell_options_pass_through_the_wrappers(option, tmp_path):
    script = tmp_path / "script"
    script.write_text('#!/bin/bash\necho "$SHELLOPTS"\n')
    script.chmod(0o755)
    env = {"SHELLOPTS": option, "ISOHEAP_CC": str(script), "ISOHEAP_LAUNCHER": str(script)}
    for command in [OSHRUN, "-np", 1, "true"], [PREFIX / "bin/oshcc", "-c", "a.c"]:
        assert lines(command, env=env) == lines([script], env=env)
    env = {"SHELLOPTS": option}
    assert lines([OSHRUN, "-np", 1, script], env=env) == lines([script], env=env)


def test_launcher_is_kept_from_opencl_unless_the_user_chooses():
    command = [OSHRUN, "-np", 1, "printenv", "HWLOC_COMPONENTS"]
    assert lines(command) == ["-opencl"]
    assert lines(command, env={"HWLOC_COMPONENTS": "-gl"}) == ["-gl"]


def test_arguments_input_and_status_pass_through(oshrun):
    arguments = ["--help", "-np", "x", "two words", "", "--hostfile", "--show"]
    script = 'printf "[%s]" "$@"; cat; exit 7'
    job = execute([*oshrun, "-np", 1, "sh", "-c", script, "sh", *arguments], stdin="input\n")
    assert job.status == 7
    assert job.out.startswith("".join(f"[{word}]" for word in arguments) + "input\n")


@pytest.mark.parametrize("options", ["--pset mine", "--pset true", "--pse mine", "--pse true"])
def test_value_of_a_launchers_option_is_not_the_program(options):
    """PRRTE takes abbreviations, which oshrun does not know."""
    env = {"ISOHEAP_LAUNCHER": str(launcher_command("prterun")[0]), "SHMEM_A": "a", "SHMEM_B": "b"}
    words = [*options.split(), "-x", "SHMEM_B=given", "-np", 1, "printenv", "SHMEM_A", "SHMEM_B"]
    assert lines([OSHRUN, *words], env=env) == ["a", "given"]


def test_variables_named_like_oshruns_own_reach_the_pes_unchanged(oshrun):
    env = {name: f"my {name}" for name in ("command", "entry", "given_variables", "hosts", "pes")}
    assert lines([*oshrun, "-np", 1, "printenv", *env], env=env) == list(env.values())


def wait_for(condition):
    deadline = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.02)


def test_signals_reach_the_pes(oshrun, tmp_path):
    script = "trap 'touch usr1' USR1; echo $$ >pid; for i in $(seq 600); do sleep 0.1; done"
    command = [str(word) for word in (*oshrun, "-np", 1, "sh", "-c", script)]
    with subprocess.Popen(command, cwd=tmp_path, stdin=subprocess.DEVNULL) as job:
        try:
            wait_for(lambda: (tmp_path / "pid").exists())
            job.send_signal(signal.SIGUSR1)
            wait_for((tmp_path / "usr1").exists)
        finally:
            job.terminate()
        job.wait(30)  # the status is the launcher's own, and Open MPI 5's can be 0
    pe = Path("/proc", (tmp_path / "pid").read_text().strip(), "cwd")
    wait_for(lambda: not pe.exists())


def test_pes_keep_the_users_path():
    path = f"/nowhere:{os.environ['PATH']}"
    assert lines([OSHRUN, "-np", 1, "printenv", "PATH"], env={"PATH": path}) == [path]


class Machine:
    """A PATH with only the launchers that a test puts there. They print their arguments."""

    def __init__(self, root):
        self.root = root
        self.folders = []
        self.folder("tools").joinpath("readlink").symlink_to(shutil.which("readlink"))
        self.folder("tools").joinpath("cat").symlink_to(shutil.which("cat"))

    def folder(self, name):
        folder = self.root / name
        if folder not in self.folders:
            folder.mkdir()
            self.folders.append(folder)
        return folder

    def add(self, folder, name, link=None, version=None):
        program = self.folder(folder) / name
        answer = f"echo '{version}'" if version else f": >'{self.root}/asked'"
        program.write_text(
            f'#!/bin/sh\n[ "$1" != --version ] || {{ {answer}; exit; }}\necho {folder} "$@"\n'
        )
        program.chmod(0o755)
        if link:
            program.with_name(link).symlink_to(name)

    def oshrun(self, arguments, **env):
        path = ":".join(map(str, self.folders))
        return execute([OSHRUN, *shlex.split(arguments)], env={"PATH": path, **env}, timeout=60)


@pytest.fixture
def machine(tmp_path, monkeypatch):
    for name in os.environ:
        if name.startswith(("ISOHEAP_", "SHMEM_", "SMA_", "UCX_", "SLURM_", "LD_")):
            monkeypatch.delenv(name)
    return Machine(tmp_path)


def test_help_and_version_need_no_launcher(machine):
    assert "-np N" in machine.oshrun("--help").ok().out
    assert machine.oshrun("--version").ok().out.startswith("oshrun (Isoheap) ")


def test_prefers_pmix_to_mpich_and_passes_over_itself_without_running_them(machine):
    machine.folder("self").joinpath("mpirun").symlink_to(OSHRUN)
    refusal = machine.oshrun("-np 2 program")
    assert refusal.status == 2 and "no launcher" in refusal.err

    machine.add("mpich", "mpiexec.hydra", link="mpirun")
    assert machine.oshrun("-np 2 program").ok().out == "mpich -n 2 program\n"

    machine.add("ompi", "orterun", link="mpirun")
    assert machine.oshrun("-np 2 program").ok().out == "ompi -np 2 program\n"
    assert not (machine.root / "asked").exists()


def test_asks_a_launcher_that_the_file_system_says_nothing_about(machine):
    machine.add("intel", "mpirun", version="Intel(R) MPI Library for Linux* OS")
    machine.add("site", "mpirun", version="mpirun (Open MPI) 5.0.3")
    assert machine.oshrun("-np 1 program").ok().out.startswith("site -np 1 ")


def test_unknown_launcher_gets_the_plain_command_line(machine):
    machine.add("flux", "flux")
    job = machine.oshrun("-np 2 --label-io program", ISOHEAP_LAUNCHER="flux run", SHMEM_A="a")
    assert job.ok().out == "flux run -n 2 --label-io program\n"


@pytest.mark.parametrize(
    "launcher, cause",
    [("missing", "no such program"), (str(OSHRUN), "itself")],
)
def test_unusable_named_launcher_is_reported(machine, launcher, cause):
    job = machine.oshrun("-np 2 program", ISOHEAP_LAUNCHER=launcher)
    assert job.status == 2 and "ISOHEAP_LAUNCHER" in job.err and cause in job.err


@pytest.mark.parametrize(
    "arguments, cause",
    [("", "usage"), ("-np", "needs a value"), ("-np 2", "no program"), ("-np 0 a", "positive"),
     ("-np program", "positive"), ("--hostfile nowhere -np 1 a", "cannot read"),
     ("--host 'a b' -np 1 a", "'a b' is not a host")],
)
def test_wrong_command_line_is_reported(machine, arguments, cause):
    machine.add("ompi", "orterun", link="mpirun")
    job = machine.oshrun(arguments)
    assert (job.status, job.out) == (2, "") and cause in job.err


# "+" stands for what oshrun adds. `cat` is a program here; `remote` is not.
@pytest.mark.parametrize(
    "line",
    [
        "--pset mine -np 2 + cat",
        "--pset cat -np 2 + cat",
        "--pset --show -np 2 + cat",
        "--xml-file : -np 2 + cat",
        "--prepend-env A --bind-to -np 2 + cat",
        "--tag-output + remote --show -np x cat",
        "--new value -np 2 + cat --show",
        "--new one two -np 2 + cat",
        "--new=value + remote --show cat",
        "--new -np 2 + remote --show",
        "-np 2 + --new value cat --show",
        "-np 2 + --new cat --show -np x cat",
        "-np 2 + --new one cat remote",
        "-np 2 + --new -5 cat",
        "-np 2 + --new '' 'two words' cat",
        "-np 2 + --new remote --show -np x",
        "-np 1 + --new value cat : --pset b -np 1 + cat",
        "-np 2 + -- -cat --show",
    ],
)
def test_values_and_arguments_are_never_taken_for_options_or_the_program(machine, line):
    machine.add("ompi", "orterun", link="mpirun")
    shown = shlex.split(machine.oshrun("--show " + line.replace("+", ""), SHMEM_A="a").ok().out)
    start = shown.index(str(machine.root / "ompi" / "mpirun")) + 1
    assert shown[start:] == shlex.split(line.replace("+", "-x SHMEM_A"))
    assert machine.oshrun(line.replace("+", "")).ok().out.startswith("ompi ")


def test_program_is_looked_for_in_the_working_folder_of_the_pes(machine, tmp_path):
    machine.add("ompi", "orterun", link="mpirun")
    (tmp_path / "ring").touch(0o755)
    line = f"--wdir {tmp_path} --new ./ring --show cat"
    assert machine.oshrun(line).ok().out == f"ompi {line}\n"


def test_show_prints_a_command_and_starts_nothing(tmp_path):
    command = execute([OSHRUN, "--show", "-np", 1, "touch", "a file"], cwd=tmp_path).ok().out
    assert not (tmp_path / "a file").exists()
    execute([*UNAIDED, "bash", "-c", command], cwd=tmp_path).ok()
    assert (tmp_path / "a file").exists()


@pytest.mark.parametrize(
    "arguments, translation",
    [
        ("-np 10", "--ntasks=10"),
        ("-n 11", "--ntasks=11 --overcommit"),
        ("-np 2 -c 2 --label -x A=1 --bind-to none", "--ntasks=2 -c 2 --label --cpu-bind=none"),
        ("-J cat -p a --time 5 -l -np 2", "-J cat -p a --time 5 -l --ntasks=2"),
        ("--comment -np --mem=1G -np 11", "--comment -np --mem=1G --ntasks=11 --overcommit"),
        ("-np 11 --new value", "--ntasks=11 --overcommit --new value"),
        ("-np 2 -x command=a -x launcher=b", "--ntasks=2"),
        ("-np 3 --host a,b --distribution=cyclic",
         "--ntasks=3 --distribution=cyclic --nodelist=a,b,a --distribution=arbitrary"),
        ("-np 3 --host a,b", "--ntasks=3 --nodelist=a,a,b --distribution=arbitrary"),
        ("--host a:2,b:1", "--ntasks=3 --nodelist=a,a,b --distribution=arbitrary"),
        ("--host 'a:2, b:1,\xa0c'", "--ntasks=4 --nodelist=a,a,b,c --distribution=arbitrary"),
        ("-np 4 --host a:1,b:1", "--ntasks=4 --nodelist=a,b,a,b --distribution=arbitrary"),
    ],
)
def test_slurm_allocation_uses_srun(machine, arguments, translation):
    machine.add("ompi", "orterun", link="mpirun")
    machine.add("slurm", "srun")
    allocation = {"SLURM_JOB_ID": "1", "SLURM_JOB_CPUS_PER_NODE": "4(x2),2"}
    job = machine.oshrun(f"{arguments} program", **allocation)
    always = "--mpi=pmix --export=ALL --kill-on-bad-exit=1"
    assert job.ok().out == f"slurm {always} {translation} program\n"


@pytest.mark.parametrize("text, places", [
    ("a slots=0\nb slots=2\nc slots=2\n", "b,b,c,c"),
    ("a max_slots=1\nb max_slots=3\n", "a,b,b,b"),
    ("a slots=1 max-slots=1\nb slots=1\n", "a,b,b,b"),
    *((form.format("a", "b"), "a,a,b,b") for form in SAVED.values()),
    ("a:1\nb cpu=3\n", "a,b,b,b"),
    ("a max_slots=3\n", None),
    ("a slots=0\n", None),
])
def test_srun_heeds_the_host_file(machine, text, places, tmp_path):
    machine.add("slurm", "srun")
    (tmp_path / "hosts").write_bytes(text.encode())
    job = machine.oshrun(f"--hostfile {tmp_path}/hosts -np 4 program", SLURM_JOB_ID="1")
    assert f" --nodelist={places} " in job.out if places else job.status == 2 and "slot" in job.err


def test_a_latin_1_comment_hides_no_host_and_the_locale_stays(machine, tmp_path):
    machine.add("slurm", "srun")
    (machine.folder("slurm") / "srun").write_text('#!/bin/sh\necho "$LC_ALL" "$@"\n')
    (tmp_path / "hosts").write_bytes(b"a slots=2 # r\xe9serv\xe9\nb slots=1\n")
    job = machine.oshrun(f"--hostfile {tmp_path}/hosts program", SLURM_JOB_ID="1", LC_ALL="C.UTF-8")
    assert job.ok().out.startswith("C.UTF-8 ") and " --nodelist=a,a,b " in job.out


def test_an_invisible_character_in_a_host_file_is_reported(machine, tmp_path):
    machine.add("ompi", "orterun", link="mpirun")
    (tmp_path / "hosts").write_bytes("a\nb\u200b slots=2\n".encode())
    job = machine.oshrun(f"--hostfile {tmp_path}/hosts program")
    assert job.status == 2 and "not ASCII" in job.err and "slots=2" in job.err


@pytest.mark.parametrize("launcher", ["srun", "mpiexec.hydra"])
def test_only_mpirun_picks_hosts_from_a_host_file(machine, launcher, tmp_path):
    machine.add("other", launcher)
    (tmp_path / "hosts").write_text("a slots=2\nb slots=2\n")
    job = machine.oshrun(f"--hostfile {tmp_path}/hosts --host b:2 -np 2 program", SLURM_JOB_ID="1")
    assert (job.status, job.out) == (2, "") and "only one of the two" in job.err


def test_the_name_of_a_variable_is_never_executed(machine, tmp_path):
    machine.add("slurm", "srun")
    job = machine.oshrun(f"-x 'PATH[$(: >{tmp_path}/run)]=1' -np 2 program", SLURM_JOB_ID="1")
    assert job.status == 2 and "not the name" in job.err and not (tmp_path / "run").exists()


@pytest.mark.parametrize("offered, chosen", [("none pmi2", "pmi2"), ("pmi2 pmix_v4", "pmix")])
def test_srun_gets_the_best_plugin_that_it_has(machine, offered, chosen):
    machine.add("slurm", "srun")
    srun = machine.folder("slurm") / "srun"
    srun.write_text(f'#!/bin/sh\n[ "$1" = --mpi=list ] && echo {offered} >&2 || echo "$1"\n')
    assert machine.oshrun("-np 2 program", SLURM_JOB_ID="1").ok().out == f"--mpi={chosen}\n"


def test_srun_is_left_alone_outside_an_allocation_or_on_request(machine):
    machine.add("slurm", "srun")
    machine.add("ompi", "orterun", link="mpirun")
    assert machine.oshrun("-np 1 a").ok().out.startswith("ompi")
    assert machine.oshrun("-np 1 a", SLURM_JOB_ID="1", ISOHEAP_LAUNCHER="mpirun").out[:4] == "ompi"
