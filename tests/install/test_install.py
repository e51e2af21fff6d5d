"""Each way to install the package, into a clean environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The ways differ in what they are given, not in what the compiler does, so they skip its optimiser.
QUICKLY = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}
TRACE = ROOT / "examples/traces/stalled_solver.json.gz"
BATCHED = "6400 launches became 100"
GLIBC = {"libc", "libdl", "libm", "libpthread", "librt"}


def run(*command, cwd, **environment):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    # So no kernel was compiled by another build.
    clean["ABREAST_CACHE_DIR"] = tempfile.mkdtemp()
    result = subprocess.run(command, cwd=cwd, env=clean | environment, capture_output=True, text=True)
    shutil.rmtree(clean["ABREAST_CACHE_DIR"], ignore_errors=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def quick_start():
    blocks = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    (program,) = (block for block in blocks if "ab.concurrent()" in block)
    return program


def install_and_run_the_readme(folder, requirement, **environment):
    run(sys.executable, "-m", "venv", "clean", cwd=folder)
    run("clean/bin/pip", "install", requirement, cwd=folder, **environment)
    program = "clean/bin/python", "-c", quick_start()
    assert BATCHED in run(*program, cwd=folder)
    output = run("clean/bin/abreast", "run", "--", *program, cwd=folder)
    assert BATCHED in output
    assert "abreast: " in output
    assert "(host-sync)" in run("clean/bin/abreast", "explain", TRACE, cwd=folder)
    assert re.search("recorder +/.*/clean/.*libabreast_recorder.so", run("clean/bin/abreast", "doctor", cwd=folder))
    return run("clean/bin/pip", "freeze", cwd=folder)


def needs(library):
    """The shared libraries that it names, without their endings."""
    names = re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "-d", library, cwd=ROOT))
    return {name for name in names if not name.startswith("ld-")}


def check_what_is_installed(folder):
    """A repaired wheel is whole, and needs none of the build's libraries."""
    assert set(re.findall(r"^[\w-]+", run("clean/bin/pip", "freeze", cwd=folder), re.MULTILINE)) == {"abreast", "numpy"}
    (package,) = folder.glob("clean/lib/*/site-packages/abreast")
    for name in "py.typed", "_core.pyi", "_boot/sitecustomize.py", "_shortcut.cpython*.so":
        assert any(package.glob(name)), name
    (record,) = package.parent.glob("abreast-*/RECORD")
    assert all(line.startswith(("abreast/", "abreast-", "abreast.libs/", "../")) for line in record.read_text().split())

    (bindings,) = package.glob("_core*.so")
    bundled = {each.name.partition(".so")[0] for each in package.parent.glob("abreast.libs/*")}
    assert any(name.startswith("libdw-") for name in needs(bindings)), "The LGPL lets users replace it."
    assert needs(bindings) - bundled <= GLIBC | {"libz", "libgcc_s", "libstdc++"}
    assert b"cuda-wheels" not in bindings.read_bytes()

    # These two are loaded into other programs, whose own libraries must not meet ours.
    gate, recorder = package / "libabreast_gate.so", package / "libabreast_recorder.so"
    assert needs(gate) <= GLIBC
    assert needs(recorder) <= GLIBC | {"libgcc_s"}
    maps = run("cat", "/proc/self/maps", cwd=folder, LD_PRELOAD=f"{gate}:{recorder}", LD_BIND_NOW="1")
    assert gate.name in maps
    assert recorder.name in maps
    return package


