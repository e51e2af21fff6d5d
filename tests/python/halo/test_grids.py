from pathlib import Path

import pytest

ROOT = Path(__file__).parents[3]


@pytest.mark.parametrize("ranks", [1, 3, 4])
def test_grids_match_one_array(mpirun, transport, ranks):
    result = mpirun(ranks, Path(__file__).with_name("grids.py"), 12, **transport)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize(
    ("library", "setup", "upload", "download"),
    [
        ("cp", "import cupy", "cupy.asarray(start)", "(u + 0).get()"),
        ("torch", "import torch", "torch.tensor(start).cuda()", "(u + 0).cpu().numpy()"),
        ("cuda", "from numba import cuda", "cuda.to_device(start)", "u.copy_to_host()"),
        ("pycuda", "import pycuda.autoinit, pycuda.gpuarray", "pycuda.gpuarray.to_gpu(start)", "u.get()"),
    ],
)
def test_a_real_librarys_grid_is_exchanged(request, mpirun, transport, library, setup, upload, download):
    request.getfixturevalue(library)
    script = f"""{setup}
import numpy as np, abreast as ab
from mpi4py import MPI
halo, whole = ab.Halo.grid(MPI.COMM_WORLD, (8, 6), periodic=True), np.arange(48.0).reshape(8, 6)
start = np.pad(whole[halo.place], 1)
u = {upload}
halo.update(u)
assert ({download} == np.pad(whole, 1, "wrap")[halo.place[0].start :][: halo.shape[0]]).all()
"""
    result = mpirun(2, "-c", script, **transport)
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("ranks", [1, 2])
def test_the_pycuda_example_checks_its_answer(pycuda, mpirun, nccl, ranks):
    result = mpirun(ranks, ROOT / "examples/python/pycuda_halo.py", **nccl)
    assert "through nccl" in result.stdout, result.stderr
    assert result.returncode == 0, result.stderr
