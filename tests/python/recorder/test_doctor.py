import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

import abreast as ab

PRETENDED_DRIVER = Path(ab._core.__file__).parents[2] / "tests/recorder/cuda"


def doctor(**environment):
    command = [sys.executable, "-m", "abreast", "doctor"]
    return subprocess.run(command, capture_output=True, text=True, timeout=100, env=os.environ | environment)


@pytest.fixture
def no_driver(tmp_path):
    (tmp_path / "libcuda.so.1").write_text("not a library")
    return {"LD_LIBRARY_PATH": str(tmp_path)}


def test_with_no_gpu_it_says_what_still_works(no_driver):
    result = doctor(**no_driver)
    assert (result.returncode, result.stderr) == (0, "")
    assert re.search(
        r"No NVIDIA driver.*abreast explain.*the CPU device.*side by side.*No problem", result.stdout, re.S
    )
    assert re.search(r"recorder +/.*libabreast_recorder.so", result.stdout)


@pytest.mark.skipif(not PRETENDED_DRIVER.exists(), reason="It needs the build's test programs.")
@pytest.mark.parametrize(
    ("driver", "extra", "library"),
    [("12040", "cuda12", "cuda_cupti/lib/libcupti.so.12"), ("13000", "cuda", "cu13/lib/libcupti.so.13")],
)
def test_the_driver_chooses_between_both_extras_wheels(driver, extra, library, tmp_path):
    for each in "cuda_cupti/lib/libcupti.so.12", "cu13/lib/libcupti.so.13":
        (tmp_path / "nvidia" / each).parent.mkdir(parents=True)
        (tmp_path / "nvidia" / each).touch()
    (tmp_path / "nvidia/__init__.py").touch()
    path = f"{tmp_path}:{Path(ab.__file__).parents[1]}"
    output = doctor(LD_LIBRARY_PATH=str(PRETENDED_DRIVER), PRETEND_DRIVER_VERSION=driver, PYTHONPATH=path).stdout
    assert f" {extra} fits this driver" in output
    assert re.search(f"CUPTI +{re.escape(str(tmp_path.resolve() / 'nvidia' / library))}", output)


def test_harmful_settings_are_problems_with_fixes(no_driver):
    settings = {"CUDA_LAUNCH_BLOCKING": "1", "CUDA_DEVICE_MAX_CONNECTIONS": "1", "ABREAST_BATCH": "never"}
    result = doctor(**no_driver, **settings, CUDA_CACHE_DISABLE="0")
    assert result.returncode == 1
    assert re.findall(r"^! (\w+) .*\n    Fix: Unset it", result.stdout, re.M) == list(settings)


def test_what_cannot_start_is_reported_not_thrown(no_driver):
    result = doctor(**no_driver, ABREAST_SERIAL="maybe")
    assert result.returncode == 1
    assert re.search("! the CPU device +did not start\n    Fix: ABREAST_SERIAL is", result.stdout)


def test_a_gpu_overlaps_until_launches_block(gpu):
    healthy = doctor()
    assert healthy.returncode == 0, healthy.stdout
    assert re.search(
        "concurrent kernels +yes.*priorities.*copy engines.*SM partitions.*copies overlap", healthy.stdout, re.S
    )
    assert "! kernels overlap" in doctor(CUDA_LAUNCH_BLOCKING="1").stdout
