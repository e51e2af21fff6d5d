"""`replay` with no GPU: on the CPU device, and on the fake driver with a stand-in for CuPy."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

import abreast as ab

HERE = Path(__file__).parent
FAKES = Path(ab._core.__file__).parents[2] / "tests" / "c_api"


@pytest.mark.skipif(not FAKES.is_dir(), reason="The fake driver is only in a build of the source tree.")
def test_on_the_fake_driver():
    environment = os.environ | {
        "LD_LIBRARY_PATH": str(FAKES / "fake"),
        "FAKE_CUPTI": str(FAKES / "fake_cupti" / "libcupti.so.13"),
        "PYTHONPATH": os.pathsep.join([str(HERE / "stand_ins"), *sys.path]),
        "ABREAST_REQUIRE_GPU": "1",
        "ABREAST_DEVICE": "cuda",
    }
    files = [
        HERE / name
        for name in (
            "gpu/test_replay_cupy.py",
            "gpu/test_library_work.py",
            "gpu/test_effects.py",
            "stand_ins/driver_cases.py",
        )
    ]
    result = subprocess.run(
        [sys.executable, "-m", "pytest", "-q", *files], env=environment, capture_output=True, text=True
    )
    assert result.returncode == 0, result.stdout + result.stderr


def test_on_the_cpu_device_the_function_simply_runs(run_script):
    script = """
        step = ab.replay(lambda a, flag: add[1, 1](a, flag), strict=True)
        total, done = ab.zeros(1, "i"), ab.zeros(1, "i")
        add = ab.kernel("__global__ void add(int* a, int* flag) { *flag = ++*a == 7; }")
        print(step.repeat(3, total, done), step.repeat(99, total, done, until=done), step.replayed, step.why_not)
    """
    result = run_script(script, ABREAST_DEVICE="cpu")
    assert (result.stdout, result.stderr) == ("3 4 0 the CPU device has no driver to watch\n", "")


def test_the_switch(monkeypatch):
    monkeypatch.setenv("ABREAST_REPLAY", "off")
    step = ab.replay(lambda x: x + 1, strict=True)
    assert ([step(1) for _ in range(9)], step.why_not) == ([2] * 9, "ABREAST_REPLAY is off")
    monkeypatch.setenv("ABREAST_REPLAY", "no")
    with pytest.raises(ab.ArgumentError, match='Use "on" or "off"'):
        ab.replay(print)


def test_only_plain_functions_are_taken():
    def numbers():
        yield 1

    for wrong in (3, numbers):
        with pytest.raises(ab.ArgumentError, match="a plain function or a method"):
            ab.replay(wrong)
