"""Guards the direction of includes."""

import re

from harness import ROOT

BELOW_RUNTIME = {"base", "heap", "transport"}
MAY_INCLUDE = {
    "base": set(),
    "heap": {"base"},
    "transport": {"base"},
    "runtime/boot": {"base"},
    "runtime/topo": {"base"},
    "runtime/comm": BELOW_RUNTIME,
    "runtime/coll": {*BELOW_RUNTIME, "runtime/comm"},
    "runtime/inspect": {*BELOW_RUNTIME, "runtime/comm"},
}
MAY_INCLUDE["runtime/exit"] = {*MAY_INCLUDE, "runtime/job"}
MAY_INCLUDE["runtime/job"] = set(MAY_INCLUDE)
MAY_INCLUDE["runtime/api"] = set(MAY_INCLUDE) - {"runtime/boot", "runtime/topo"}
SOLE_USER = {"pmix": "runtime/boot", "ucp": "transport", "hwloc": "runtime/topo"}


def module_of(path):
    parts = path.split("/")
    return "/".join(parts[:2]) if parts[0] == "runtime" else parts[0]


def sources():
    found = [
        (str(path.relative_to(ROOT)), path.read_text())
        for top in (*BELOW_RUNTIME, "runtime")
        for path in (ROOT / top).rglob("*")
        if {".c", ".h"} & set(path.suffixes)
    ]
    assert {module_of(name) for name, _ in found} == set(MAY_INCLUDE)
    return found


def test_includes_point_one_way():
    for name, text in sources():
        used = {module_of(header) for header in re.findall(r'#include "(.*)"', text)}
        assert used <= {module_of(name), *MAY_INCLUDE[module_of(name)]}, name


def test_each_outside_library_is_known_to_one_module():
    for name, text in sources():
        for library in re.findall(r"#include <(\w+)", text):
            assert SOLE_USER.get(library, module_of(name)) == module_of(name), name


def test_the_library_never_calls_its_own_public_names():
    for name, text in sources():
        code = re.sub(r'/\*.*?\*/|"(\\.|[^"\\])*"|^API [^\n]*', "", text, flags=re.S | re.M)
        assert not re.findall(r"\bp?shmemx?_\w+\(", code), name
