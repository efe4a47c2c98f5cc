"""Builds the Fortran test programs."""

import functools
import tempfile
from pathlib import Path

import pytest
from harness import PREFIX, SCRATCH, TESTS, execute

HERE = TESTS / "fortran"
OSHFORT = PREFIX / "bin" / "oshfort"
STRICT = ("-O2", "-Wall", "-Werror")

needs_fortran = pytest.mark.skipif(
    not list(PREFIX.rglob("libisoheap_fortran.a")), reason="Isoheap was built without Fortran"
)


@functools.lru_cache(maxsize=None)
def build(source, *flags):
    """Compiles one file with the module of checks, once for each set of flags."""
    folder = Path(tempfile.mkdtemp(dir=SCRATCH))
    program = folder / Path(source).stem
    sources = [HERE / "checks.f90", HERE / source]
    execute([OSHFORT, "-g", *sources, *flags, "-o", program], cwd=folder).ok()
    return program
