"""What was built or written with release 0.1.0 works with this library.

The folder 0.1.0 records that release, and never changes:

    symbols.txt    its exports, as NAME@VERSION_NODE
    values.txt     the layouts and constants that programs hold, as VALUE EXPRESSION
    shmem.h        its inlined code
    profile.json   what it wrote for tests/profile/known.c on 2+1 PEs
"""

import json

import pytest
from harness import PREFIX, TESTS, build, execute, run
from support.browser import DATA, Rendered

RELEASE = TESTS / "compatibility" / "0.1.0"
SYMBOLS = (RELEASE / "symbols.txt").read_text().split()
PROFILE = json.loads((RELEASE / "profile.json").read_text())
SONAME = "libisoheap.so.0"


def library():
    (path,) = PREFIX.glob(f"lib*/**/{SONAME}")
    return path


def test_every_released_symbol_is_exported_in_its_version_node():
    listing = execute(["nm", "--dynamic", "--defined-only", library()]).ok().out
    exported = {line.split()[-1].replace("@@", "@") for line in listing.splitlines()}
    assert len(SYMBOLS) == 3640
    assert not set(SYMBOLS) - exported
    # Otherwise a newer program would start with the old library, and fail at the first call.
    assert not {name for name in exported if name.endswith("@ISOHEAP_0.1")} - set(SYMBOLS)


def test_layouts_and_constants_keep_their_values(tmp_path):
    released = (RELEASE / "values.txt").read_text().splitlines()
    expressions = [line.split(maxsplit=1)[1] for line in released]
    prints = [f'printf("%ld {text}\\n", (long)({text}));' for text in expressions]
    source = ["#include <shmemx.h>", "#include <stdio.h>", "int main(void) {", *prints, "}"]
    (tmp_path / "values.c").write_text("\n".join(source))
    assert execute([build(tmp_path / "values.c")]).ok().out.splitlines() == released


@pytest.fixture(scope="module")
def old_binary(tmp_path_factory):
    """Linked with an empty likeness of the released library, so it takes nothing from this one."""
    folder = tmp_path_factory.mktemp("released")
    names = [symbol.partition("@")[0] for symbol in SYMBOLS if "isoheap_fast_v1" not in symbol]
    functions = [f'void {name}(void) __attribute__((alias("empty")));' for name in names]
    stub = ["long isoheap_fast_v1[13];", "static void empty(void) {}", *functions]
    (folder / "stub.c").write_text("\n".join(stub))
    (folder / "stub.map").write_text("ISOHEAP_0.1 { global: *; };")
    flags = f"-shared -fPIC -Wl,-soname,{SONAME},--version-script=stub.map".split()
    execute(["cc", *flags, "stub.c", "-o", "stub.so"], cwd=folder).ok()
    flags = ["-O2", "-Wall", "-Werror", "-I", RELEASE, "-I", TESTS / "support"]
    words = [RELEASE.parent / "old_binary.c", "stub.so", f"-Wl,-rpath,{library().parent}"]
    execute(["cc", *flags, *words], cwd=folder).ok()
    return folder / "a.out"


@pytest.mark.parametrize("layout", ["alone", "3", "2+1", "3+2/cyclic"])
def test_old_binary_runs_and_keeps_its_inlined_path(old_binary, layout):
    assert run(old_binary, layout, "inlined").ok().messages == []


@pytest.mark.parametrize("layout", ["3", "2+1"])
def test_checker_sees_every_call_of_an_old_binary(old_binary, layout):
    result = run(old_binary, layout, "called", env={"ISOHEAP_CHECK": "1"})
    assert result.ok().messages == []


def shape(value, path=""):
    """Every place in a JSON value with its type. The elements of a list share one place."""
    places = {(path, type(value).__name__)}
    if isinstance(value, dict):
        places = places.union(*(shape(item, f"{path}.{key}") for key, item in value.items()))
    if isinstance(value, list):
        places = places.union(*(shape(item, f"{path}[]") for item in value))
    return places


def test_profile_keeps_every_key_of_format_1_with_its_type(tmp_path):
    run(build("profile/known.c"), "2+1", env={"ISOHEAP_PROFILE": tmp_path / "run.json"}).ok()
    profile = json.loads((tmp_path / "run.json").read_text())
    paths = {path for path, _ in shape(PROFILE)}
    assert profile["format"] == 1
    assert {place for place in shape(profile) if place[0] in paths} == shape(PROFILE)
    for name in "pes", "routines", "message_sizes":
        assert all(entry.keys() >= PROFILE[name][0].keys() for entry in profile[name])


def test_page_draws_a_released_profile(tmp_path):
    page = tmp_path / "run.html"
    run(build("profile/known.c"), "alone", env={"ISOHEAP_PROFILE": page}).ok()
    page.write_text(DATA.sub(lambda _: json.dumps(PROFILE), page.read_text("utf-8")), "utf-8")
    shown = Rendered(page)
    assert {"3 PEs", "on 2 hosts", "over 660 calls"} <= set(shown.texts("summary"))
    calls = {row[0]: row[3] for row in shown.rows("routines")}
    assert (calls["shmem_long_p"], calls["shmem_getmem"]) == ("600", "3")
    assert shown.rows("sizes")[1] == ["8 to 15 B", "624", "98%"]
    assert not any(word in " ".join(shown.texts(part)) for word in ("NaN", "undefined")
                   for part in ("summary", "findings", "routines", "sizes"))
