"""Our declarations beside the real headers, and the example under the real compilers."""

import re
import shlex
import shutil

import pytest
from gpu.drivers import NO_REAL_GPU, STAND_IN, compiler, link_flags
from harness import PREFIX, ROOT, SCRATCH, TESTS, build, execute, run

EXAMPLE = ROOT / "examples" / "gpu_stencil.cu"
OSHCXX = PREFIX / "bin" / "oshc++"


def real_header(driver):
    """The flags that include it."""
    if driver == "hip":
        root = compiler("hipcc").resolve().parent.parent
        return ["-D__HIP_PLATFORM_AMD__", "-idirafter", root / "include", "-include",
                "hip/hip_runtime_api.h"]
    steps = execute([compiler("nvcc"), "--dryrun", "-E", EXAMPLE]).ok().err
    folders = re.search(r"^#\$ INCLUDES=(.*)", steps, re.M)
    return [*shlex.split(folders[1] if folders else ""), "-include", "cuda.h"]


def check_declarations(driver, root=ROOT):
    command = ["cc", "-fsyntax-only", *real_header(driver), f"-DCHECK_{driver.upper()}"]
    return execute([*command, root / "tests/gpu/declarations.c"])


@pytest.mark.parametrize("driver", ["cuda", "hip"])
@pytest.mark.gpu_toolkit
def test_the_library_and_the_stand_in_declare_what_the_real_header_does(driver):
    check_declarations(driver).ok()
    execute(["cc", "-fsyntax-only", *real_header(driver), STAND_IN / f"{driver}.c"]).ok()


@pytest.mark.parametrize(
    "driver, right, wrong",
    [
        ("cuda", "cuMemHostRegister_v2,", "cuMemHostRegister,"),
        ("cuda", "DEVICEMAP, 2", "DEVICEMAP, 4"),
        ("hip", "size_t bytes", "unsigned bytes"),
    ],
)
@pytest.mark.gpu_toolkit
def test_a_wrong_declaration_would_be_noticed(driver, right, wrong, tmp_path):
    shutil.copytree(TESTS / "gpu", tmp_path / "tests/gpu")
    header = shutil.copytree(ROOT / "heap/device", tmp_path / "heap/device") / f"{driver}_calls.h"
    header.write_text(header.read_text().replace(right, wrong))
    assert "static assertion failed" in check_declarations(driver, tmp_path).err


def assert_it_says_there_is_no_gpu(program):
    result = run(program, "alone", env=NO_REAL_GPU)
    assert result.status == 1 and "gpu_stencil: PE 0: " in result.err, result.err


@pytest.mark.gpu_toolkit
def test_nvcc_builds_the_example(tmp_path):
    strict = ["-Werror", "all-warnings", "-Xcompiler", "-Wall,-Wextra,-Werror"]
    words = ["-O2", "-ccbin", OSHCXX, *strict, EXAMPLE, "-o", tmp_path / "example"]
    execute([compiler("nvcc"), *words], timeout=300).ok()
    assert_it_says_there_is_no_gpu(tmp_path / "example")


@pytest.mark.gpu_toolkit
def test_hipcc_builds_the_example(tmp_path):
    flags = [execute([OSHCXX, f"--showme:{step}"]).ok().out for step in ("compile", "link")]
    words = ["-O2", "--offload-arch=gfx90a", "-Wall", "-Wextra", "-Werror", EXAMPLE]
    words += [*shlex.split(" ".join(flags)), "-o", tmp_path / "example"]
    execute([compiler("hipcc"), *words], timeout=300).ok()
    assert_it_says_there_is_no_gpu(tmp_path / "example")


@pytest.fixture(scope="module")
def emulated():
    """The example, with its kernel run by the CPU at the stand-in's device addresses."""
    source = SCRATCH / "gpu_stencil.cpp"
    source.write_text(re.sub(r"(\w+)<<<(.*?)>>>\(", r"launch(\1, \2, ", EXAMPLE.read_text()))
    return build(source, f"-I{STAND_IN}", *link_flags("cuda"), wrapper="oshc++")


@pytest.mark.parametrize(
    "layout, side, env",
    [("alone", 37, {}), ("3", 37, {}), ("2+1", 37, {}), ("3", 1, {}),
     ("2+1", 5, {"ISOHEAP_CHECK": "1"})],
)
def test_the_example_verifies_both_methods(emulated, layout, side, env):
    result = run(emulated, layout, side, env=env).ok()
    assert re.findall(r"PEs, (.*): .* (\w+)\n", result.out) == [
        ("in place", "verified"),
        ("staged", "verified"),
    ]
    assert result.messages == []


def test_the_example_refuses_bad_sizes(emulated):
    for arguments in (["0"], ["12x"], [""], ["9" * 30], ["5", "5"]):
        result = run(emulated, "alone", *arguments)
        assert result.status == 2 and result.err.startswith("usage: gpu_stencil ")
