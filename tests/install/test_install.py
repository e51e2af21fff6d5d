"""Each way to install the package, into a clean environment outside the checkout."""

import os
import re
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
# The ways differ in what they are given, not in what the compiler does, so they skip its optimiser.
QUICKLY = {"SKBUILD_CMAKE_BUILD_TYPE": "None"}


def run(*command, cwd, **environment):
    clean = {name: value for name, value in os.environ.items() if name != "PYTHONPATH"}
    result = subprocess.run(command, cwd=cwd, env=clean | environment, capture_output=True, text=True)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout + result.stderr


def install_and_run_the_readme(folder, requirement, **environment):
    run(sys.executable, "-m", "venv", "clean", cwd=folder)
    run("clean/bin/pip", "install", requirement, cwd=folder, **environment)
    (program,) = re.findall(r"```python\n(.*?)```", (ROOT / "README.md").read_text(), re.DOTALL)
    assert "6400 launches became 100" in run("clean/bin/python", "-c", program, cwd=folder)
    trace = ROOT / "examples/traces/stalled_solver.json.gz"
    assert "(host-sync)" in run("clean/bin/abreast", "explain", trace, cwd=folder)
    assert re.search("recorder +/.*/clean/.*libabreast_recorder.so", run("clean/bin/abreast", "doctor", cwd=folder))
    return run("clean/bin/pip", "freeze", cwd=folder)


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
    names = zipfile.ZipFile(wheel).namelist()
    assert {"abreast/py.typed", "abreast/_core.pyi", "abreast/libabreast_recorder.so"} <= set(names)
    assert {"abreast/libabreast_gate.so", "abreast/_boot/sitecustomize.py"} <= set(names)
    assert any(name.startswith("abreast/_shortcut.cpython") for name in names)
    assert all(name.startswith(("abreast/", "abreast-", "abreast.libs/")) for name in names)

    installed = install_and_run_the_readme(tmp_path, wheel)
    assert set(re.findall(r"^[\w-]+", installed, re.MULTILINE)) == {"abreast", "numpy"}
    (bindings,) = tmp_path.glob("clean/lib/*/site-packages/abreast/_core*.so")
    needed = re.findall(r"NEEDED.*\[(.*?)\.so", run("readelf", "-d", bindings, cwd=tmp_path))
    bundled = {Path(name).name.partition(".so")[0] for name in names if name.startswith("abreast.libs/")}
    assert any(name.startswith("libdw-") for name in needed), "The LGPL lets users replace it."
    assert {name for name in needed if not name.startswith("ld-")} - bundled <= {
        "libz",
        "libc",
        "libm",
        "libdl",
        "libpthread",
        "libgcc_s",
        "libstdc++",
    }
    assert b"cuda-wheels" not in bindings.read_bytes()


def test_a_git_address_with_both_cuda_extras(source, tmp_path):
    installed = install_and_run_the_readme(tmp_path, f"abreast[cuda,cuda12] @ git+file://localhost{source}", **QUICKLY)
    assert "nvidia-cuda-nvrtc==" in installed
    assert "nvidia-cuda-nvrtc-cu12==" in installed
    found = run("clean/bin/python", "-c", "import abreast; print(abreast._core.find_nvrtc())", cwd=tmp_path)
    assert found.startswith(str(tmp_path.resolve() / "clean"))
    assert found.endswith("libnvrtc.so.13\n")
    assert re.search("CUPTI +/.*/clean/", run("clean/bin/abreast", "doctor", cwd=tmp_path))
