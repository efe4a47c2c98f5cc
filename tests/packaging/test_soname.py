"""The soname changes whenever the layouts and constants that programs compile in do.

A file here that is named after the soname lists them, as they are on every 64-bit Linux.
"""

import re
import shutil

import pytest
from harness import PREFIX, TESTS, execute

STRUCT = re.compile(r"^(?:typedef struct|(struct \w+)) \{(.*?)^\} ?(\w*);", re.M | re.S)
MEMBER = re.compile(r"(\w+)(?:\)\(.*\)|\[.*\])?;")
DATUM = re.compile(r"^extern ISOHEAP_EXPORT .*?(\w+)(?:\[.*\])?;", re.M)
CONSTANT = re.compile(r"^#define (SHMEMX?_\w+) ", re.M)
# The loader need not tell releases apart.
VERSIONS = {"SHMEM_MAJOR_VERSION", "SHMEM_MINOR_VERSION", "SHMEM_VENDOR_STRING"}


def soname(library):
    (path,) = PREFIX.glob(f"lib*/**/{library}.so")
    return re.search(r"soname: \[(.*)\]", execute(["readelf", "--dynamic", path]).ok().out)[1]


def expressions(header):
    header = re.sub(r"/\*.*?\*/", "", header, flags=re.S)
    for tag, body, alias in STRUCT.findall(header):
        name = tag or alias
        yield f"sizeof({name})"
        for member in MEMBER.findall(body):
            yield f"offsetof({name}, {member})"
            yield f"sizeof((({name} *)0)->{member})"
    yield from (f"sizeof {name}" for name in DATUM.findall(header))
    yield from (name for name in CONSTANT.findall(header) if name not in VERSIONS)


def compiled_in(include, scratch):
    """A line for each value that a program takes from the headers in a folder."""
    texts = [text for path in include.rglob("*.h") for text in expressions(path.read_text())]
    prints = [f'printf("{text} = %ld\\n", (long)({text}));' for text in texts]
    source = ["#include <shmemx.h>", "#include <stdio.h>", "int main(void) {", *prints, "}"]
    (scratch / "values.c").write_text("\n".join(source))
    execute(["cc", "-I", include, "values.c"], cwd=scratch).ok()
    return set(execute([scratch / "a.out"]).ok().out.splitlines())


def recorded():
    record = TESTS / "packaging" / f"{soname('libisoheap')}.txt"
    return set(record.read_text().splitlines() if record.exists() else [])


def test_what_programs_compile_in_is_fixed_for_a_soname(tmp_path):
    name, values = soname("libisoheap"), compiled_in(PREFIX / "include", tmp_path)
    if broken := recorded() - values:
        pytest.fail("\n".join([f"raise soversion in meson.build, and delete {name}.txt; "
                               "existing binaries rely on:", *sorted(broken)]))
    if new := values - recorded():
        pytest.fail("\n".join([f"add to tests/packaging/{name}.txt:", *sorted(new)]))


@pytest.mark.parametrize("header, old, new", [
    ("isoheap/fast_table.h", "int n_pes;\n    int my_pe;", "int my_pe;\n    int n_pes;"),
    ("isoheap/fast_table.h", "int all_mapped;", "long all_mapped;"),
    ("isoheap/fast_table.h", "define ISOHEAP_INLINE_CONTEXTS ", "define ISOHEAP_INLINE_CONTEXTS 1"),
    ("isoheap/deprecated.h", "define SHMEM_SYNC_SIZE ", "define SHMEM_SYNC_SIZE 1"),
], ids=["order", "width", "array", "constant"])
def test_a_change_would_be_noticed(header, old, new, tmp_path):
    include = shutil.copytree(PREFIX / "include", tmp_path / "include")
    (include / header).write_text((include / header).read_text().replace(old, new))
    assert recorded() - compiled_in(include, tmp_path)


def test_the_race_library_is_renamed_with_the_one_that_it_loads():
    assert soname("libisoheap_race") == soname("libisoheap").replace("isoheap", "isoheap_race")
