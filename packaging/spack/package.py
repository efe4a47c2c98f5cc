"""A Spack recipe. docs/tools.md says how to use it."""

# flake8: noqa: F403, F405
# mypy: ignore-errors
from spack.package import *
from spack_repo.builtin.build_systems.meson import MesonPackage


class Isoheap(MesonPackage):
    """An OpenSHMEM 1.6 library for Linux."""

    has_code = False  # it is built from a checkout, by spack dev-build

    license("BSD-3-Clause")

    version("0.3.0")

    variant("fortran", default=True, description="Build the Fortran bindings")

    requires("platform=linux")
    requires("%fortran=gcc", when="+fortran")

    depends_on("c", type="build")
    depends_on("fortran", type="build", when="+fortran")
    depends_on("meson@1.0:", type="build")
    depends_on("pkgconfig", type="build")
    depends_on("python@3:", type="build")
    depends_on("hwloc@2:")
    depends_on("libsodium@1.0.12:")
    depends_on("elfutils")
    depends_on("libfabric@1.11:")
    depends_on("pmix@3.2:")
    depends_on("ucx@1.13:")

    def meson_args(self) -> list[str]:
        return ["-Dfortran=" + ("enabled" if self.spec.satisfies("+fortran") else "disabled")]
