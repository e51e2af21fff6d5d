"""The Python examples and snippets of each release. They check their own answers."""

import importlib.util
import os
import re
import subprocess
import sys

import pytest
from releases import in_each_release, label

import abreast as ab

# What the snippets that import nothing take as given.
GIVEN = """
import numpy as np
import abreast as ab
add = ab.kernel("__global__ void add(float* to, const float* from, float k) { to[threadIdx.x] += k * from[threadIdx.x]; }")
x, y = ab.array([1, 2, 3, 4], np.float32), ab.zeros(4, np.float32)
"""  # noqa: E501
# numba-cuda 0.30 still uses it, and NumPy 2.5 has dropped it.
FOR_NUMBA = "import numpy; vars(numpy).setdefault('row_stack', numpy.vstack)\n"
MPIRUN = ["mpirun", "-n", "2"]
ANYWHERE = {
    "OMPI_ALLOW_RUN_AS_ROOT": "1",
    "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1",
    "OMPI_MCA_rmaps_base_oversubscribe": "1",
    "PRTE_MCA_rmaps_default_mapping_policy": ":oversubscribe",
    "PYTHONDONTWRITEBYTECODE": "1",
}
EXAMPLES = [path for path in in_each_release("examples/python/*.py") if path.name != "compare.py"]


def require_libraries(program):
    pattern = r"^(?:import|from) (cupy|torch|numba|pycuda|cuda)\b"
    for library in re.findall(pattern, program.read_text(), re.MULTILINE):
        if ab.device_info().is_gpu and importlib.util.find_spec(library):
            continue
        assert os.environ.get("ABREAST_REQUIRE_GPU") != "1", f"It needs a GPU and {library}."
        pytest.skip(f"It needs a GPU and {library}.")


def run(*command, cwd=None):
    result = subprocess.run(command, cwd=cwd, env=os.environ | ANYWHERE, capture_output=True, text=True, timeout=100)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.mark.parametrize("snippet", in_each_release("snippets/*.py"), ids=label)
def test_a_snippet_runs(snippet):
    require_libraries(snippet)
    text = snippet.read_text()
    launcher = MPIRUN if "mpi4py" in text else []
    given = FOR_NUMBA + ("" if "import abreast" in text else GIVEN)
    run(*launcher, sys.executable, "-c", given + text, cwd=snippet.parents[1])


@pytest.mark.parametrize("example", EXAMPLES, ids=label)
def test_an_example_runs(example):
    require_libraries(example)
    expected = example.with_suffix(".out")
    output = run(sys.executable, example)
    assert output == expected.read_text() if expected.exists() else ": right" in output
    assert "WRONG" not in output


@pytest.mark.parametrize("solve", in_each_release("examples/fem/solve.py"), ids=label)
def test_the_solver_runs_on_two_ranks(solve, tmp_path):
    meshio = pytest.importorskip("meshio")
    run(*MPIRUN, sys.executable, solve, "box:16x16", "--out", tmp_path / "u.vtu")
    # The exact solution peaks at this, in the middle of the square.
    assert meshio.read(tmp_path / "u.vtu").point_data["u"].max() == pytest.approx(0.07367, abs=3e-4)
