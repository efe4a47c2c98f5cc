"""isoheap-info: its settings, its survey of the machine, and its arguments."""

import re

import pytest

from harness import PREFIX, ROOT, execute

SEGMENT_KINDS = ["memfd", "posix", "sysv", "file", "ucx"]


def info(*args, **env):
    return execute([PREFIX / "bin" / "isoheap-info", *args], env=env, timeout=30)


def section(text, title):
    """The lines under a heading of the survey, each split after its first word."""
    body = re.search(rf"^  {title}:\n((?:    .*\n)*)", text, re.M)[1]
    return [line.split(maxsplit=1) for line in body.splitlines()]


@pytest.fixture(scope="module")
def plain():
    result = info().ok()
    assert result.err == ""
    return result.out


def test_it_gives_the_versions(plain):
    assert re.match(r"Isoheap \d+\.\d+\.\d+, OpenSHMEM 1\.6\n", plain)
    for library in ("PMIx", "UCX", "hwloc", "libsodium"):
        assert re.search(rf"^  {library}: .*\d+\.\d+", plain, re.M)
    assert info("--version").ok().out == plain.splitlines(keepends=True)[0]


def test_it_lists_every_setting_with_its_default_and_meaning(plain):
    listed = dict(re.findall(r"^  ([A-Z_]+) \(.+; default (.+)\)\n      \w.+\.$", plain, re.M))
    declared = re.findall(r"^    ISO_SET_(\w+)", (ROOT / "base/settings.h").read_text(), re.M)
    assert sorted(name.split("_", 1)[1] for name in listed) == sorted(declared)
    assert {"SHMEM_SYMMETRIC_SIZE", "SHMEM_VERSION", "SHMEM_INFO", "SHMEM_DEBUG"} <= set(listed)
    assert (listed["ISOHEAP_CHECK"], listed["ISOHEAP_PROFILE"]) == ("0", "unset")
    assert "Also spelled SMA_SYMMETRIC_SIZE." in plain


def test_it_surveys_the_machine(plain):
    assert re.search(r"Default capacity: [\d.]+ [MGT]iB", plain)
    kinds = dict(section(plain, "Segment kinds and page sizes"))
    assert list(kinds) == SEGMENT_KINDS
    assert re.match(r"yes, with pages of \d+ KiB", kinds["memfd"])
    for link, transports in {"ucx": {"self", "sysv"}, "tcp": {"unix", "tcp"}}.items():
        lines = section(plain, f"Transports of the {link} link")
        assert transports <= {line[0].split("/")[0] for line in lines}


def test_it_finds_the_launchers_on_path(tmp_path):
    (tmp_path / "prterun").touch(0o755)
    (tmp_path / "srun").touch(0o644)
    (tmp_path / "mpirun").mkdir()
    assert dict(section(info(PATH=f"{tmp_path}/missing::{tmp_path}").ok().out, "Launchers")) == {
        "mpirun": "not on PATH",
        "mpirun.openmpi": "not on PATH",
        "prterun": str(tmp_path / "prterun"),
        "srun": "not on PATH",
    }


def test_it_says_why_a_segment_kind_is_unusable(tmp_path):
    out = info(ISOHEAP_SEGMENT_DIR=str(tmp_path / "missing")).ok().out
    kinds = dict(section(out, "Segment kinds and page sizes"))
    assert kinds["file"].startswith("no: ") and "No such file or directory" in kinds["file"]
    assert kinds["memfd"].startswith("yes")
    assert f"Set now: ISOHEAP_SEGMENT_DIR={tmp_path}/missing\n" in out


def test_it_goes_on_without_a_transport():
    out = info(UCX_TLS="nonesuch").ok().out
    assert section(out, "Transports of the ucx link")[0][0] == "none:"
    assert section(out, "Launchers")


def test_a_bad_setting_fails_but_the_list_still_appears():
    result = info(ISOHEAP_SEGMENT="floppy")
    assert result.status == 1
    assert "ISOHEAP_SEGMENT=floppy: not a known value; give auto, memfd" in result.err
    assert "ISOHEAP_SEGMENT (auto, " in result.out


def test_a_misspelt_setting_gets_a_suggestion():
    (warning,) = info(ISOHEAP_PROFIL="run.html").ok().messages
    assert "ISOHEAP_PROFIL is not a setting; the nearest is ISOHEAP_PROFILE" in warning


@pytest.mark.parametrize("option", ["--help", "-h"])
def test_help(option):
    result = info(option).ok()
    assert result.out.startswith("usage: isoheap-info") and result.err == ""


@pytest.mark.parametrize(
    "args, culprit",
    [(["--all"], "--all"), (["--all", "--version"], "--all"), (["--version", "now"], "now")],
)
def test_a_bad_argument_is_named(args, culprit):
    result = info(*args)
    assert (result.status, result.out) == (2, "")
    assert result.err.startswith(f"isoheap-info: unexpected argument {culprit}\nusage: ")
