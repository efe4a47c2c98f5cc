"""Guards the direction of includes, and what programs have compiled into them."""

import re

from harness import ROOT, SCRATCH, build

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


# Released programs hold these numbers. Add a new table or constant; never change one.
FROZEN = {
    "sizeof(struct isoheap_peer)": 16,
    "offsetof(struct isoheap_peer, globals)": 8,
    "offsetof(struct isoheap_range, limits)": 8,
    "sizeof isoheap_fast_v1": 104,
    "offsetof(struct isoheap_fast_table, peers)": 0,
    "offsetof(struct isoheap_fast_table, n_pes)": 8,
    "offsetof(struct isoheap_fast_table, my_pe)": 12,
    "offsetof(struct isoheap_fast_table, heap)": 16,
    "offsetof(struct isoheap_fast_table, globals)": 56,
    "offsetof(struct isoheap_fast_table, all_mapped)": 96,
    "sizeof(shmem_team_config_t)": 4,
    "sizeof(shmem_ctx_session_config_t)": 8,
    "sizeof(shmemx_heap_info_t)": 56,
    "SHMEM_SYNC_SIZE": 16,
    "SHMEM_SYNC_VALUE": 0,
    "SHMEM_CMP_EQ": 1,
    "SHMEM_CMP_LE": 6,
    "SHMEM_SIGNAL_SET": 1,
    "SHMEM_SIGNAL_ADD": 2,
    "SHMEM_THREAD_MULTIPLE": 3,
}


def test_the_fast_table_and_constants_keep_their_layout():
    checks = [f'_Static_assert({what} == {value}, "{what}");' for what, value in FROZEN.items()]
    source = SCRATCH / "frozen.c"
    source.write_text("\n".join(["#include <shmemx.h>", *checks]))
    assert build(source, "-c").exists()
