import importlib
import os
import subprocess
import sys
import textwrap
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest

import abreast as ab

# numba-cuda 0.30 still uses it, and NumPy 2.5 has dropped it.
if not hasattr(np, "row_stack"):
    np.row_stack = np.vstack

# JAX would take three quarters of the GPU.
os.environ.setdefault("XLA_PYTHON_CLIENT_PREALLOCATE", "false")

SOURCE = Path(__file__).with_name("kernels.cu")


def lacking(reason):
    if os.environ.get("ABREAST_REQUIRE_GPU") == "1":
        pytest.fail(f"ABREAST_REQUIRE_GPU is set. {reason}")
    pytest.skip(reason)


@pytest.fixture(scope="session")
def gpu():
    if not ab.device_info().is_gpu:
        lacking("There is no GPU.")


def library(fixture_name, *modules):
    @pytest.fixture(scope="session", name=fixture_name)
    def imported(gpu):
        try:
            return [importlib.import_module(module) for module in modules][-1]
        except ImportError as error:
            lacking(str(error))

    return imported


cupy = library("cp", "cupy")
torch = library("torch", "torch")
cuda_core = library("core", "cuda.core")
pycuda = library("pycuda", "pycuda.autoprimaryctx", "pycuda.compiler", "pycuda.gpuarray", "pycuda")
numba_cuda = library("cuda", "numba.cuda")
jax = library("jax", "jax.numpy", "jax")
warp = library("wp", "warp")
numba_cuda_mlir = library("mlir", "numba_cuda_mlir.cuda")


@pytest.fixture(scope="session")
def k():
    """The kernels of kernels.cu, by name."""

    class Kernels:
        def __getattr__(self, name):
            return ab.kernel(SOURCE, name)

    return Kernels()


@pytest.fixture(autouse=True)
def leaves_no_error():
    yield
    ab.wait()


@pytest.fixture
def ran():
    """Gives what has run since it was last called."""
    last = ab.counters()

    def since():
        nonlocal last
        before, last = last, ab.counters()
        return last - before

    return since


class Foreign(SimpleNamespace):
    """Stands in for another library's array, on either device."""


@pytest.fixture
def foreign():
    def make(array, **changes):
        ab.wait(array)
        interface = {"version": 3, "shape": array.shape, "typestr": array.dtype.str, "data": (array.ptr, False)}
        return Foreign(memory=array, __cuda_array_interface__=interface | changes)

    return make


@pytest.fixture
def run_script():
    def run(script, **environment):
        command = [sys.executable, "-c", "import numpy as np\nimport abreast as ab\n" + textwrap.dedent(script)]
        return subprocess.run(command, capture_output=True, text=True, timeout=60, env=os.environ | environment)

    return run
