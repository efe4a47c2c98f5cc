"""Builds the stand-in drivers, and finds the real tools and headers."""

import functools
import os
import shutil
from pathlib import Path

import pytest
from harness import ROOT, SCRATCH, TESTS, build, execute

STAND_IN = TESTS / "gpu" / "stand_in"
LIBRARIES = {"cuda": "libcuda.so.1", "hip": "libamdhip64.so.6"}
CONDA_CUDA = Path(os.environ.get("ISOHEAP_TEST_CUDA", ROOT / ".deps" / "cuda"))

# A real driver on this machine must find nothing.
NO_REAL_GPU = {"CUDA_VISIBLE_DEVICES": "-1", "HIP_VISIBLE_DEVICES": "-1"}


@functools.lru_cache(maxsize=None)
def _stand_in(driver, name):
    library = SCRATCH / f"stand-in-{name}" / name
    library.parent.mkdir()
    flags = ["-O1", "-g", "-Wall", "-Wextra", "-Werror", "-shared", "-fPIC", f"-Wl,-soname,{name}"]
    execute(["cc", *flags, STAND_IN / "core.c", STAND_IN / f"{driver}.c", "-o", library]).ok()
    return library


def stand_in(driver, name=None):
    """The library's path, in a folder of its own."""
    return _stand_in(driver, name or LIBRARIES[driver])


def link_flags(driver):
    return stand_in(driver), f"-Wl,--disable-new-dtags,-rpath,{stand_in(driver).parent}"


def linked(source, driver):
    return build(source, *link_flags(driver))


def installed(*libraries):
    """An environment in which the loader finds these before any real driver."""
    folders = [str(library.parent) for library in libraries]
    folders += filter(None, [os.environ.get("LD_LIBRARY_PATH")])
    return {**NO_REAL_GPU, "LD_LIBRARY_PATH": ":".join(folders)}


def compiler(name):
    found = shutil.which(name) or shutil.which(name, path=CONDA_CUDA / "bin")
    if not found:
        pytest.skip(f"{name} is missing: scripts/test --gpu installs it, nvcc through micromamba")
    return Path(found)