@pytest.fixture(scope="module")
def source(tmp_path_factory):
    """A repository of what is here now, committed or not."""
    copy = tmp_path_factory.mktemp("source")
    for name in run("git", "ls-files", "--cached", "--others", "--exclude-standard", cwd=ROOT).splitlines():
        if (ROOT / name).exists():
            (copy / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(ROOT / name, copy / name)
    run("git", "init", cwd=copy)
    run("git", "add", ".", cwd=copy)
    run("git", "-c", "user.name=test", "-c", "user.email=test@example.invalid", "commit", "-m", "All", cwd=copy)
    return copy


@pytest.fixture(scope="module")
def from_the_sdist(source, tmp_path_factory):
    """The wheel that pip builds when it installs the sdist, here with the toolkit hidden."""
    folder = tmp_path_factory.mktemp("sdist")
    run(sys.executable, "-m", "build", "--sdist", "--outdir", folder, cwd=source)
    command = [sys.executable, "-m", "pip", "wheel", "--verbose", "--no-deps", *folder.glob("*.tar.gz")]
    assert "fetching NVIDIA's wheels" in run(
        *command, cwd=folder, CMAKE_ARGS="-DABREAST_USE_CUDA_TOOLKIT=OFF", **QUICKLY
    )
    (wheel,) = folder.glob("*.whl")
    return wheel


def test_the_sdist(from_the_sdist, tmp_path):
    install_and_run_the_readme(tmp_path, from_the_sdist)


def test_a_repaired_wheel_needs_none_of_the_builds_libraries(from_the_sdist, tmp_path):
    tools = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    run("auditwheel", "repair", from_the_sdist, cwd=tmp_path, PATH=tools)
    (wheel,) = tmp_path.glob("wheelhouse/*.whl")
    install_and_run_the_readme(tmp_path, wheel)
    check_what_is_installed(tmp_path)


def test_a_git_address_with_both_cuda_extras(source, tmp_path):
    installed = install_and_run_the_readme(tmp_path, f"abreast[cuda,cuda12] @ git+file://localhost{source}", **QUICKLY)
    assert "nvidia-cuda-nvrtc==" in installed
    assert "nvidia-cuda-nvrtc-cu12==" in installed
    found = run("clean/bin/python", "-c", "import abreast; print(abreast._core.find_nvrtc())", cwd=tmp_path)
    assert found.startswith(str(tmp_path.resolve() / "clean"))
    assert found.endswith("libnvrtc.so.13\n")
    assert re.search("CUPTI +/.*/clean/", run("clean/bin/abreast", "doctor", cwd=tmp_path))


@pytest.fixture(scope="module")
def released(tmp_path_factory):
    """A folder whose environment has the wheel that scripts/release.sh names, and has run the README's examples."""
    if "ABREAST_WHEEL" not in os.environ:
        pytest.skip("scripts/release.sh runs it on each wheel.")
    folder = tmp_path_factory.mktemp("released")
    install_and_run_the_readme(folder, os.environ["ABREAST_WHEEL"])
    return folder


def test_a_released_wheel_stands_alone(released):
    package = check_what_is_installed(released)
    assert any(package.glob("licenses/elfutils/*LGPL*"))
    for library in [*package.glob("*.so"), *package.parent.glob("abreast.libs/*")]:
        folders = re.findall(r"R(?:UN)?PATH.*\[(.*)\]", run("readelf", "-d", library, cwd=released))
        assert all(each.startswith("$ORIGIN") for line in folders for each in line.split(":")), library
    for module in package.glob("_*.so"):
        exported = run("nm", "--dynamic", "--defined-only", module, cwd=released).split()[2::3]
        assert exported == [f"PyInit_{module.name.partition('.')[0]}"]


def test_a_released_wheel_runs_on_the_oldest_glibc_behind_the_gate(released):
    toolchain = Path(os.environ["ABREAST_TOOLCHAIN"])
    glibc = toolchain / "x86_64-conda-linux-gnu/sysroot/lib64"
    (package,) = released.glob("clean/lib/*/site-packages/abreast")
    environment = {
        "LD_PRELOAD": f"{package}/libabreast_gate.so:{package}/libabreast_recorder.so",
        "LD_BIND_NOW": "1",
        "ABREAST_DEVICE": "cpu",
        "ABREAST_CXX": str(toolchain / "bin/x86_64-conda-linux-gnu-g++"),
    }
    python = glibc / "ld-linux-x86-64.so.2", "--library-path", f"{glibc}:{toolchain}/lib", released / "clean/bin/python"
    program = f"{quick_start()}\nimport abreast._shortcut, os\nprint(os.confstr('CS_GNU_LIBC_VERSION'))"
    assert f"{BATCHED}\nglibc 2.28\n" in run(*python, "-c", program, cwd=released, **environment)
    assert "(host-sync)" in run(*python, "-m", "abreast", "explain", TRACE, cwd=released, **environment)
    # It waits on the steady clock, which this glibc has no call for.
    assert "kernels overlap" in run(*python, "-m", "abreast", "doctor", cwd=released, **environment)


def test_a_released_wheel_passes_the_tests_of_threads_and_errors(released, tmp_path):
    """They lean most on the C++ library, which is another one in a release."""
    run(sys.executable, "-m", "venv", "clean", cwd=tmp_path)
    run("clean/bin/pip", "install", os.environ["ABREAST_WHEEL"], "hypothesis", "pytest", "pytest-timeout", cwd=tmp_path)
    run("clean/bin/pytest", "-q", ROOT / "tests/python/test_tasks.py", cwd=tmp_path, ABREAST_DEVICE="cpu")
