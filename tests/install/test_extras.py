"""The wheels that each extra resolves to today, alone and beside PyTorch's pins. NVRTC and nvJitLink need no GPU."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from packaging.requirements import Requirement

tomllib = pytest.importorskip("tomllib", reason="It came with Python 3.11.")

ROOT = Path(__file__).parents[2]
BUILD = ROOT / "build/release"
EXTRAS = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]["optional-dependencies"]

# An extra, and the versions of NVRTC, the runtime, CUPTI, cuBLAS and nvJitLink that a PyTorch wheel pins.
PINNED = ("cuda-nvrtc", "cuda-runtime", "cuda-cupti", "cublas", "nvjitlink")
SETS = {
    "cuda": ("cuda", ()),
    "cuda12": ("cuda12", ()),
    "torch2.4": ("cuda12", ("12.1.105", "12.1.105", "12.1.105", "12.1.3.1")),
    "torch2.6": ("cuda12", ("12.4.127", "12.4.127", "12.4.127", "12.4.5.8", "12.4.127")),
    "torch2.8": ("cuda12", ("12.8.93", "12.8.90", "12.8.90", "12.8.4.1", "12.8.93")),
    "torch2.11": ("cuda", ("13.0.88", "13.0.96", "13.0.85", "13.1.0.3", "13.0.88")),
}


def run(*command, **environment):
    result = subprocess.run(command, env=os.environ | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture(scope="module", params=SETS)
def nvidia(request, tmp_path_factory):
    """The `nvidia` folder of one set."""
    extra, versions = SETS[request.param]
    suffix = "-cu12" if extra == "cuda12" else ""
    pins = {f"nvidia-{name}{suffix}": version for name, version in zip(PINNED, versions, strict=False)}
    wanted = {each.name: each for each in map(Requirement, EXTRAS[extra])}
    for name, version in pins.items():
        assert version in wanted[name].specifier
        wanted[name] = f"{name}=={version}"
    # It is 400 MB or more, and only the newest could have lost a function.
    if pins:
        del wanted[f"nvidia-cublas{suffix}"]
    folder = tmp_path_factory.mktemp("wheels")
    print(run(sys.executable, "-m", "pip", "install", "--target", folder, *map(str, wanted.values())).splitlines()[-1])
    yield folder / "nvidia"
    shutil.rmtree(folder)


def suite(name, nvidia, *options):
    """ABREAST_CUDA_ROOT hides every toolkit."""
    run("cmake", "--build", BUILD, "--target", f"{name}_test")
    program = BUILD / f"tests/{name}/{name}_test"
    return run(program, *options, ABREAST_CUDA_ROOT=str(nvidia), ABREAST_CACHE_DIR=str(nvidia.parent / "cache"))


def test_kernels_and_headers_compile(nvidia):
    # The corpus for one GPU, since the build's own NVRTC compiles it for all.
    output = suite("compile", nvidia, "--gtest_filter=-Sm/*/75:Sm/*/8?:Sm/*/1??")
    for name in "AssemblesOrFallsBackAsListed/90", "BuildsTheProjectsOwnKernels", "RunsTensorCoreKernels":
        assert re.search(f"OK ] .*{name}", output)


def test_the_libraries_have_our_functions(nvidia):
    tests = ["*.TheRealLibrariesOpenOnce", "*.TheRealCuptiOpens"]
    if any(nvidia.glob("*/lib/libcublas.so.*")):
        tests.append("*.TheRealCublasOpens")
    output = suite("loader", nvidia, f"--gtest_filter={':'.join(tests)}")
    assert f"PASSED  ] {len(tests)} tests" in output


def test_cuptis_records_have_their_fields_where_we_read_them(nvidia, tmp_path):
    reader = (ROOT / "src/recorder/activities.cpp").read_text()
    ours = dict(re.findall(r"CUpti_Activity([A-Za-z]+)(\d*)", reader))
    fields = set(re.findall(r"\.([a-z]\w*)", reader))

    def places(versions, folders):
        """A record lacks most of these names, and prints the rest."""
        text = "#include <cupti_activity.h>\n#include <cstddef>\n#include <cstdio>\n"
        text += "template <class T> void print(const char* record) {"
        for field in fields:
            text += f"""if constexpr (requires(T t) {{ t.{field}; }})
                printf("%s.{field} %zu %zu\\n", record, offsetof(T, {field}), sizeof(T::{field}));"""
        calls = "".join(f'print<CUpti_Activity{name}{number}>("{name}");' for name, number in versions.items())
        (tmp_path / "places.cpp").write_text(f"{text} }} int main() {{ {calls} }}")
        run("c++", "-std=c++20", *(f"-I{each}" for each in folders), tmp_path / "places.cpp", "-o", tmp_path / "places")
        return set(run(tmp_path / "places").splitlines())

    # CUPTI writes the newest form of each record, which is the one in this header.
    (header,) = nvidia.glob("*/include/cupti_activity.h")
    newest = {
        name: max(re.findall(rf"}}\s*CUpti_Activity{name}(\d*)\s*;", header.read_text()), key=lambda n: int(n or 0))
        for name in ours
    }
    built_with = Path(re.search("ABREAST_CUDA_ROOT:PATH=(.*)", (BUILD / "CMakeCache.txt").read_text())[1])
    read = places(ours, [built_with / "include", built_with / "extras/CUPTI/include"])
    assert "Kernel.correlationId 92 4" in read
    moved = {line.split()[0] for line in read - places(newest, nvidia.glob("*/include"))}
    version = int(re.search(r"#define CUPTI_API_VERSION (\d+)", header.with_name("cupti_version.h").read_text())[1])
    # Fields of these names are read only from other records.
    moved -= {"Overhead.correlationId", "Context.numMultiprocessors"}
    assert moved == ({"Context.isGreenContext", "Context.parentContextId"} if version < 22 else set())
