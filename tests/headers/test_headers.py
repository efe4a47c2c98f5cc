"""The installed headers compile cleanly everywhere, claim only their own names, and inline."""

import re

import pytest
from harness import PREFIX, SCRATCH, TESTS, execute, run

HEADERS = [f"{folder}{name}.h" for folder in ("", "mpp/") for name in ("shmem", "shmemx", "pshmem")]
DIALECTS = ["c99", "c11", "c17", "c++11", "c++14", "c++17", "c++20"]
STRICT = ["-Wall", "-Wextra", "-pedantic", "-Werror"]
EVERY_HEADER = "".join(f"#include <{header}>\n" for header in HEADERS)
# What the headers need from the standard library, and may therefore bring along.
BASELINE = """#include <stddef.h>
#include <stdint.h>
#ifdef __cplusplus
#include <exception>
#endif
"""

OWN_NAME = re.compile(r"p?shmemx?_|_?SHMEMX?_|isoheap_|ISOHEAP_|_[_A-Z]")
OLD_NAME = re.compile(r"p?(_my_pe|_num_pes|start_pes|shmalloc|shfree|shrealloc|shmemalign)$")


def compiler(family, dialect, *words, stdin=""):
    """Runs a wrapper, reading any source among the words in that dialect."""
    env = {"ISOHEAP_CC": family, "ISOHEAP_CXX": {"gcc": "g++", "clang": "clang++"}[family]}
    wrapper, language = ("oshc++", "c++") if "++" in dialect else ("oshcc", "c")
    command = [PREFIX / "bin" / wrapper, f"-std={dialect}", "-x", language, *words]
    return execute(command, env=env, stdin=stdin)


def check_syntax(family, dialect, text, *flags):
    # Compilers forgive much in system headers, so these must be found as ordinary ones.
    words = [*STRICT, "-I", PREFIX / "include", *flags, "-fsyntax-only", "-"]
    assert compiler(family, dialect, *words, stdin=text).ok().err == ""


def is_own(name):
    return OWN_NAME.match(name) or OLD_NAME.match(name)


@pytest.mark.parametrize("dialect", DIALECTS)
@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_headers_and_liberties_compile_cleanly(family, dialect):
    # The liberties come first, as pshmem.h takes back the macros that accept volatile flags.
    text = (TESTS / "headers" / "liberties.c").read_text() + EVERY_HEADER
    text += f'#if defined(__clang__) != {int(family == "clang")}\n#error "wrong compiler"\n#endif\n'
    for optimization in ("-O0", "-O2"):
        check_syntax(family, dialect, text, optimization)


@pytest.mark.parametrize("dialect", ["c99", "c++11"])
@pytest.mark.parametrize("header", HEADERS)
def test_each_header_stands_alone(header, dialect):
    function = "pshmem_team_my_pe" if "pshmem" in header else "shmem_team_my_pe"
    use = f"int f(void) {{ return {function}(SHMEM_TEAM_WORLD); }}\n"
    check_syntax("gcc", dialect, f"#include <{header}>\n" * 2 + use, "-O2")


def test_cxx_may_wrap_the_headers_in_extern_c():
    text = f'extern "C" {{\n{EVERY_HEADER}}}\nvoid f(int *p) {{ shmem_p(p, 1, 0); }}\n'
    check_syntax("gcc", "c++11", text, "-O2")


def test_a_macro_defined_before_the_header_may_take_a_standard_name():
    text = "#define shmem_int64_p shmem_longlong_p\n#include <shmem.h>\n"
    check_syntax("gcc", "c11", text, "-O2")


def preprocess(dialect, text, *flags):
    return compiler("gcc", dialect, "-O2", "-E", *flags, "-", stdin=text).ok().out


@pytest.mark.parametrize("dialect", ["c11", "c++11"])
def test_no_foreign_macro_is_defined(dialect):
    before, after = (
        set(re.findall(r"^#define (\w+)", preprocess(dialect, text, "-dM"), re.MULTILINE))
        for text in (BASELINE, EVERY_HEADER)
    )
    assert "SHMEM_MAJOR_VERSION" in after - before
    assert [name for name in after - before if not is_own(name)] == []


KEYWORDS = """
    alignas alignof asm auto bool break case char class const const_cast constexpr continue decltype
    default delete do double else enum extern false float for goto if inline int long namespace
    noexcept nullptr operator reinterpret_cast return short signed sizeof static static_assert
    static_cast struct switch template true typedef typename union unsigned using void volatile
    while and or xor not
""".split()


@pytest.mark.parametrize("dialect", ["c11", "c++11"])
def test_every_other_word_in_the_headers_is_free_for_the_program(dialect):
    before, after = (
        set(re.findall(r"\b[A-Za-z_]\w*", preprocess(dialect, text, "-P")))
        for text in (BASELINE, EVERY_HEADER)
    )
    words = {word for word in after - before if not is_own(word)} - set(KEYWORDS)
    assert "num_contexts" in words
    text = "".join(f"union {word} {{ int i; }}; union {word} {word};\n" for word in words | {"I"})
    check_syntax("gcc", dialect, EVERY_HEADER + text, "-O2", "-fno-builtin")


def test_configure_can_link_a_name_without_the_header():
    def links(name):
        text = f"char {name}(void);\nint main(void) {{ return {name}(); }}\n"
        return compiler("gcc", "c11", "-", "-o", SCRATCH / "conftest", stdin=text).status == 0

    present = ["shmem_init", "start_pes", "shmem_long_p", "shmem_my_pe", "shmem_wait_until",
               "shmemx_alltoallv"]
    absent = ["shmemx_team_alltoallv"]
    assert [name for name in present + absent if links(name)] == present


@pytest.mark.parametrize(
    "flags, calls", [(["-O2"], 0), (["-O2", "-DISOHEAP_NO_INLINE"], 3), (["-O0"], 3)]
)
@pytest.mark.parametrize("family", ["gcc", "clang"])
def test_scalar_operations_are_inlined_when_optimizing(family, flags, calls, tmp_path):
    program = tmp_path / "count"
    names = [f"{p}shmem_long_{name}" for p in ("", "p") for name in ("p", "g", "atomic_fetch_add")]
    words = [*flags, "-I", TESTS / "support", *(f"-Wl,--wrap={name}" for name in names)]
    compiler(family, "c11", TESTS / "headers" / "count_library_calls.c", *words, "-o", program).ok()
    assert run(program, "2").ok().out.split() == [str(calls)] * 4
    assert ("isoheap_fast" in execute(["nm", program]).ok().out) == (calls == 0)


def test_inlined_routines_link_when_clang_instruments_functions(tmp_path):
    command = [PREFIX / "bin/oshcc", "-O2", "-finstrument-functions", TESTS / "interop/ring.c"]
    execute(command, env={"ISOHEAP_CC": "clang"}, cwd=tmp_path).ok()
    assert run(tmp_path / "a.out", "2").ok().out == "ring of 2\n"
