import subprocess
import sys
from pathlib import Path

import pytest

EXAMPLES = Path(__file__).parents[3] / "examples/python"
TUTORIAL = EXAMPLES.with_name("tutorial")


@pytest.mark.parametrize(
    ("name", "library", "path"),
    [
        ("pycuda_two_datasets", "pycuda", "200 launches in 100 batches"),
        ("pycuda_threads", "pycuda", "00 launches in"),
        ("pycuda_urgent_pack", "pycuda", "2 SMs reserved"),
        ("numba_instances", "cuda", "256 launches in"),
        ("numba_threads", "cuda", "192 alone"),
        ("torch_models", "torch", "1 graph replays"),
    ],
)
def test_an_example_checks_its_answers(request, name, library, path):
    request.getfixturevalue(library)
    result = subprocess.run([sys.executable, EXAMPLES / f"{name}.py"], capture_output=True, text=True, timeout=100)
    print(result.stdout)
    assert (result.returncode, result.stderr) == (0, "")
    assert result.stdout.count(": right") >= 2
    assert path in result.stdout


def test_the_tutorials_scripts_agree(cp):
    slow, fast = (
        subprocess.run([sys.executable, TUTORIAL / name], capture_output=True, text=True, check=True)
        for name in ("slow.py", "fast.py")
    )
    assert slow.stdout.split(";")[:2] == fast.stdout.split(";")[:2]
    assert fast.stderr == ""  # it would warn if it were not replayed
