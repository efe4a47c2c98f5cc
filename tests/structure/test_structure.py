"""Guards the direction of includes."""

import re

from harness import PREFIX, ROOT, execute

TOPS = ["base", "heap", "transport", "runtime"]
MAY_INCLUDE = {
    "base": set(),
    "heap": {"base"},
    "transport": {"base"},
    "transport/ofi": {"base", "transport"},
    "transport/tcp": {"base", "transport"},
    "transport/ucx": {"base", "transport"},
    "runtime/boot": {"base"},
    "runtime/topo": {"base"},
    "runtime/comm": {"base", "heap", "transport"},
    "runtime/coll": {"base", "runtime/comm"},
    "runtime/events": {"base", "runtime/comm", "runtime/coll"},
    "runtime/inspect": {"base", "heap", "runtime/comm", "runtime/coll", "runtime/events"},
    "runtime/exit": {"base", "heap", "runtime/boot", "runtime/comm", "runtime/coll"},
    "runtime/api": {"base", "runtime/comm", "runtime/coll", "runtime/events", "runtime/job"},
}
MAY_INCLUDE["runtime/job"] = set(MAY_INCLUDE) - {"runtime/api", "runtime/inspect"}
SOLE_USER = {"pmix": "runtime/boot/pmix", "hwloc": "runtime/topo", "sodium": "transport/tcp"}
SOLE_USER["elfutils"] = "base"
SOLE_USER["rdma"] = "transport/ofi"
SOLE_USER.update(dict.fromkeys(["ucp", "uct", "ucs", "ucm"], "transport/ucx"))


def module_of(path):
    parts = path.split("/")
    return "/".join(parts[:2]) if len(parts) > 2 and parts[0] != "heap" else parts[0]


def sources():
    found = [
        (str(path.relative_to(ROOT)), path.read_text())
        for top in TOPS
        for path in (ROOT / top).rglob("*")
        if {".c", ".h"} & set(path.suffixes)
    ]
    assert {module_of(name) for name, _ in found} == set(MAY_INCLUDE)
    return found


def test_includes_point_one_way():
    for name, text in sources():
        used = {module_of(header) for header in re.findall(r'#include "(.*)"', text)}
        if name == "transport/links.c":  # the one place that names the drivers
            used = {module for module in used if not module.startswith("transport/")}
        assert used <= {module_of(name), *MAY_INCLUDE[module_of(name)]}, name


def naming(pattern):
    """The files that have a match, in their code or their comments."""
    found = {name for name, text in sources() if re.search(pattern, text)}
    assert found, f"nothing matches {pattern}, so the rule guards nothing"
    return found


def outside(names, *owners):
    return {name for name in names if not name.startswith(owners)}


def test_only_comm_and_the_wiring_know_the_transport():
    users = naming(r'#include "transport/|\b(iso_net|ISO_NET)_')
    assert not outside(users, "transport/", "runtime/comm/", "runtime/job/network")


def test_only_the_ucx_link_knows_ucx_and_it_knows_only_the_link_interface():
    assert not outside(naming(r"\b(ucp|ucs|UCP|UCS)_\w"), "transport/ucx/")
    assert not outside(naming(r"\biso_ucx"), "transport/ucx/", "transport/links.c")
    for name, text in sources():
        if name.startswith(("transport/ucx/", "transport/tcp/", "transport/ofi/")):
            used = set(re.findall(r'#include "transport/(\w+\.h)"', text))
            assert used <= {"link.h", "allocate.h", "host.h", "motion.h", "site.h"}, name


def test_only_its_folder_and_the_list_know_a_launcher():
    users = naming(r"boot/pmix/|\biso_pmix_|\bPMIx_[A-Z]")
    assert not outside(users, "runtime/boot/pmix/", "runtime/boot/boot.c", "runtime/boot/launcher.")


def test_the_transport_waits_only_for_its_own_locks():
    waiters = naming(r"\b(iso_backoff_step|iso_nap|sched_yield)\(")
    locks = {f"transport/{name}.c" for name in ("biased_lock", "engine", "net", "progress")}
    assert waiters - outside(waiters, "transport/") == locks


def test_only_the_job_writes_the_facts():
    assert not outside(naming("iso_writable_facts"), "runtime/job/", "runtime/comm/facts.")


def test_a_listener_is_known_only_to_its_folder_and_the_list():
    folders = [path.name for path in (ROOT / "runtime/inspect").iterdir() if path.is_dir()]
    assert {"check", "profile", "race"} <= set(folders)
    for folder in folders:
        home = f"runtime/inspect/{folder}/"
        users = naming(rf"{home}|\biso_{folder}|\bISO_SET_{folder.upper()}\b")
        assert outside(users, home, "base/settings.") == {"runtime/inspect/listeners.c"}, folder


def test_only_entry_points_and_the_life_cycle_announce_events():
    users = naming(r"\biso_event_(before|after)\(")
    assert not outside(users, "runtime/events/", "runtime/api/", "runtime/job/")


WORKAROUNDS = {
    "ucx.conf": "transport/site.",
    r"_print_info\(": "transport/ucx/resources.",
    "/proc/thread-self/fd\"": "transport/ucx/sockets.",
    "feholdexcept": "transport/ucx/call.",
    "PMIx_Initialized": "runtime/boot/pmix/open_mpi.",
    "PMIx_(Fence|Lookup)_nb": "runtime/boot/pmix/absence.",
    r"PMIx_Finalize\(": "runtime/boot/pmix/disconnect.",
    r"PMIx_(Publish|Lookup|Unpublish)\(": "runtime/boot/pmix/names.",
    "cmd=response_to_init": "runtime/boot/pmi/relay.",
    'next_function."pthread_create"': "runtime/exit/thread_stacks.",
    "fexecve": "runtime/job/sudden_exit.",
    "HOSTS_COMPARED": "runtime/job/addresses.",
    "pthread_setattr_default_np": "base/default_stack.",
    "/proc/self/task": "base/parked.",
    "SYS_mremap": "heap/remap.",
    '"_Fork"\\)': "heap/raw_fork.",
    "slot_called_at": "heap/call_sites.",
    "SYS_mlockall": "heap/locking.",
    "_IO_list": "runtime/exit/streams.",
}


def test_each_workaround_is_in_one_file_that_says_when_it_can_go():
    for mark, home in WORKAROUNDS.items():
        assert not outside(naming(mark), home), mark
        header = (ROOT / f"{home}h").read_text().replace("\n * ", " ")
        assert "A workaround: " in header and "It can go" in header, home


def test_the_librarys_calls_can_be_told_from_a_statically_linked_programs():
    assert naming(r"(?<!\w)(madvise|clone)\(") == {"base/own_calls.c"}
    assert not naming(r"\bMAP_FIXED\b") & naming(r"\bmmap\(")


def test_each_outside_library_is_known_to_one_module():
    for name, text in sources():
        for library in re.findall(r"#include <(\w+)", text):
            assert name.startswith(SOLE_USER.get(library, "")), name


def test_the_library_never_calls_its_own_public_names():
    for name, text in sources():
        code = re.sub(r'/\*.*?\*/|"(\\.|[^"\\])*"|^API [^\n]*', "", text, flags=re.S | re.M)
        assert not re.findall(r"\bp?shmemx?_\w+\(", code), name


def test_the_optimiser_keeps_the_decoders_prefetches():
    (library,) = PREFIX.glob("lib*/**/libisoheap.so")
    assert re.search("prefetch|prfm", execute(["objdump", "--disassemble=iso_decode", library]).out)
